package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/pluginhost"
	"github.com/recrawl/recrawl/internal/command/starter"
	"github.com/recrawl/recrawl/spider"
)

// bareKey matches a name that needs no quotes as a TOML key.
var bareKey = regexp.MustCompile(`^[A-Za-z][\w-]*$`)

func (s *session) newPluginCommand() *cobra.Command {
	var language, role *choice
	command := &cobra.Command{
		Use: "new NAME", Short: "Write a working starter in the folder NAME, beside the config", Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return s.newPlugin(command.Context(), args[0], language.value, role.value)
		},
	}
	language = choiceFlag(command, "lang", "the language", "python", "go")
	role = choiceFlag(command, "role", "what it does", pluginhost.Signals, pluginhost.Items, pluginhost.Requests, pluginhost.Spider)
	return command
}

// newPlugin prints only the config block on standard output, so that it can be appended.
func (s *session) newPlugin(ctx context.Context, name, language, role string) error {
	if !bareKey.MatchString(name) || name == config.StatsPlugin {
		return usagef("%q cannot name a plugin: use letters, digits, _ and -, and not stats", name)
	}
	folder := filepath.Join(filepath.Dir(s.configPath), name)
	command, err := starter.Write(ctx, folder, language, role)
	if errors.Is(err, os.ErrExist) {
		return fmt.Errorf("%s exists already; choose another name", folder)
	} else if err != nil {
		return err
	}
	s.tellf("Wrote a starter in %s. Add this to %s:", folder, s.configPath)
	s.printf("")
	s.printf("[plugins.%s]", name)
	s.printf("command = %s", strings.ReplaceAll(string(spider.AppendJSON(nil, command)), ",", ", "))
	if role == pluginhost.Spider {
		s.printf("url = %q", exampleURL)
		s.printf("")
		s.printf("[spiders.%s]", name)
		s.printf("plugin = %q", name)
	}
	if language == "python" {
		if _, ready := starter.FindPython(ctx); !ready {
			s.tellf("It needs grpcio and protobuf: `apt-get install python3-grpcio python3-protobuf`, or `pip install grpcio protobuf`.")
		}
	}
	return nil
}
