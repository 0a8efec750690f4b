package config

import (
	"cmp"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/internal/command/strict"
)

var (
	// inRequest matches the settings of a spider whose text becomes part of a stored task.
	inRequest = regexp.MustCompile(`^(?:tasks|pages\..+\.follow(?:\[\d+\])?)\.(?:urls|url|sitemap|form|body)\b`)
	// inCredentials matches the settings of a spider that may be credentials as a whole.
	inCredentials = regexp.MustCompile(`^login\.|^vars\.|(?:^|\.)headers\.`)
	// inInclude matches the settings of a spider that list fields to include.
	inInclude = regexp.MustCompile(`(?:^|\.)include(?:\[\d+\])?$`)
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

// findSecrets goes through every string of a spider to gather its secrets. On the way it
// tells the task source which field names the spider uses.
func (s *Spider) findSecrets(texts []strict.Expansion) {
	// Only the path within the spider says what a setting is for, since a spider may have any name.
	prefix := "spiders." + s.Name + "."
	byVar := map[string]map[string]string{}
	variablesByVar := map[string]map[string]string{}
	for _, text := range texts {
		if name, isVar := strings.CutPrefix(text.Path, prefix+"vars."); isVar {
			byVar[name] = secretsIn(text, "vars."+name)
			variablesByVar[name] = text.Variables
		}
	}
	for _, text := range texts {
		setting := strings.TrimPrefix(text.Path, prefix)
		s.addMentionedFields(setting, text.Text)
		// A setting is judged as if the vars that it reads were written in it.
		text.Variables = maps.Collect(maps.All(text.Variables))
		for _, name := range template.Parse(text.Text).Names() {
			s.addSecrets(setting, byVar[name])
			maps.Copy(text.Variables, variablesByVar[name])
		}
		text.Text = template.Scope{Vars: s.Vars}.FillVars(text.Text)
		s.addSecrets(setting, secretsIn(text, setting))
	}
}

// withDefault captures the name and the default of ${NAME:-default}.
var withDefault = regexp.MustCompile(`\$\{(\w+):-([^{}]+)\}`)

// mask hides the secrets in one unexpanded string of a spider, even one that is too short
// to be sought in other text, and the default of a variable that holds one.
func (c *Config) mask(s *Spider, text string) string {
	text = withDefault.ReplaceAllStringFunc(text, func(reference string) string {
		match := withDefault.FindStringSubmatch(reference)
		value := cmp.Or(os.Getenv(match[1]), match[2])
		if secret.Sensitive(match[1]) || c.mask(s, strings.ReplaceAll(value, "${", "")) != value {
			return "${" + match[1] + "}"
		}
		return reference
	})
	text = c.Secrets.Mask(text)
	for _, name := range slices.Sorted(maps.Keys(s.secrets)) {
		value := s.secrets[name]
		if text == value && value != "" {
			return "${" + name + "}"
		}
		text = strings.ReplaceAll(text, ":"+value+"@", ":${"+name+"}@")
	}
	return text
}

// addSecrets gives the job the secrets of one of its settings. Those that become
// part of a stored task are its Secrets, and the others are its Credentials.
func (s *Spider) addSecrets(setting string, secrets map[string]string) {
	if len(secrets) == 0 {
		return
	}
	kept := &s.Job.Credentials
	if inRequest.MatchString(setting) {
		kept = &s.Job.Secrets
	}
	if *kept == nil {
		*kept = map[string]string{}
	}
	secret.Add(*kept, secrets)
	secret.Add(s.secrets, secrets)
}

// addMentionedFields notes the fields that a string names, as placeholders or in `include`.
func (s *Spider) addMentionedFields(setting, text string) {
	if s.Tasks == nil {
		return
	}
	s.Tasks.Mentioned = append(s.Tasks.Mentioned, template.Parse(text).Names()...)
	if inInclude.MatchString(setting) {
		s.Tasks.Mentioned = append(s.Tasks.Mentioned, text)
	}
}

// secretsIn returns the secrets in one string of the config, by name. Setting is the
// string's path within its spider, or empty if it belongs to none.
func secretsIn(text strict.Expansion, setting string) map[string]string {
	found := map[string]string{}
	key := text.Path[strings.LastIndexByte(text.Path, '.')+1:]
	for _, match := range parameter.FindAllStringSubmatch(text.Text, -1) {
		name, value := match[1], match[2]
		if isSecretParameter(name, value, text.Variables) {
			found[name] = value
		}
	}
	// A key of a form or body is a parameter too.
	if inRequest.MatchString(setting) && isSecretParameter(key, text.Text, text.Variables) {
		found[key] = text.Text
	}
	if isSecretSetting(text.Path, setting, key) {
		found[key] = strings.TrimPrefix(strings.TrimPrefix(text.Text, "Bearer "), "Basic ")
	}
	secret.Add(found, passwordsIn(text.Text, setting))
	// A secret that came from a variable goes by that variable's name.
	for name, value := range text.Variables {
		if secret.Sensitive(name) {
			maps.DeleteFunc(found, func(_, other string) bool { return other == value })
			found[name] = value
		}
	}
	return found
}

// passwordsIn returns the passwords in a string that may be a URL or a DSN.
func passwordsIn(text, setting string) map[string]string {
	isRequest := inRequest.MatchString(setting)
	isURL := strings.Contains(text, "://")
	switch {
	case isRequest && isURL:
		passwords := secret.Passwords(text)
		maps.DeleteFunc(passwords, func(_, password string) bool { return len(template.Parse(password).Names()) > 0 })
		return passwords
	case isRequest, strings.HasPrefix(setting, "pages."):
		// A body or a selector can look like user:password@host.
		return nil
	default:
		return secret.Passwords(text)
	}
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
func isSecretSetting(path, setting, key string) bool {
	if path == "token" || botURL.MatchString(path) {
		return true
	}
	mayHoldOne := strings.HasPrefix(path, "plugins.") || inCredentials.MatchString(setting)
	// A setting that is called just "key" names the fields that identify an item.
	return mayHoldOne && key != "key" && secret.Sensitive(key)
}
