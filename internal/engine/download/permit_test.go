package download

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/testenv"
)

// admitAll returns when each of a number of requests is admitted. None is sent.
func admitAll(t *testing.T, options Options, host string, count int) (waits []time.Duration, err error) {
	options.IgnoreRobots = true
	options.GiveUpAfter = time.Hour
	d, err := New(options)
	testenv.Check(t, err)
	started := time.Now()
	for range count {
		permit, err := d.Admit(t.Context(), &fetch.Request{URL: "http://" + host + "/"}, Crawling, nil)
		if err != nil {
			return waits, err
		}
		waits = append(waits, time.Since(started))
		permit.gate.Leave()
		permit.release()
	}
	return waits, nil
}

// newHost gives each test a gate of its own, since the process shares them.
func newHost() string { return fmt.Sprint("h", rand.Uint64(), ".example") }

func TestRequestsKeepToTheRateAfterABurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := newHost()
		options := Options{Limits: Limits{PerHost: 4, Rate: 1000, Burst: 2}, HostLimits: map[string]Limits{host: {Rate: 0.5}}}
		waits, err := admitAll(t, options, host, 4)
		testenv.Check(t, err)
		testenv.Equal(t, waits, []time.Duration{0, 0, 2 * time.Second, 4 * time.Second})
	})
}

func TestAPauseIsWaitedOutUnlessItIsTooLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := newHost()
		options := Options{Limits: Limits{PerHost: 4, Burst: 1}}
		PauseHost(host, time.Now().Add(time.Minute))
		waits, err := admitAll(t, options, host, 2)
		testenv.Check(t, err)
		testenv.Equal(t, waits, []time.Duration{time.Minute, time.Minute})
		PauseHost(host, time.Now().Add(2*time.Hour))
		_, err = admitAll(t, options, host, 1)
		testenv.Contains(t, err, "longer than give_up_after")
	})
}
