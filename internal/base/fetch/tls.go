package fetch

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
)

// TLS widens what is accepted of a server. Certificates are verified whatever it says.
type TLS struct {
	// CAFile is a PEM file of authorities to trust besides the system's.
	CAFile string
	// MinVersion is a constant such as tls.VersionTLS10. The default is TLS 1.2.
	MinVersion uint16
}

// Check says what is wrong with the CA file.
func (t TLS) Check() error {
	_, err := t.config()
	return err
}

// config allows two things that browsers allow and old servers need: RSA key exchange, and renegotiation.
func (t TLS) config() (*tls.Config, error) {
	config := &tls.Config{
		MinVersion:         cmp.Or(t.MinVersion, tls.VersionTLS12),
		Renegotiation:      tls.RenegotiateFreelyAsClient,
		ClientSessionCache: tls.NewLRUClientSessionCache(256),
	}
	for _, suite := range tls.CipherSuites() {
		config.CipherSuites = append(config.CipherSuites, suite.ID)
	}
	config.CipherSuites = append(config.CipherSuites,
		tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_GCM_SHA384,
		tls.TLS_RSA_WITH_AES_128_CBC_SHA, tls.TLS_RSA_WITH_AES_256_CBC_SHA)
	if t.CAFile == "" {
		return config, nil
	}
	authorities, err := os.ReadFile(t.CAFile)
	if err != nil {
		return nil, fmt.Errorf("read the CA file: %w", err)
	}
	config.RootCAs = systemRoots()
	if !config.RootCAs.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("the CA file %s holds no certificate in PEM form", t.CAFile)
	}
	return config, nil
}

// systemRoots returns a pool that may be added to. It is empty on a system without roots.
func systemRoots() *x509.CertPool {
	roots, err := x509.SystemCertPool()
	if err != nil {
		return x509.NewCertPool()
	}
	return roots
}

// tlsConfigs holds the configuration of each host.
type tlsConfigs struct {
	fallback *tls.Config
	byHost   map[string]*tls.Config
	// completed holds a *tls.Config for each host whose missing intermediates were fetched.
	completed boundedMap[*tls.Config]
}

// newTLSConfigs fills in what a host's settings leave out from the general ones.
func newTLSConfigs(general TLS, hosts map[string]TLS) (*tlsConfigs, error) {
	fallback, err := general.config()
	if err != nil {
		return nil, err
	}
	configs := &tlsConfigs{fallback: fallback, byHost: map[string]*tls.Config{}}
	for host, own := range hosts {
		if own == (TLS{}) {
			continue
		}
		merged := TLS{CAFile: cmp.Or(own.CAFile, general.CAFile), MinVersion: cmp.Or(own.MinVersion, general.MinVersion)}
		if configs.byHost[host], err = merged.config(); err != nil {
			return nil, err
		}
	}
	return configs, nil
}

// configured returns what the settings give a host.
func (c *tlsConfigs) configured(host string) *tls.Config {
	own, _ := ForHost(c.byHost, host)
	return cmp.Or(own, c.fallback)
}

// current returns what to connect to a host with.
func (c *tlsConfigs) current(host string) *tls.Config {
	completed, _ := c.completed.load(host)
	return cmp.Or(completed, c.configured(host))
}

// maxRemembered bounds each table of what has been learnt about hosts.
const maxRemembered = 1024

// A boundedMap is safe for concurrent use, and forgets everything when it is full.
type boundedMap[V any] struct {
	mu      sync.RWMutex
	entries map[string]V
}

func (m *boundedMap[V]) load(key string) (V, bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	value, ok := m.entries[key]
	return value, ok
}

func (m *boundedMap[V]) store(key string, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries == nil || len(m.entries) >= maxRemembered {
		m.entries = map[string]V{}
	}
	m.entries[key] = value
}

// explainTLS returns a permanent error that names the setting which would help, or
// nil if err is not a refusal by either side of a handshake.
func explainTLS(err error, host string) error {
	_, unknownAuthority := errors.AsType[x509.UnknownAuthorityError](err)
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	text := err.Error()
	switch {
	case unknownAuthority:
		return Permanent(fmt.Errorf("%w; to trust a private authority, set hosts.%q.tls.ca to its PEM file", err, host))
	case badCertificate:
		return Permanent(fmt.Errorf("%w; no setting accepts such a certificate", err))
	case strings.Contains(text, "tls: protocol version not supported"),
		strings.Contains(text, "tls: server selected unsupported protocol version"),
		strings.Contains(text, "tls: handshake failure"):
		return Permanent(fmt.Errorf(`%w; if the server is an old one, set hosts.%q.tls.min_version = "1.0"`, err, host))
	default:
		return nil
	}
}
