// Package scrapy runs the spiders of a Scrapy project, through the Python package recrawl.scrapy.
package scrapy

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/recrawl/recrawl/extensions/plugin"
	"github.com/recrawl/recrawl/internal/command/pluginhost"
)

const (
	// A description serves for descriptionLife, so that spiders which start together share one.
	descriptionLife = 10 * time.Second
	describeTimeout = 2 * time.Minute
)

// Settings are the keys of the plugin's table.
type Settings struct {
	Project string `json:"project"`
	Python  string `json:"python"`
	// Version stands for that of each spider.
	Version string            `json:"version"`
	Env     map[string]string `json:"env"`
	// Overrides are like Scrapy's -s.
	Overrides json.RawMessage `json:"settings,omitempty"`
}

// A Description is what a project has.
type Description struct {
	Spiders map[string]*SpiderDescription `json:"spiders"`
	// Broken names the modules that cannot be imported, and why.
	Broken []string `json:"broken"`
}

// A SpiderDescription says what a spider needs.
type SpiderDescription struct {
	Defaults Defaults `json:"defaults"`
	Version  string   `json:"version"`
	// ScrapyRetries says that Scrapy's RetryMiddleware makes the further attempts.
	ScrapyRetries bool `json:"scrapy_retries"`
	// SeesRequests and SeesItems say that it has code which must be called for each.
	SeesRequests bool `json:"sees_requests"`
	SeesItems    bool `json:"sees_items"`
	// Warnings name what has no effect, and Faults what keeps it from running.
	Warnings []string `json:"warnings"`
	Faults   []string `json:"faults"`
}

// A Project is a plugin with use = "scrapy".
type Project struct {
	settings Settings
	spec     pluginhost.Spec
	log      zerolog.Logger
	sessions sessions

	mu          sync.Mutex // guards the rest
	description *Description
	describeErr error
	describedAt time.Time
}

// NewProject takes the spec of a Python plugin that lacks its command. It starts nothing.
func NewProject(spec pluginhost.Spec, log zerolog.Logger) (*Project, error) {
	p := &Project{spec: spec, log: log}
	if err := (plugin.Settings{JSON: spec.Settings}).Decode(&p.settings); err != nil {
		return nil, err
	}
	folder := absolute(spec.Dir, p.settings.Project)
	if _, err := os.Stat(filepath.Join(folder, "scrapy.cfg")); err != nil {
		return nil, fmt.Errorf("project must be the folder of a scrapy.cfg, and %s has none", folder)
	}
	p.spec.Dir = folder
	p.spec.Command = []string{findPython(p.settings.Python, spec.Dir, folder), "-m", "recrawl.scrapy"}
	p.spec.Env = slices.Clone(spec.Env)
	for name, value := range p.settings.Env {
		p.spec.Env = append(p.spec.Env, name+"="+value)
	}
	return p, nil
}

func absolute(folder, path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(folder, path)
	}
	path, _ = filepath.Abs(path) // It fails only without a working folder, and then so does the next step.
	return path
}

// findPython prefers the configured program, and then the project's virtual environment.
func findPython(configured, configFolder, project string) string {
	if configured != "" && filepath.Base(configured) != configured {
		return absolute(configFolder, configured)
	}
	if configured != "" {
		return configured
	}
	for _, path := range []string{".venv/bin/python", "venv/bin/python", ".venv/Scripts/python.exe"} {
		if found, err := exec.LookPath(filepath.Join(project, path)); err == nil {
			return found
		}
	}
	return "python3"
}

// Describe imports the project, and makes none of its spiders or components.
func (p *Project) Describe(ctx context.Context) (*Description, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.describedAt) < descriptionLife {
		return p.description, p.describeErr
	}
	p.description, p.describeErr = p.describe(ctx)
	if ctx.Err() == nil {
		p.describedAt = time.Now()
	}
	return p.description, p.describeErr
}

func (p *Project) describe(ctx context.Context) (*Description, error) {
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	python := p.spec.Command[0]
	command := exec.CommandContext(ctx, python, slices.Concat(p.spec.Command[1:], []string{"describe"})...)
	command.Dir = p.spec.Dir
	command.Env = slices.Concat(pluginhost.InheritedEnvironment(), p.spec.Env)
	command.Stdin = bytes.NewReader(p.spec.Settings)
	output, err := command.Output()
	if exit, ended := errors.AsType[*exec.ExitError](err); ended {
		return nil, fmt.Errorf("%s cannot load the project: %s", python, explain(string(exit.Stderr)))
	}
	if err != nil {
		return nil, err
	}
	// The project may have printed something before the last line.
	output = bytes.TrimSpace(output)
	var description Description
	err = json.Unmarshal(output[bytes.LastIndexByte(output, '\n')+1:], &description)
	return &description, err
}

// explain returns the end of a traceback, or what to install.
func explain(stderr string) string {
	for _, module := range []string{"scrapy", "grpc", "google"} {
		if strings.Contains(stderr, "No module named '"+module+"'") {
			return "it lacks " + module + "; run `pip install scrapy grpcio protobuf` with it, or name another as python"
		}
	}
	const shownLines = 4
	lines := strings.Split(strings.TrimSpace(stderr), "\n")
	return strings.Join(lines[max(0, len(lines)-shownLines):], "\n")
}

// Close ends the project's processes.
func (p *Project) Close() error {
	p.sessions.endAll(p.log)
	return nil
}
