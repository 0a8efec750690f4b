package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/pluginhost"
	"github.com/recrawl/recrawl/internal/command/starter"
)

// PluginCommand is the hidden command that runs this binary as one of the shipped plugins.
const PluginCommand = "serve-plugin"

// Plugin returns a plugin of the config, and starts it if it is not running yet.
func (a *App) Plugin(ctx context.Context, p *config.Plugin) (*pluginhost.Plugin, error) {
	running, err := a.plugins.get(ctx, p.Name, func() (*pluginhost.Plugin, error) { return a.startPlugin(ctx, p) })
	if err != nil {
		return nil, causedError{err, CausePlugin}
	}
	return running, nil
}

func (a *App) startPlugin(ctx context.Context, p *config.Plugin) (*pluginhost.Plugin, error) {
	spec, err := a.pluginSpec(p)
	if err != nil {
		return nil, err
	}
	running, err := pluginhost.Start(ctx, spec, a.Log)
	if _, badSettings := errors.AsType[*pluginhost.SettingsError](err); badSettings {
		return nil, faultAt(p, err)
	}
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.started = append(a.started, running)
	return running, nil
}

func faultAt(p *config.Plugin, err error) error {
	return &config.Error{Problems: []string{fmt.Sprintf("%s:%d: %v", p.File, p.Line, err)}}
}

// Roles starts a plugin, or reads its Scrapy project, to learn what it plays.
func (a *App) Roles(ctx context.Context, p *config.Plugin) ([]string, error) {
	if p.Use == config.ScrapyPlugin {
		_, _, err := a.ScrapyProject(ctx, p)
		return []string{pluginhost.Items, pluginhost.Requests, pluginhost.Signals, pluginhost.Spider}, err
	}
	running, err := a.Plugin(ctx, p)
	if err != nil {
		return nil, err
	}
	return running.Roles(), nil
}

// pluginSpec says how to start a plugin. A shipped plugin is this binary. Any other
// runs its own command, with the Python SDK on its path.
func (a *App) pluginSpec(p *config.Plugin) (pluginhost.Spec, error) {
	spec := pluginhost.Spec{
		Name: p.Name, Command: p.Command, Dir: p.Dir,
		Settings: []byte(p.Settings.JSON()), Zone: a.Config.Zone, CallTimeout: p.CallTimeout, Processes: p.Processes,
	}
	if a.Terminal != nil {
		spec.Terminal = a.Terminal
		spec.Processes = 1
	}
	if p.Use != "" && p.Use != config.ScrapyPlugin {
		self, err := os.Executable()
		if err != nil {
			return spec, err
		}
		spec.Command = []string{self, PluginCommand, p.Use}
		return spec, nil
	}
	sdk, err := starter.PythonPath(a.Config.Data)
	if err != nil {
		return spec, fmt.Errorf("unpack the Python SDK: %w", err)
	}
	paths := append([]string{sdk}, filepath.SplitList(os.Getenv("PYTHONPATH"))...)
	spec.Env = []string{"PYTHONPATH=" + strings.Join(paths, string(os.PathListSeparator)), "PYTHONUNBUFFERED=1", "PYTHONUTF8=1"}
	return spec, nil
}
