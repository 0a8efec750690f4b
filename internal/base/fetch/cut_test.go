package fetch

import (
	"context"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recrawl/recrawl/internal/testenv"
)

func TestACutEndsAHandshakeThatHangs(t *testing.T) {
	for _, hangsIn := range []string{"TCP", "TLS"} {
		t.Run(hangsIn, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, err := NewClient(Options{})
				testenv.Check(t, err)
				closed := make(chan time.Time, 1)
				client.transports.dial = func(ctx context.Context, _, _ string, _ func(string) error) (net.Conn, error) {
					if hangsIn == "TCP" {
						<-ctx.Done()
						closed <- time.Now()
						return nil, ctx.Err()
					}
					ours, theirs := net.Pipe()
					go func() {
						_, _ = io.Copy(io.Discard, theirs) // until the client closes
						closed <- time.Now()
					}()
					return ours, nil
				}
				started := time.Now()
				ctx, cut := WithCut(t.Context())
				time.AfterFunc(time.Second, cut)
				_, err = client.Do(ctx, &Request{URL: "https://silent.example/"})
				testenv.Contains(t, err, "canceled")
				testenv.Equal(t, (<-closed).Sub(started), time.Second)
			})
		})
	}
}
