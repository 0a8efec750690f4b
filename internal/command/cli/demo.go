package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl"
	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/export"
	"github.com/recrawl/recrawl/internal/command/report"
	"github.com/recrawl/recrawl/internal/command/shop"
)

// shopAddress is where the shipped config and the examples look for the shop.
const shopAddress = "127.0.0.1:8781"

const week = 7 * 24 * time.Hour

func (s *session) demoCommand() *cobra.Command {
	var shopOnly bool
	command := &cobra.Command{
		Use: "demo", Short: "Crawl a small shop on loopback for two weeks, and show the diff and the report", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return s.demo(command.Context(), shopOnly) },
	}
	command.Flags().BoolVar(&shopOnly, "shop", false, "only serve the shop, on "+shopAddress+", for the shipped config and the examples")
	return command
}

func (s *session) demo(ctx context.Context, shopOnly bool) error {
	address := "127.0.0.1:0"
	if shopOnly {
		address = shopAddress
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	site := shop.New()
	server := &http.Server{Handler: site, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // The deferred Close ends it.
	defer func() { _ = server.Close() }()
	if shopOnly {
		s.printf("The shop is at http://%s/ until Ctrl-C. POST /week/2 moves it on a week.", address)
		<-ctx.Done()
		return nil
	}

	return s.demoInTempDir(ctx, site, listener.Addr().String())
}

// demoInTempDir points the shipped config at the shop's address, and runs the demo
// in a folder that it removes afterwards.
func (s *session) demoInTempDir(ctx context.Context, site *shop.Shop, address string) (err error) {
	dir, err := os.MkdirTemp("", "recrawl-demo")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	text := strings.ReplaceAll(recrawl.SampleConfig, shopAddress, address)
	c, err := config.Parse(filepath.Join(dir, defaultConfig), []byte(text))
	if err != nil {
		return err
	}
	s.useConfig(c)
	err = s.crawlTwoWeeks(ctx, site, c.Spiders[0].Name)
	// The stores must close before their folder goes, so Main cannot be left to do it.
	err = errors.Join(err, s.app.Close(ctx))
	s.app = nil
	return err
}

// crawlTwoWeeks runs a batch for last week and one for this week, and shows the results.
func (s *session) crawlTwoWeeks(ctx context.Context, site *shop.Shop, name string) error {
	s.app.Log = s.app.Log.Level(zerolog.WarnLevel)
	store, job, err := s.prepare(ctx, name)
	if err != nil {
		return err
	}
	s.printf("A shop is running on loopback. The shipped config.toml crawls it, into a temporary store.")
	for i, step := range []struct {
		store batch.Store
		title string
	}{
		{lastWeek{store}, "Last week (the store's clock is set back seven days)"},
		{store, "This week, after the shop has changed a little"},
	} {
		site.SetWeek(i + 1)
		s.printf("")
		s.printf("$ recrawl run %s    # %s", name, step.title)
		summary, err := batch.Run(ctx, step.store, job)
		s.console.hideBar()
		if err != nil {
			return err
		}
		if err := s.summarize(ctx, store, &summary); err != nil {
			return err
		}
		if summary.State != batch.Done {
			return fmt.Errorf("the demo's batch is %s", summary.State)
		}
	}
	return s.showDemoResults(ctx, name)
}

func (s *session) showDemoResults(ctx context.Context, name string) error {
	s.printf("")
	s.printf("$ recrawl diff %s", name)
	if err := s.diff(ctx, name, 0, 0, export.Table); err != nil {
		return err
	}
	s.printf("")
	s.printf("$ recrawl report    # what the stats plugin counted, in a process of its own")
	counted, err := s.report(ctx, report.Query{})
	if err != nil {
		return err
	}
	if err := counted.WriteTable(s.out, stdoutIsTerminal()); err != nil {
		return err
	}
	s.printf("")
	s.printf("For a site of your own: recrawl init https://your.site/")
	return nil
}

// lastWeek is a store whose clock is a week behind.
type lastWeek struct{ batch.Store }

type lastWeekTx struct{ store.Tx }

func (s lastWeek) Update(ctx context.Context, write func(store.Tx) error) error {
	return s.Store.Update(ctx, func(tx store.Tx) error { return write(lastWeekTx{tx}) })
}

func (tx lastWeekTx) Now() time.Time { return tx.Tx.Now().Add(-week) }
