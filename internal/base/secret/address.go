package secret

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// These patterns are the pieces of a URL that follow its password.
const (
	hostPattern  = `(?:[\pL\pN_.%-]*|\[[\w:.%]+\])(?::\d*)?`
	hostsPattern = hostPattern + `(?:,` + hostPattern + `)*`
	queryPattern = `\?[\w.-]+=`
)

var (
	// scheme allows for text before a URL, as in a command line.
	scheme = regexp.MustCompile(`^(?:jdbc:)?[^:]*://`)
	// userName matches a user and the colon after it. The user may be an e-mail address.
	userName = regexp.MustCompile(`^[^:/?\s\[]*:`)
	// server matches all that can follow a password. It has no @ but in the value of a parameter.
	server = regexp.MustCompile(`(?s)^` + hostsPattern + `(?:/[^?#@]*(?:\?|` + queryPattern + `.*)?|` + queryPattern + `[^@]*(?:@[^/:]*)?)?$`)
	// driverServer matches the start of the server in the MySQL driver's form, user:password@tcp(host)/db.
	driverServer = regexp.MustCompile(`^(?:tcp[46]?|unix)\(`)
	hostsOnly    = regexp.MustCompile(`^` + hostsPattern + `$`)
	// withoutScheme matches host:port:user:password, as lists of proxies have it.
	withoutScheme = regexp.MustCompile(`^[\w.-]+:\d+:`)
	// ambiguous matches user:a@b/c@d, in which either the password or the database's name has an @.
	ambiguous = regexp.MustCompile(`^(?:postgres(?:ql)?|mysql|mariadb|mongodb(?:\+srv)?)://(?:[^/?#]*@)?` +
		hostsPattern + `/[\w-]+@[\w-]+(?:\?|$)`)

	// keywordForm matches the start of a DSN such as host=db password='a b'.
	keywordForm = regexp.MustCompile(`^\s*[\w ]+=`)
	keyword     = regexp.MustCompile(`(?s)(\w+)\s*=\s*(?:'((?:\\.|[^'\\])*)'?|"([^"]*)"|((?:\\.|\S)*))`)
	backslashed = regexp.MustCompile(`(?s)\\(.)`)

	// passwordParameter matches the name of a parameter that holds a password, and nextParameter what ends its value.
	passwordParameter = regexp.MustCompile(`(?i)[?&;][\w.-]*(?:password|passwd|pwd)=`)
	nextParameter     = regexp.MustCompile(`&[\w.-]+=`)
	passwordName      = regexp.MustCompile(`(?i)(?:password|passwd|pwd)$`)
)

// A splitURL is a URL or DSN, well formed or not, cut around the password before its host.
type splitURL struct {
	scheme, user, password, rest string
	hasPassword                  bool
}

// split takes the password to end at the first @ that a server follows, or else at the last.
// So the password may hold any character, escaped or not.
func split(address string) splitURL {
	prefix := scheme.FindString(address)
	rest := address[len(prefix):]
	user := userName.FindString(rest)
	u := splitURL{scheme: prefix, rest: rest}
	if user == "" || isServer(rest) {
		return u
	}
	for at := range len(rest) {
		if rest[at] != '@' {
			continue
		}
		if at >= len(user) {
			u = splitURL{scheme: prefix, user: user[:len(user)-1], password: rest[len(user):at], rest: rest[at+1:], hasPassword: true}
		}
		// In a@b:1@c, the user is a@b: the first @ is not followed by a server.
		if isServer(rest[at+1:]) {
			break
		}
	}
	return u
}

func isServer(text string) bool { return server.MatchString(text) || driverServer.MatchString(text) }

// replaceParameters passes each password in a URL's query through replace.
func replaceParameters(text string, replace func(password string) string) string {
	name := passwordParameter.FindStringIndex(text)
	if name == nil {
		return text
	}
	start := name[1]
	end := len(text)
	if next := nextParameter.FindStringIndex(text[start:]); next != nil {
		end = start + next[0]
	}
	return text[:start] + replace(text[start:end]) + replaceParameters(text[end:], replace)
}

