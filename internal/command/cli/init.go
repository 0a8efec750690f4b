package cli

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/net/publicsuffix"

	"github.com/recrawl/recrawl/internal/command/config/schema"
	"github.com/recrawl/recrawl/internal/command/discover"
	"github.com/recrawl/recrawl/spider"
)

//go:embed starter.toml
var starterConfig string

// exampleURL is reserved for examples by RFC 2606.
const exampleURL = "https://example.com/"

func (s *session) initCommand() *cobra.Command {
	var project, python string
	command := &cobra.Command{
		Use: "init [URL]", Short: "Look at a page, and write a config whose spider crawls it", Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if project != "" && len(args) > 0 {
				return usagef("init takes a URL or --scrapy, and not both")
			}
			if project != "" {
				return s.initFromScrapy(command.Context(), project, python)
			}
			if len(args) == 0 {
				return s.writeStarter(exampleURL, nil)
			}
			return s.initFromURL(command.Context(), args[0])
		},
	}
	command.Flags().StringVar(&project, "scrapy", "", "write the config for the Scrapy project in this `folder`")
	command.Flags().StringVar(&python, "python", "", "with --scrapy, the `program` that has Scrapy (default: the project's .venv, or python3)")
	return command
}

func (s *session) initFromURL(ctx context.Context, address string) error {
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	address, err := spider.NormalizeURL(address)
	if err != nil {
		return usageError{err}
	}
	if _, err := os.Stat(s.configPath); err == nil {
		return s.configExists()
	}
	found, err := discover.Site(ctx, address)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		s.printf("The page could not be read, so the spider has only starter rules: %v", err)
	case found == nil:
		s.printf("No list, product or article was found on the page, so the spider has only starter rules.")
		s.printf("If the page is made by a script, give its rule `render = true`, or run init on the API that it calls.")
	default:
		for _, line := range found.Lines() {
			s.printf("%s", line)
		}
	}
	return s.writeStarter(address, found)
}

func (s *session) configExists() error {
	return fmt.Errorf("%s exists already; name another file with --config", s.configPath)
}

// writeStarter writes a new config. Without a plan, its spider reads the page's title.
func (s *session) writeStarter(address string, plan *discover.Plan) error {
	name := spiderName(address)
	text := strings.ReplaceAll(starterConfig, "NAME", name)
	if plan != nil {
		text, _, _ = strings.Cut(text, "# key =")
		text += plan.TOML(name)
	} else {
		text = strings.Replace(text, `"URL"`, discover.QuoteURL(address), 1)
	}
	if err := s.writeConfig(text); err != nil {
		return err
	}
	s.printf("Wrote %s with the spider %s, and %s for your editor. Next:", s.configPath, name, schemaFile)
	s.printf("  %-32s # see what its rules make of the page", s.suggest("try %s", name))
	s.printf("  %-32s # run a batch", s.suggest("run %s", name))
	s.printf("  %-32s # add a field by its value", s.suggest("learn %s URL FIELD=VALUE --write", name))
	return nil
}

// writeConfig writes a config that does not exist yet, and its schema.
func (s *session) writeConfig(text string) error {
	file, err := os.OpenFile(s.configPath, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, os.ErrExist) {
		return s.configExists()
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	err = errors.Join(err, file.Close())
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(filepath.Dir(s.configPath), schemaFile), schema.JSON(), 0o666)
}

var plainName = regexp.MustCompile(`^[a-z][a-z0-9-]{0,40}$`)

// spiderName gives "shop" for https://www.shop.com.cn/.
func spiderName(address string) string {
	site := url.URL{Host: spider.Host(address)}
	domain, _ := publicsuffix.EffectiveTLDPlusOne(site.Hostname())
	if name, _, _ := strings.Cut(domain, "."); plainName.MatchString(name) {
		return name
	}
	return "site"
}
