package config

import (
	"maps"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/recrawl/recrawl/internal/secret"
	"github.com/recrawl/recrawl/internal/strict"
	"github.com/recrawl/recrawl/internal/template"
)

var (
	// inRequest matches the keys whose text becomes part of a stored task.
	inRequest = regexp.MustCompile(`\.(?:tasks|follow(?:\[\d+\])?)\.(?:urls|url|sitemap|form|body)\b`)
	// A bot's URL is its credential.
	botURL = regexp.MustCompile(`^plugins\..+\.(?:feishu|dingtalk|wecom|slack|webhook)\.url$`)
	// keyInQuery finds a credential by its parameter, and keyInForm by its key.
	keyInQuery = regexp.MustCompile(`(?i)[?&]((?:\w+_)?(?:api_?key|app_?key|token|secret|password))=([^&#{}]{8,})(?:$|[&#])`)
	keyInForm  = regexp.MustCompile(`(?i)\.((?:\w+_)?(?:api_?key|app_?key|token|secret|password))$`)
)

// findSecrets also tells each task source which names the config uses.
func (c *Config) findSecrets(texts []strict.Expansion) {
	all := map[string]string{}
	for i, text := range texts {
		found := secretsIn(text)
		for name, value := range found {
			if earlier, taken := all[name]; taken && earlier != value {
				name += strconv.Itoa(i)
			}
			all[name] = value
		}
		for _, s := range c.Spiders {
			if strings.HasPrefix(text.Path, "spiders."+s.Name+".") {
				s.mention(text, found)
			}
		}
	}
	c.Secrets = secret.NewSet(all)
}

func (s *Spider) mention(text strict.Expansion, secrets map[string]string) {
	if inRequest.MatchString(text.Path) && len(secrets) > 0 {
		if s.Job.Secrets == nil {
			s.Job.Secrets = map[string]string{}
		}
		maps.Copy(s.Job.Secrets, secrets)
	}
	if s.Tasks != nil {
		s.Tasks.Mentioned = append(s.Tasks.Mentioned, template.Parse(text.Text).Names()...)
		if strings.Contains(text.Path, ".include") {
			s.Tasks.Mentioned = append(s.Tasks.Mentioned, text.Text)
		}
	}
}

func secretsIn(text strict.Expansion) map[string]string {
	found := map[string]string{}
	key := text.Path[strings.LastIndexByte(text.Path, '.')+1:]
	if password := secret.Password(text.Text); password != "" && !strings.Contains(text.Path, ".pages.") {
		found["password"] = password
		found["password_unescaped"], _ = url.PathUnescape(password)
	}
	for _, match := range keyInQuery.FindAllStringSubmatch(text.Text, -1) {
		found[match[1]] = match[2]
	}
	isSetting := strings.HasPrefix(text.Path, "plugins.") || strings.Contains(text.Path, ".headers.") || strings.Contains(text.Path, ".login.")
	switch {
	case isSetting && (secret.Sensitive(key) && key != "key" || key == "url" && botURL.MatchString(text.Path)):
		found[key] = text.Text
	case inRequest.MatchString(text.Path) && keyInForm.MatchString(text.Path) && !strings.Contains(text.Text, "{"):
		found[key] = text.Text
	}
	for name, value := range text.Variables {
		if secret.Sensitive(name) {
			maps.DeleteFunc(found, func(_, other string) bool { return other == value })
			found[name] = value
		}
	}
	return found
}
