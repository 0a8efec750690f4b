package sqldb

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// An sslMode is one of MySQL's, from the weakest to the strongest.
type sslMode int

const (
	sslDisabled sslMode = iota
	sslPreferred
	sslRequired
	sslVerifyCA
	sslVerifyIdentity
)

// aboutTLS matches the parameters that must be understood, since to pass over one could weaken TLS.
var aboutTLS = regexp.MustCompile(`^(?:use|require|enabled?|disable)?(?:ssl|tls)|sslcert|certificate|keystore|truststore`)

// sslModes has the names that MySQL's, MariaDB's, PostgreSQL's and Go's clients give the modes, without separators.
var sslModes = map[string]sslMode{
	"disabled": sslDisabled, "disable": sslDisabled, "acceptinvalidcerts": sslRequired,
	"preferred": sslPreferred, "prefer": sslPreferred,
	"required": sslRequired, "require": sslRequired, "trust": sslRequired, "skipverify": sslRequired,
	"verifyca":       sslVerifyCA,
	"verifyidentity": sslVerifyIdentity, "verifyfull": sslVerifyIdentity, "strict": sslVerifyIdentity,
}

// sslSwitches has the modes that a parameter asks for when it is on, and when it is off.
var sslSwitches = map[string]struct{ on, off sslMode }{
	"tls":                            {on: sslVerifyIdentity},
	"ssl":                            {on: sslRequired},
	"usessl":                         {on: sslRequired},
	"requiressl":                     {on: sslRequired},
	"ssldisabled":                    {off: sslRequired},
	"verifyservercertificate":        {on: sslVerifyCA},
	"sslverifycert":                  {on: sslVerifyCA},
	"sslverifyservercert":            {on: sslVerifyIdentity},
	"sslverifyidentity":              {on: sslVerifyIdentity},
	"trustservercertificate":         {off: sslVerifyIdentity},
	"disablesslhostnameverification": {off: sslVerifyIdentity},
}

// tlsSettings is what a DSN says of TLS. Where its parameters disagree, the strongest counts.
type tlsSettings struct {
	mode                      sslMode
	minVersion                uint16
	caFile, certFile, keyFile string
}

// set takes a parameter whose name is in lower case, without separators.
func (s *tlsSettings) set(name, value string) error {
	switch name {
	case "sslca", "sslrootcert", "serversslcert":
		s.caFile = value
		s.mode = max(s.mode, sslVerifyCA)
	case "sslcert":
		s.certFile = value
		s.mode = max(s.mode, sslRequired)
	case "sslkey":
		s.keyFile = value
	case "tlsversion", "tlsversions", "enabledtlsprotocols", "enabledsslprotocolsuites":
		s.mode = max(s.mode, sslPreferred)
		if !strings.Contains(value, "1.2") && strings.Contains(value, "1.3") {
			s.minVersion = tls.VersionTLS13
		}
	default:
		return s.setMode(name, strings.ToLower(separators.Replace(value)))
	}
	return nil
}

func (s *tlsSettings) setMode(name, value string) error {
	modes, isSwitch := sslSwitches[name]
	if !isSwitch && name != "sslmode" && name != "sslaccept" {
		return errors.New("it is not supported; use ssl-mode, and PEM files in ssl-ca, ssl-cert and ssl-key")
	}
	mode, isMode := sslModes[value]
	switch {
	case isMode:
	case isSwitch && (value == "true" || value == "1" || value == "yes" || value == "on"):
		mode = modes.on
	case isSwitch && (value == "false" || value == "0" || value == "no" || value == "off"):
		mode = modes.off
	default:
		return errors.New("its value is not known; use ssl-mode with DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY")
	}
	s.mode = max(s.mode, mode)
	return nil
}

// apply sets up the driver's TLS. Relative paths start at dir.
func (s *tlsSettings) apply(config *mysql.Config, dir string) error {
	if s.mode == sslDisabled {
		return nil
	}
	host, _, _ := net.SplitHostPort(config.Addr) // A socket has no host.
	settings := &tls.Config{ServerName: host, MinVersion: s.minVersion, InsecureSkipVerify: s.mode < sslVerifyIdentity}
	if s.caFile != "" {
		authorities, err := os.ReadFile(absolute(dir, s.caFile))
		if err != nil {
			return err
		}
		settings.RootCAs = x509.NewCertPool()
		found := settings.RootCAs.AppendCertsFromPEM(authorities)
		if !found {
			return fmt.Errorf("%s has no certificate in PEM form", s.caFile)
		}
	}
	if s.certFile != "" {
		certificate, err := tls.LoadX509KeyPair(absolute(dir, s.certFile), absolute(dir, cmp.Or(s.keyFile, s.certFile)))
		if err != nil {
			return err
		}
		settings.Certificates = []tls.Certificate{certificate}
	}
	if s.mode == sslVerifyCA {
		settings.VerifyConnection = func(state tls.ConnectionState) error { return verifyChain(state.PeerCertificates, settings.RootCAs) }
	}
	config.TLS = settings
	config.AllowFallbackToPlaintext = config.AllowFallbackToPlaintext || s.mode == sslPreferred
	return nil
}

// verifyChain checks who signed a server's certificate, and not which host it names.
func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	intermediates := x509.NewCertPool()
	for _, certificate := range chain[1:] {
		intermediates.AddCert(certificate)
	}
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates})
	return err
}

// absolute resolves a path against dir.
func absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
