package download

import (
	"cmp"
	"time"

	"github.com/recrawl/recrawl/internal/base/fetch"
)

// Limits bound the requests to one host. A zero Rate is no limit.
type Limits struct {
	PerHost int
	Rate    float64 // per second
	Burst   int
}

// A Pace is how fast one host may be asked.
type Pace struct {
	AtOnce int
	// Interval is the mean time between requests, of which Burst may start together.
	Interval time.Duration
	Burst    int
}

// Pace returns what the limits allow all workers together.
func (d *Downloader) Pace(host string) Pace {
	general := d.options.Limits
	own, _ := fetch.ForHost(d.options.HostLimits, host)
	pace := Pace{AtOnce: cmp.Or(own.PerHost, general.PerHost), Burst: cmp.Or(own.Burst, general.Burst)}
	if rate := cmp.Or(own.Rate, general.Rate); rate > 0 {
		pace.Interval = time.Duration(float64(time.Second) / rate)
	}
	return pace
}

func (p Pace) withCrawlDelay(delay time.Duration) Pace {
	if delay > 0 {
		p.Interval = max(p.Interval, delay)
		p.Burst = 1
	}
	return p
}

// HasShare reports whether this worker may ask a host at all.
func (d *Downloader) HasShare(host string) bool {
	return d.Shares.isAlone() || d.Shares.Of(host, d.Pace(host)).AtOnce > 0
}
