package fetch

import (
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/recrawl/recrawl/spider"
)

// Trust says what the host of a request may be given. It is stored with tasks.
type Trust uint8

const (
	// TrustAddress allows a private address.
	TrustAddress Trust = 1 << iota
	// TrustSecrets allows the spider's headers and secrets.
	TrustSecrets
	// downgraded marks plain HTTP that was reached from HTTPS.
	downgraded

	// Own is the trust in a host that the user named.
	Own = TrustAddress | TrustSecrets
)

// Across returns the trust that is left after a link or redirect.
func (t Trust) Across(from, to string) Trust {
	fromHost, toHost := spider.Host(from), spider.Host(to)
	switch {
	case SameSite(fromHost, toHost):
	case hostname(fromHost) == hostname(toHost):
		t &= TrustAddress
	default:
		return 0
	}
	if strings.HasPrefix(to, "https:") {
		return t &^ downgraded
	}
	if strings.HasPrefix(from, "https:") {
		return t&TrustAddress | downgraded
	}
	return t
}

// SameSite reports whether two hosts differ at most by a leading "www.".
func SameSite(a, b string) bool {
	return strings.TrimPrefix(a, "www.") == strings.TrimPrefix(b, "www.")
}

func hostname(host string) string {
	if name, _, err := net.SplitHostPort(host); err == nil {
		return name
	}
	return strings.Trim(host, "[]")
}

// ForHost returns the entry for a host and port, or else for the bare host.
func ForHost[V any](table map[string]V, host string) (V, bool) {
	value, ok := table[host]
	if !ok && len(table) > 0 {
		value, ok = table[hostname(host)]
	}
	return value, ok
}

// HostPatterns are host names. One without a port stands for any port,
// "*.a.example" for that domain and all below it, and "*" for every host.
type HostPatterns []string

// NormalizeHost spells a host pattern as URLs spell their hosts.
func NormalizeHost(pattern string) (string, error) {
	if pattern == "*" {
		return pattern, nil
	}
	name, wild := strings.CutPrefix(pattern, "*.")
	normalized, err := spider.NormalizeURL("http://" + name)
	if err != nil || strings.ContainsAny(name, "/*?#@") {
		return "", fmt.Errorf(`%q is not a host name such as "shop.example" or "*.shop.example"`, pattern)
	}
	host := strings.TrimSuffix(spider.Host(normalized), ":443")
	if wild {
		host = "*." + host
	}
	return host, nil
}

// Match reports whether a pattern covers a host.
func (p HostPatterns) Match(host string) bool {
	for _, pattern := range p {
		if pattern == "*" || covers(pattern, host) || covers(pattern, hostname(host)) {
			return true
		}
	}
	return false
}

// NamesHostname is like Match, but ignores ports, and "*" names nothing.
func (p HostPatterns) NamesHostname(name string) bool {
	for _, pattern := range p {
		if covers(hostname(pattern), name) {
			return true
		}
	}
	return false
}

func covers(pattern, host string) bool {
	if domain, wild := strings.CutPrefix(pattern, "*."); wild {
		return host == domain || strings.HasSuffix(host, pattern[1:])
	}
	return pattern == host
}

var (
	thisNetwork = netip.MustParsePrefix("0.0.0.0/8")
	carrierNAT  = netip.MustParsePrefix("100.64.0.0/10")
	nat64       = netip.MustParsePrefix("64:ff9b::/96")
)

func isPrivate(ip netip.Addr) bool {
	ip = ip.Unmap().WithZone("")
	if nat64.Contains(ip) {
		ip = netip.AddrFrom4([4]byte(ip.AsSlice()[12:]))
	}
	return !ip.IsGlobalUnicast() || ip.IsPrivate() || thisNetwork.Contains(ip) || carrierNAT.Contains(ip)
}

// refusePrivateName checks what can be known of a host without resolving it.
func refusePrivateName(name string) error {
	ip, err := netip.ParseAddr(name)
	if err == nil && isPrivate(ip) || covers("*.localhost", strings.TrimSuffix(name, ".")) {
		return Permanent(fmt.Errorf("%s is a private address that only a remote page names; list the host in allow_hosts to fetch it", name))
	}
	return nil
}
