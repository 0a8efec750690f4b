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
	botURL = regexp.MustCompile(`^plugins\..+\.(?:feishu|dingtalk|wecom|slack|webhook)\.url$`)
	// parameter captures a name and its value in a URL's query.
	parameter = regexp.MustCompile(`[?&]([\w-]+)=([^&#]+)`)
	// A parameter of the first kind is always a credential. One of the second may be
	// a search word, and is one only if it comes from the environment or looks random.
	credential      = regexp.MustCompile(`(?i)(?:(?:api|app|access)[_-]?key|token|secret|password)$`)
	maybeCredential = regexp.MustCompile(`(?i)^(?:key|ak|sk|sig|sign|signature|auth|pwd)$`)
	looksRandom     = regexp.MustCompile(`^[A-Za-z0-9_=-]{20,}$`)
)

// findSecrets goes through every string of the config to gather its secrets. On
// the way it tells each task source which field names its spider uses.
func (c *Config) findSecrets(texts []strict.Expansion) {
	all := map[string]string{}
	for _, text := range texts {
		found := secretsIn(text)
		secret.Add(all, found)
		for _, s := range c.Spiders {
			if strings.HasPrefix(text.Path, "spiders."+s.Name+".") {
				s.addSecrets(text.Path, found)
				s.addMentionedFields(text)
			}
		}
	}
	c.Secrets = secret.NewSet(all)
}

// addSecrets gives the job the secrets of the setting at a path. Those that become
// part of a stored task are its Secrets, and the others are its Credentials.
func (s *Spider) addSecrets(path string, secrets map[string]string) {
	if len(secrets) == 0 {
		return
	}
	kept := &s.Job.Credentials
	if inRequest.MatchString(path) {
		kept = &s.Job.Secrets
	}
	if *kept == nil {
		*kept = map[string]string{}
	}
	secret.Add(*kept, secrets)
}

// addMentionedFields notes the fields that a string names, as placeholders or in `include`.
func (s *Spider) addMentionedFields(text strict.Expansion) {
	if s.Tasks == nil {
		return
	}
	s.Tasks.Mentioned = append(s.Tasks.Mentioned, template.Parse(text.Text).Names()...)
	if strings.Contains(text.Path, ".include") {
		s.Tasks.Mentioned = append(s.Tasks.Mentioned, text.Text)
	}
}

// secretsIn returns the secrets in one string of the config, by name.
func secretsIn(text strict.Expansion) map[string]string {
	found := map[string]string{}
	key := text.Path[strings.LastIndexByte(text.Path, '.')+1:]
	if password := secret.Password(text.Text); password != "" && !strings.Contains(text.Path, ".pages.") {
		found["password"] = password
		found["password_unescaped"], _ = url.PathUnescape(password)
	}
	for _, match := range parameter.FindAllStringSubmatch(text.Text, -1) {
		name, value := match[1], match[2]
		if isSecretParameter(name, value, text.Variables) {
			found[name] = value
		}
	}
	// A key of a form or body is a parameter too.
	if inRequest.MatchString(text.Path) && isSecretParameter(key, text.Text, text.Variables) {
		found[key] = text.Text
	}
	if isSecretSetting(text.Path, key) {
		found[key] = strings.TrimPrefix(strings.TrimPrefix(text.Text, "Bearer "), "Basic ")
	}
	// A secret that came from a variable goes by that variable's name.
	for name, value := range text.Variables {
		if secret.Sensitive(name) {
			maps.DeleteFunc(found, func(_, other string) bool { return other == value })
			found[name] = value
		}
	}
	return found
}

// isSecretParameter reports whether a parameter of a request is a credential.
// One with a placeholder never is.
func isSecretParameter(name, value string, variables map[string]string) bool {
	if strings.Contains(value, "{") {
		return false
	}
	if credential.MatchString(name) {
		return true
	}
	fromEnvironment := slices.Contains(slices.Collect(maps.Values(variables)), value)
	return maybeCredential.MatchString(name) && (fromEnvironment || looksRandom.MatchString(value))
}

// isSecretSetting reports whether the whole value of a setting is a credential.
func isSecretSetting(path, key string) bool {
	if path == "token" || botURL.MatchString(path) {
		return true
	}
	mayHoldOne := strings.HasPrefix(path, "plugins.") || strings.Contains(path, ".headers.") || strings.Contains(path, ".login.")
	// A setting that is called just "key" names the fields that identify an item.
	return mayHoldOne && key != "key" && secret.Sensitive(key)
}
