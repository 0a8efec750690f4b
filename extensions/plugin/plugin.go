// Package plugin is the Go SDK. Write a value that has the methods of the roles
// that you need, and pass it to Serve in main:
//
//	signals    extensions.Subscriber, and optionally extensions.Selective
//	items      extensions.ItemProcessor
//	requests   extensions.RequestProcessor, extensions.ResponseProcessor or extensions.ErrorProcessor
//	spider     spider.Spider, and optionally spider.Versioned and spider.FailureHandler
//
// It may also be a Configurer and a Closer. What it prints, and what it logs
// through zerolog.Ctx, lands in recrawl's log under its name.
package plugin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"reflect"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"github.com/rs/zerolog"
	"google.golang.org/grpc"

	"github.com/recrawl/recrawl/extensions/plugin/protocol"
	"github.com/recrawl/recrawl/internal/base/procgroup"
)

// A Configurer takes the plugin's own keys from config.toml, before any other
// call and again after each restart. It should only check them: an error here
// keeps recrawl from starting, so connect to servers on first use.
type Configurer interface {
	Configure(ctx context.Context, settings Settings) error
}

// A Closer flushes what it holds before a clean shutdown.
type Closer interface {
	Close(ctx context.Context) error
}

// Settings are what config.toml gives one plugin. The plugin's working folder is that of config.toml.
type Settings struct {
	Name string
	Zone *time.Location
	JSON []byte
}

// Decode fills a struct by its json tags, and refuses a key that it lacks.
func (s Settings) Decode(into any) error {
	decoder := json.NewDecoder(bytes.NewReader(s.JSON))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s must be a %s", wrong.Field, configTypeName(wrong.Type))
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return errors.New(strings.Replace(err.Error(), "json: unknown field", "unknown key", 1))
	}
	return nil
}

// configTypeName names a Go type as the author of config.toml knows it.
func configTypeName(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		return "table"
	case reflect.Slice:
		return "list"
	default:
		return t.String()
	}
}

// streamWorkers is how many goroutines gRPC keeps for calls, so that it need not start one for each.
const streamWorkers = 8

// Serve runs an extension as a plugin until recrawl stops it or dies.
func Serve(extension any) {
	if os.Getenv(protocol.Handshake.MagicCookieKey) != protocol.Handshake.MagicCookieValue {
		fmt.Fprintln(os.Stderr, "This is a recrawl plugin. Name it as a `command` under [plugins] in config.toml, and recrawl will start it.")
		os.Exit(2)
	}
	go exitWithHost()
	_ = os.Chdir(os.Getenv(protocol.FolderVariable)) // If the host names no folder, the plugin stays where it is.
	stdout, stderr := os.Stdout, os.Stderr
	// go-plugin swaps both streams for pipes that lose their last lines in a crash.
	restoreStreams := func() {
		os.Stdout = stdout
		os.Stderr = stderr
	}
	zerolog.DefaultContextLogger = new(zerolog.New(stderr))
	goplugin.Serve(&goplugin.ServeConfig{
		HandshakeConfig: protocol.Handshake,
		Logger:          hclog.NewNullLogger(),
		Plugins:         protocol.Plugins(&server{extension: extension, onConnect: restoreStreams}),
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			options = append(options, grpc.MaxRecvMsgSize(protocol.MaxMessage), grpc.NumStreamWorkers(streamWorkers))
			return grpc.NewServer(options...)
		},
	})
}

// exitWithHost ends the plugin, and what it started, when the host is gone. The
// host never writes to standard input, and every system closes it when the host dies.
func exitWithHost() {
	// These signals are ignored, because only the host says when to stop.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE, syscall.SIGTERM)
	_, _ = io.Copy(io.Discard, os.Stdin)
	_ = os.RemoveAll(os.Getenv(goplugin.EnvUnixSocketDir))
	procgroup.KillOwn()
	os.Exit(1)
}
