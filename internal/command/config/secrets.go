package config

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/internal/command/strict"
)

var (
	// inRequest matches the keys whose text becomes part of a stored task.
	inRequest = regexp.MustCompile(`\.(?:tasks|follow(?:\[\d+\])?)\.(?:urls|url|sitemap|form|body)\b`)
	// A bot's URL is its credential.
	botURL    = regexp.MustCompile(`^plugins\..+\.(?:feishu|dingtalk|wecom|slack|webhook)\.url$`)
	parameter = regexp.MustCompile(`[?&]([\w-]+)=([^&#]+)`)
	// A parameter of the first kind is always a credential. One of the second may be
	// a search word, and is one only if it comes from the environment or looks random.
	credential      = regexp.MustCompile(`(?i)(?:(?:api|app|access)[_-]?key|token|secret|password)$`)
	maybeCredential = regexp.MustCompile(`(?i)^(?:key|ak|sk|sig|sign|signature|auth|pwd)$`)
	looksRandom     = regexp.MustCompile(`^[A-Za-z0-9_=-]{20,}$`)
)

// findSecrets also tells each task source which names the config uses.
func (c *Config) findSecrets(texts []strict.Expansion) {
	all := map[string]string{}
	for _, text := range texts {
		found := secretsIn(text)
		secret.Add(all, found)
		for _, s := range c.Spiders {
			if strings.HasPrefix(text.Path, "spiders."+s.Name+".") {
				s.mention(text, found)
			}
		}
	}
	c.Secrets = secret.NewSet(all)
}

func (s *Spider) mention(text strict.Expansion, secrets map[string]string) {
	if len(secrets) > 0 {
		kept := &s.Job.Credentials
		if inRequest.MatchString(text.Path) {
			kept = &s.Job.Secrets
		}
		if *kept == nil {
			*kept = map[string]string{}
		}
		secret.Add(*kept, secrets)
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
	parameters := parameter.FindAllStringSubmatch(text.Text, -1)
	if inRequest.MatchString(text.Path) {
		parameters = append(parameters, []string{"", key, text.Text})
	}
	for _, match := range parameters {
		name, value := match[1], match[2]
		fromEnvironment := slices.Contains(slices.Collect(maps.Values(text.Variables)), value)
		if !strings.Contains(value, "{") && (credential.MatchString(name) || maybeCredential.MatchString(name) && (fromEnvironment || looksRandom.MatchString(value))) {
			found[name] = value
		}
	}
	isSetting := text.Path == "token" || strings.HasPrefix(text.Path, "plugins.") || strings.Contains(text.Path, ".headers.") || strings.Contains(text.Path, ".login.")
	if isSetting && (secret.Sensitive(key) && key != "key" || botURL.MatchString(text.Path)) {
		found[key] = strings.TrimPrefix(strings.TrimPrefix(text.Text, "Bearer "), "Basic ")
	}
	for name, value := range text.Variables {
		if secret.Sensitive(name) {
			maps.DeleteFunc(found, func(_, other string) bool { return other == value })
			found[name] = value
		}
	}
	return found
}
