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
	"github.com/recrawl/recrawl/internal/engine/files"
	"github.com/recrawl/recrawl/plugins/stats"
)

// Error is a fault in the config.
type Error = strict.Error

// maxSize is far above a config of a thousand spiders.
const maxSize = 16 << 20

const defaultMaxRunning = 16

// The default and the most of keep_pages.
const (
	defaultKeepPages = 10 << 30
	maxKeepPages     = 1 << 50
)

// A Config is a config file with all that it includes. Its top level is valid, though some spiders may not be.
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
	// KeepPages is the budget for kept pages in bytes, or 0 if none are kept.
	KeepPages int64
	// FileStorage takes the files that items link to.
	FileStorage files.Storage

	Plugins []*Plugin // in config order, after stats
	Spiders []*Spider // those that can run
	// Faulty are the spiders whose own settings have a fault. They are not in Spiders.
	Faulty []*FaultySpider
	// Files are the absolute paths of the config and of all that it includes.
	Files []string

	// Secrets are kept out of all output.
	Secrets  *secret.Set
	Warnings []string

	byName map[string]*Spider
	// problems are those of all faulty spiders and those that touch no spider, each told once.
	problems []string
	disk     snapshot
}

// A FaultySpider is set aside, because its own settings have a fault.
type FaultySpider struct {
	Name  string
	Owner string
	Tags  []string
	// Problems each start with the file and the line.
	Problems []string
}

// An Option changes how a config is read.
type Option func(*loader)

// WithVars overrides some of one spider's vars. The values are taken as they are.
func WithVars(spider string, vars map[string]string) Option {
	return func(l *loader) { l.overrides[spider] = vars }
}

// Learning lets a spider's page rules be missing or unfinished. Such a spider can fetch pages, but not run.
func Learning(spider string) Option {
	return func(l *loader) { l.learning = spider }
}

// Load reads a file and those that it includes. A fault that concerns all spiders, such as
// the file's absence, is an *Error. Any other only sets spiders aside: see Faulty and Problems.
func Load(path string, options ...Option) (*Config, error) {
	l := newLoader(path, options)
	text, err := l.disk.read(path)
	if errors.Is(err, os.ErrNotExist) {
		err = fmt.Errorf("%s does not exist; `recrawl init` writes one, and --config names another", path)
	}
	if err != nil {
		return nil, &Error{Problems: []string{err.Error()}}
	}
	return l.load(text)
}

// Parse reads text as if it were the file at path. Unlike Load, it fails on any fault.
func Parse(path string, text []byte, options ...Option) (*Config, error) {
	c, err := newLoader(path, options).load(text)
	if err == nil && len(c.problems) > 0 {
		return nil, &Error{Problems: c.problems}
	}
	return c, err
}

// Problems lists every fault that Load let pass, in the order of the files. One that
// many spiders inherit is told once.
func (c *Config) Problems() []string { return slices.Clone(c.problems) }

// Changed reports whether a file of the config has been changed, added or removed since it was read.
func (c *Config) Changed() bool { return c.disk.changed() }

// readTopLevel reads the settings that only the main file may have.
func (c *Config) readTopLevel(root *strict.Table) {
	c.Dir = root.Dir()
	c.Zone = readZone(root.Get("timezone"))
	c.readStore(root.Get("store"))
	c.Browser = root.Get("browser").Text("")
	if strings.ContainsAny(c.Browser, `/\`) {
		c.Browser = c.absolute(c.Browser)
	}
	c.readListen(root.Get("listen"), root.Get("token"))
	c.MaxRunning = root.Get("max_running").Int(defaultMaxRunning, 1, maxConcurrency)
	c.KeepPages = readKeepPages(root.Get("keep_pages"))
	c.readFileStorage(root.Get("files"))
}

func (c *Config) readFileStorage(value strict.Value) {
	location := value.Text("files")
	c.FileStorage = files.Folder(c.absolute(location))
	if strings.Contains(location, "://") {
		bucket, err := files.ParseBucket(location, filepath.Join(c.Data, "downloads"))
		value.Check(err)
		c.FileStorage = bucket
	}
}

// readKeepPages takes a size, or else true for the default and false for none.
func readKeepPages(value strict.Value) int64 {
	switch {
	case !value.IsBool():
		return int64(value.Size(defaultKeepPages, maxKeepPages))
	case value.Bool(true):
		return defaultKeepPages
	default:
		return 0
	}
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

// Spider returns a spider by name. The *Error holds the problems of a faulty one, or else suggests a name.
func (c *Config) Spider(name string) (*Spider, error) {
	if s := c.byName[name]; s != nil {
		return s, nil
	}
	names := c.SpiderNames()
	for _, faulty := range c.Faulty {
		if faulty.Name == name {
			return nil, &Error{Problems: slices.Clone(faulty.Problems)}
		}
		names = append(names, faulty.Name)
	}
	unknown := fmt.Sprintf("%s has no spider %q; %s", c.Path, name, strict.Suggest(name, names))
	// The spider may be in a file that cannot be read.
	return nil, &Error{Problems: append([]string{unknown}, c.disk.unreadable...)}
}

// SpiderNames lists the spiders that can run, in config order.
func (c *Config) SpiderNames() (names []string) {
	for _, s := range c.Spiders {
		names = append(names, s.Name)
	}
	return names
}
