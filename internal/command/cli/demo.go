package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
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
	"github.com/recrawl/recrawl/internal/engine"
)

// shopAddress is where the shipped config and the examples look for the shop.
const shopAddress = "127.0.0.1:8781"

const week = 7 * 24 * time.Hour

func (s *session) demoCommand() *cobra.Command {
	var shopOnly bool
	command := &cobra.Command{
		Use: "demo", Short: "Crawl a small shop on loopback for three weeks, and mend it after a redesign", Args: cobra.NoArgs,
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
		s.printf("The shop is at http://%s/ until Ctrl-C. POST /week/2 moves it on a week, and /week/3 redesigns it.", address)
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
	s.configPath = defaultConfig
	// The commands that the demo suggests are then those of a user in that folder.
	start, err := os.Getwd()
	if err != nil {
		return err
	}
	if err := os.Chdir(dir); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.Chdir(start)) }()
	if err := os.WriteFile(defaultConfig, []byte(text), 0o600); err != nil {
		return err
	}
	s.printf("A shop is running on loopback. The shipped config.toml crawls it, into a temporary store.")
	if err := s.withDemoConfig(ctx, func(name string) error { return s.crawlThreeWeeks(ctx, site, name) }); err != nil {
		return err
	}
	// The config is read again, since repair has changed it.
	return s.withDemoConfig(ctx, func(name string) error { return s.finishDemo(ctx, name) })
}

// withDemoConfig closes the stores itself, since that must happen before their folder goes.
func (s *session) withDemoConfig(ctx context.Context, run func(spider string) error) error {
	c, err := config.Load(s.configPath)
	if err != nil {
		return err
	}
	s.useConfig(c)
	s.app.Log = s.app.Log.Level(zerolog.WarnLevel)
	err = run(c.Spiders[0].Name)
	err = errors.Join(err, s.app.Close(ctx))
	s.app = nil
	return err
}

func (s *session) showCommand(format string, args ...any) {
	s.printf("")
	s.printf("$ recrawl "+format, args...)
}

// crawlThreeWeeks runs a batch for each week, and repairs the rules after the last.
func (s *session) crawlThreeWeeks(ctx context.Context, site *shop.Shop, name string) error {
	store, job, err := s.prepare(ctx, name)
	if err != nil {
		return err
	}
	titles := []string{
		"Two weeks ago (the store's clock is set back)", "Last week, after the shop has changed a little", "This week, after a redesign",
	}
	for i, title := range titles {
		site.SetWeek(i + 1)
		s.showCommand("run %s    # %s", name, title)
		summary, err := batch.Run(ctx, earlier{store, time.Duration(len(titles)-1-i) * week}, job)
		s.console.hideBar()
		if err != nil {
			return err
		}
		if err := s.summarize(ctx, store, &summary); err != nil {
			return err
		}
		if i == 1 {
			s.showCommand("diff %s", name)
			if err := s.diff(ctx, name, 0, 0, export.Table); err != nil {
				return err
			}
		}
	}
	s.showCommand("repair %s --write", name)
	return s.repair(ctx, name, true)
}

func (s *session) finishDemo(ctx context.Context, name string) error {
	store, job, err := s.prepare(ctx, name)
	if err != nil {
		return err
	}
	s.showCommand("reparse %s    # from the kept pages, with no request to the shop", name)
	summary, err := engine.Reparse(ctx, store, job)
	s.console.hideBar()
	if err != nil {
		return err
	}
	if err := s.summarize(ctx, store, &summary); err != nil {
		return err
	}
	if summary.State != batch.Done {
		return fmt.Errorf("the demo's last batch is %s", summary.State)
	}
	s.showCommand("report    # what the stats plugin counted, in a process of its own")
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

// earlier is a store whose clock is behind.
type earlier struct {
	batch.Store
	by time.Duration
}

type earlierTx struct {
	store.Tx
	by time.Duration
}

func (s earlier) Update(ctx context.Context, write func(store.Tx) error) error {
	return s.Store.Update(ctx, func(tx store.Tx) error { return write(earlierTx{tx, s.by}) })
}

func (tx earlierTx) Now() time.Time { return tx.Tx.Now().Add(-tx.by) }
