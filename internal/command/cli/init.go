package cli

import (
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
	"github.com/recrawl/recrawl/spider"
)

//go:embed starter.toml
var starterConfig string

// exampleURL is reserved for examples by RFC 2606.
const exampleURL = "https://example.com/"

func (s *session) initCommand() *cobra.Command {
	return &cobra.Command{
		Use: "init [URL]", Short: "Write a starter config that runs", Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return s.writeStarter(exampleURL)
			}
			return s.writeStarter(args[0])
		},
	}
}

func (s *session) writeStarter(address string) error {
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	address, err := spider.NormalizeURL(address)
	if err != nil {
		return usageError{err}
	}
	name := spiderName(address)
	// The config would read "${" as the start of an environment variable.
	quoted := strings.ReplaceAll(string(spider.AppendJSON(nil, address)), "${", "$${")
	text := strings.NewReplacer("NAME", name, `"URL"`, quoted).Replace(starterConfig)

	file, err := os.OpenFile(s.configPath, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, os.ErrExist) {
		return fmt.Errorf("%s exists already; name another file with --config", s.configPath)
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	err = errors.Join(err, file.Close())
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(filepath.Dir(s.configPath), schemaFile), schema.JSON(), 0o666); err != nil {
		return err
	}
	s.printf("Wrote %s with the spider %s, and %s for your editor. Next:", s.configPath, name, schemaFile)
	s.printf("  %-32s # see what its rules make of the page", s.suggest("try %s", name))
	s.printf("  %-32s # run a batch", s.suggest("run %s", name))
	return nil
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