// unescape decodes a password. One that is not escaped text, such as 100%, stands for itself.
func unescape(password string) string {
	decoded, err := url.PathUnescape(password)
	if err != nil || !utf8.ValidString(decoded) {
		return password
	}
	return decoded
}

// EscapePasswords returns a URL in which the user and the passwords are escaped, whether
// or not they were. A parser then takes no piece of them for a host or a path.
func EscapePasswords(address string) string {
	if ambiguous.MatchString(address) {
		return address
	}
	u := split(address)
	rest := replaceParameters(u.rest, func(password string) string {
		// Drivers differ on what a plus means, so it stays as it was written.
		pieces := strings.Split(password, "+")
		for i, piece := range pieces {
			pieces[i] = strings.ReplaceAll(url.QueryEscape(unescape(piece)), "+", "%20")
		}
		return strings.Join(pieces, "+")
	})
	if !u.hasPassword {
		return u.scheme + rest
	}
	return u.scheme + url.UserPassword(unescape(u.user), unescape(u.password)).String() + "@" + rest
}

// Passwords returns the passwords in a URL or DSN, as written and as they are sent, each under a name for NewSet.
func Passwords(address string) map[string]string {
	found := map[string]string{}
	add := func(written, sent string) {
		if written != "" {
			Add(found, map[string]string{"password": written, "password_unescaped": sent})
		}
	}
	if keywordForm.MatchString(address) {
		for _, match := range keyword.FindAllStringSubmatch(address, -1) {
			if value := strings.Join(match[2:], ""); passwordName.MatchString(match[1]) {
				add(value, backslashed.ReplaceAllString(value, "$1"))
			}
		}
	}
	u := split(address)
	add(u.password, unescape(u.password))
	replaceParameters(u.rest, func(password string) string {
		add(password, unescape(password))
		return password
	})
	return found
}

// Address returns a URL or DSN, well formed or not, without its password and parameters, for messages.
func Address(address string) string {
	if keywordForm.MatchString(address) {
		return keywordAddress(address)
	}
	u := split(address)
	rest, _, _ := strings.Cut(u.rest, "?")
	if name := passwordParameter.FindStringIndex(rest); name != nil {
		rest = rest[:name[0]]
	}
	if u.hasPassword {
		return u.scheme + u.user + "@" + rest
	}
	if driverServer.MatchString(rest) || u.scheme == "" && !withoutScheme.MatchString(rest) {
		return u.scheme + rest
	}
	authority, _, _ := strings.Cut(rest, "/")
	if at := strings.LastIndexByte(authority, '@'); at >= 0 {
		// A user without a password may be one itself, as in redis://password@host.
		return Address(u.scheme + rest[at+1:])
	}
	if host, _, hasColon := strings.Cut(authority, ":"); hasColon && !hostsOnly.MatchString(authority) {
		// What is not a port may be a password in the wrong place.
		return u.scheme + host + ":…"
	}
	return u.scheme + rest
}

// keywordAddress keeps the keywords that name a database.
func keywordAddress(dsn string) string {
	var kept []string
	for _, match := range keyword.FindAllStringSubmatch(dsn, -1) {
		if slices.Contains([]string{"host", "server", "port", "dbname", "user"}, strings.ToLower(match[1])) {
			pair, _, _ := strings.Cut(match[0], ";")
			kept = append(kept, pair)
		}
	}
	return strings.Join(kept, " ")
}

// Explain puts the kind and address of a server before an error, and takes the
// address's passwords out of it.
func Explain(kind, address string, err error) error {
	if err == nil {
		return nil
	}
	cause := NewSet(Passwords(address)).Mask(err.Error())
	if ambiguous.MatchString(address) {
		// The error names a host and a database that may be pieces of the password.
		cause = "it failed, and its address can be read in two ways; write each @ in the password or the database's name as %40"
	}
	return explained{fmt.Sprintf("%s at %s: %s", kind, Address(address), cause), err}
}

// An explained error has a message without the password, and still unwraps to its cause.
type explained struct {
	message string
	cause   error
}

func (e explained) Error() string { return e.message }

func (e explained) Unwrap() error { return e.cause }
