package sqldb

import (
	"cmp"
	"database/sql"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/recrawl/recrawl/internal/base/secret"
)

// driverDSN captures the user, password, network, address, database and parameters of
// the MySQL driver's own form, user:password@tcp(host)/db?parameters.
var driverDSN = regexp.MustCompile(`(?s)^(?:mysql://)?(?:([^:]*)(?::(.*))?@)?(tcp[46]?|unix)\(([^)]*)\)/?([^?]*)\??(.*)$`)

// A mysqlDSN is a DSN in either form, as far as it has been read.
type mysqlDSN struct {
	user, password, network, address, database string

	tls tlsSettings
	// driverParameters are the driver's own and the session's variables, each as an escaped name=value.
	driverParameters []string
}

func openMySQL(dsn, dir string) (*sql.DB, error) {
	config, err := mysqlConfig(dsn, dir)
	if err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

func mysqlConfig(dsn, dir string) (*mysql.Config, error) {
	d, query, err := splitMySQL(dsn)
	if err != nil {
		return nil, err
	}
	for parameter := range strings.SplitSeq(query, "&") {
		name, escaped, hasValue := strings.Cut(parameter, "=")
		value, err := url.QueryUnescape(escaped)
		if err != nil {
			return nil, errBadDSN
		}
		if !hasValue {
			value = "true"
		}
		if err := d.set(name, value); err != nil {
			return nil, fmt.Errorf("its parameter %s: %w", name, err)
		}
	}
	config, err := mysql.ParseDSN(fmt.Sprintf("%s(%s)/?%s", d.network, d.address, strings.Join(d.driverParameters, "&")))
	if err != nil {
		return nil, err
	}
	config.User = d.user
	config.Passwd = d.password
	config.DBName = d.database
	config.Timeout = cmp.Or(config.Timeout, connectTimeout)
	config.Logger = &mysql.NopLogger{}
	err = d.tls.apply(config, dir)
	return config, err
}

// splitMySQL reads all of a DSN but its query.
func splitMySQL(dsn string) (d *mysqlDSN, query string, err error) {
	if match := driverDSN.FindStringSubmatch(dsn); match != nil {
		database, err := url.PathUnescape(match[5])
		if err != nil {
			return nil, "", errBadDSN
		}
		d = &mysqlDSN{user: match[1], password: match[2], network: match[3], address: match[4], database: database}
		return d, strings.TrimPrefix(secret.EscapePasswords("?"+match[6]), "?"), nil
	}
	u, err := url.Parse(secret.EscapePasswords(dsn))
	if err != nil {
		return nil, "", errBadDSN
	}
	password, _ := u.User.Password()
	d = &mysqlDSN{user: u.User.Username(), password: password, network: "tcp", address: u.Host, database: strings.TrimPrefix(u.Path, "/")}
	return d, u.RawQuery, nil
}

var (
	separators = strings.NewReplacer("-", "", "_", "")
	// clientOption matches the names of JDBC's options, in camel case, and of the mysql client's, with
	// hyphens. No variable of the server is spelled in either way.
	clientOption = regexp.MustCompile(`^[a-z]+[A-Z][A-Za-z0-9]*$|-`)
	// otherClientOptions look like variables of the server. Text is always sent as UTF-8.
	otherClientOptions = []string{"", "authplugin", "connectionlimit", "encoding", "pool", "reconnect", "strict", "timezone", "useunicode"}
)

// set takes one parameter, as the driver, JDBC or the mysql client spells it.
// It passes over the options that only tune one of those other clients.
func (d *mysqlDSN) set(name, value string) error {
	plainName := strings.ToLower(separators.Replace(name))
	switch {
	case plainName == "user" || plainName == "username":
		d.user = value
	case plainName == "password" || plainName == "passwd" || plainName == "pwd":
		d.password = value
	case plainName == "socket" || plainName == "unixsocket":
		d.network = "unix"
		d.address = value
	case name == "connectTimeout":
		return d.setTimeout("timeout", value, time.Millisecond)
	case plainName == "connecttimeout":
		return d.setTimeout("timeout", value, time.Second)
	case name == "socketTimeout":
		return d.setTimeout("readTimeout", value, time.Millisecond)
	case name == "sessionVariables":
		// The driver puts the value into its SET statement as it is, with any further variables.
		variable, rest, _ := strings.Cut(value, "=")
		d.pass(variable, rest)
	case aboutTLS.MatchString(plainName):
		return d.tls.set(plainName, value)
	case name == "time_zone":
		d.pass(name, value)
	case slices.Contains(otherClientOptions, plainName):
	case !clientOption.MatchString(name) || isDriverParameter(name, value):
		d.pass(name, value)
	}
	return nil
}

// pass gives a parameter to the driver, which unescapes some values but never a comma in a list of charsets.
func (d *mysqlDSN) pass(name, value string) {
	escaped := strings.ReplaceAll(url.QueryEscape(value), "%2C", ",")
	d.driverParameters = append(d.driverParameters, name+"="+escaped)
}

func (d *mysqlDSN) setTimeout(name, value string, unit time.Duration) error {
	count, err := strconv.ParseUint(value, 10, 32)
	if err != nil {
		return fmt.Errorf("%q is not a whole number", value)
	}
	timeout := time.Duration(count) * unit
	d.pass(name, timeout.String())
	return nil
}

// isDriverParameter reports whether the driver knows a name, and would not take it for a variable of the server.
func isDriverParameter(name, value string) bool {
	config, err := mysql.ParseDSN("/?" + name + "=" + url.QueryEscape(value))
	return err != nil || len(config.Params) == 0
}
