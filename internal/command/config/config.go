// Package config reads config.toml.
package config

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // for machines without a zone database

	"github.com/recrawl/recrawl/internal/base/mongodb"
	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/plugins/stats"
)

// Error is a fault in the config.
type Error = strict.Error

// maxSize is far above a config of a thousand spiders.
const maxSize = 16 << 20

const defaultMaxRunning = 16

// A Config is a valid config file.
type Config struct {
	Path string
	Dir  string // absolute; relative paths start here

	Zone *time.Location
	// Store is an absolute folder, or a MongoDB URI.
	Store string
	// Data is where this machine keeps files: Store, if that is a folder.
	Data    string
	Browser string // the path of Chromium, if it is not on PATH
	Stats   stats.Location
	// Listen is the dashboard's address, or empty if the config names none.
	Listen, Token string

	// MaxRunning is how many batches run at once.
	MaxRunning int

	Plugins []*Plugin // in config order, after stats
	Spiders []*Spider // those that can run
	// Faulty are the spiders whose own settings have a fault. They are not in Spiders.
	Faulty []*FaultySpider
	// Files are the absolute paths of the config and of all that it includes.
	Files []string

	// Secrets are kept out of all output.
	Secrets  *secret.Set
	Warnings []string
}

// A FaultySpider is set aside, because its own settings have a fault.
type FaultySpider struct {
	Name  string
	Owner string
	Tags  []string
	// Problems each start with the file and the line.
	Problems []string
}

// Load reads a file. Any fault in it, or its absence, is an *Error.
func Load(path string) (*Config, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, &Error{Problems: []string{err.Error()}}
	}
	return Parse(path, text)
}

func readFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return nil, fmt.Errorf("%s does not exist; `recrawl init` writes one, and --config names another", path)
	case err != nil:
		return nil, err
	case info.Size() > maxSize:
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, maxSize>>20)
	}
	return os.ReadFile(path)
}

// Parse reads text as if it were the file at path.
func Parse(path string, text []byte) (*Config, error) {
	document, root, err := strict.Parse(path, text)
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	c := &Config{Path: path, Dir: dir}
	c.Zone = readZone(root.Get("timezone"))
	c.readStore(root.Get("store"))
	c.Browser = root.Get("browser").Text("")
	if strings.ContainsAny(c.Browser, `/\`) {
		c.Browser = c.absolute(c.Browser)
	}
	c.readListen(root.Get("listen"), root.Get("token"))
	c.MaxRunning = root.Get("max_running").Int(defaultMaxRunning, 1, maxConcurrency)
	c.Files = []string{filepath.Join(dir, filepath.Base(path))}

	spiders := root.Get("spiders").Table()
	c.readPlugins(root.Get("plugins").Table(), spiders.Keys())
	for name, value := range spiders.Rest() {
		c.Spiders = append(c.Spiders, c.readSpider(name, value.Table()))
	}
	c.linkSpiders(spiders)
	c.findSecrets(document.Strings())
	if err := document.Err(); err != nil {
		problems, _ := errors.AsType[*Error](err)
		for i, problem := range problems.Problems {
			problems.Problems[i] = c.Secrets.Mask(problem)
		}
		return nil, problems
	}
	return c, nil
}

// readZone returns the machine's own zone unless the config names a valid one.
func readZone(value strict.Value) *time.Location {
	name := value.Text("Local")
	zone, err := time.LoadLocation(name)
	if err != nil {
		value.Errorf(`%q is not a zone such as "Asia/Shanghai" or "UTC"`, name)
		return time.Local
	}
	return zone
}

// readStore sets Store and Data.
func (c *Config) readStore(value strict.Value) {
	c.Store = value.Text("data")
	switch {
	case mongodb.IsURI(c.Store):
		c.Data = c.absolute("data")
	case strings.Contains(c.Store, "://"):
		value.Errorf("it must be a folder, or a URI such as mongodb://host/database?replicaSet=rs0")
	default:
		c.Store = c.absolute(c.Store)
		c.Data = c.Store
	}
}

func (c *Config) readListen(listen, token strict.Value) {
	c.Listen = listen.Text("")
	c.Token = token.Text("")
	if token.Exists() && c.Token == "" {
		token.Errorf("it is empty")
	}
	if host, _, err := net.SplitHostPort(c.Listen); err != nil && listen.Exists() {
		listen.Errorf(`%q is not an address such as "127.0.0.1:8780"`, c.Listen)
	} else if err == nil && !IsLoopback(host) && !token.Exists() {
		listen.Errorf(`other machines can reach %s, so it needs a token, as token = "${RECRAWL_TOKEN}"`, c.Listen)
	}
}

// IsLoopback reports whether a host without a port can only mean this machine.
func IsLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// absolute resolves a path against the config's folder.
func (c *Config) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.Dir, path)
}

// Spider returns a spider by name, or an *Error that suggests one.
func (c *Config) Spider(name string) (*Spider, error) {
	if at := slices.Index(c.SpiderNames(), name); at >= 0 {
		return c.Spiders[at], nil
	}
	return nil, &Error{Problems: []string{fmt.Sprintf("%s has no spider %q; %s", c.Path, name, strict.Suggest(name, c.SpiderNames()))}}
}

// SpiderNames lists the spiders in config order.
func (c *Config) SpiderNames() (names []string) {
	for _, s := range c.Spiders {
		names = append(names, s.Name)
	}
	return names
}
