package pluginhost

import (
	"os"
	"regexp"
)

// inheritedVariable matches what programs need to start and reach the network.
// The rest of the environment may hold other plugins' secrets.
var inheritedVariable = regexp.MustCompile(`(?i)^(PATH|PATHEXT|HOME|USER|LOGNAME|SHELL|LANG|LC_\w+|TZ|ZONEINFO|TMPDIR|TEMP|TMP|XDG_\w+|` +
	`SYSTEMROOT|COMSPEC|USERPROFILE|APPDATA|LOCALAPPDATA|SSL_CERT_(FILE|DIR)|(HTTPS?|NO|ALL)_PROXY|(DY)?LD_LIBRARY_PATH|` +
	`PYTHON\w+|PYENV_\w+|VIRTUAL_ENV|CONDA_PREFIX|JAVA_HOME|NODE_PATH|CGO_ENABLED|` +
	`GO(ROOT|PATH|CACHE|MODCACHE|FLAGS|PROXY|PRIVATE|NOSUMDB|SUMDB|TOOLCHAIN|WORK|MAXPROCS|GC|MEMLIMIT|COVERDIR|RACE))=`)

// InheritedEnvironment returns the variables that a plugin may see.
func InheritedEnvironment() (environment []string) {
	for _, variable := range os.Environ() {
		if inheritedVariable.MatchString(variable) {
			environment = append(environment, variable)
		}
	}
	return environment
}
