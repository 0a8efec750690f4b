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

// PluginCommand is the hidden command under which the binary is a shipped plugin.
const PluginCommand = "serve-plugin"

// Plugin returns a running plugin of the config.
func (a *App) Plugin(ctx context.Context, p *config.Plugin) (*pluginhost.Plugin, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if running := a.plugins[p.Name]; running != nil {
		return running, nil
	}
	spec := pluginhost.Spec{
		Name: p.Name, Command: p.Command, Dir: a.Config.Dir,
		Settings: []byte(p.Settings.JSON()), Zone: a.Config.Zone, CallTimeout: p.CallTimeout,
	}
	if p.Use != "" {
		self, err := os.Executable()
		if err != nil {
			return nil, err
		}
		spec.Command = []string{self, PluginCommand, p.Use}
	} else {
		sdk, err := starter.PythonPath(a.Config.Data)
		if err != nil {
			return nil, fmt.Errorf("unpack the Python SDK: %w", err)
		}
		paths := append([]string{sdk}, filepath.SplitList(os.Getenv("PYTHONPATH"))...)
		spec.Env = []string{"PYTHONPATH=" + strings.Join(paths, string(os.PathListSeparator)), "PYTHONUNBUFFERED=1", "PYTHONUTF8=1"}
	}
	running, err := pluginhost.Start(ctx, spec, a.Log)
	if _, refused := errors.AsType[*pluginhost.SettingsError](err); refused {
		return nil, &config.Error{Problems: []string{fmt.Sprintf("%s:%d: %v", a.Config.Path, p.Line, err)}}
	} else if err != nil {
		return nil, err
	}
	a.plugins[p.Name] = running
	return running, nil
}
