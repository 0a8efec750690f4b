package fetch

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/recrawl/recrawl/internal/testenv"
)

func newClient(t *testing.T, options Options) *Client {
	client, err := NewClient(options)
	testenv.Check(t, err)
	t.Cleanup(client.Close)
	return client
}

func get(t *testing.T, client *Client, url string, trust Trust) (string, error) {
	response, err := client.Do(t.Context(), &Request{URL: url, Trust: trust})
	if err != nil {
		return "", err
	}
	return string(response.Raw), nil
}

// The dialler here resolves from a table and opens no socket.
func TestPrivateAddressesNeedTheUsersWord(t *testing.T) {
	errWouldConnect := errors.New("would connect")
	for resolved, private := range map[string]bool{
		"127.0.0.1": true, "10.1.2.3": true, "172.16.0.1": true, "192.168.1.1": true, "169.254.1.1": true, "100.64.0.1": true, "0.0.0.0": true,
		"::1": true, "fe80::1": true, "fd00::1": true, "::ffff:10.0.0.1": true, "64:ff9b::a00:1": true,
		"192.0.2.1": false, "2001:db8::1": false, "198.18.0.1": false,
	} {
		client := newClient(t, Options{Named: HostPatterns{"named.example:8080", "*.corp.example", "*"}})
		client.transports.dial = func(_ context.Context, _, _ string, check func(string) error) (net.Conn, error) {
			if err := check(net.JoinHostPort(resolved, "80")); err != nil {
				return nil, err
			}
			return nil, errWouldConnect
		}
		connects := func(url string, trust Trust) bool {
			_, err := get(t, client, url, trust)
			testenv.Equal(t, IsPermanent(err), !errors.Is(err, errWouldConnect))
			return errors.Is(err, errWouldConnect)
		}
		testenv.Equal(t, connects("http://linked.example/", 0), !private)
		testenv.Equal(t, connects("http://linked.example/", Own.Across("http://shop.example/", "http://linked.example/")), !private)
		testenv.Equal(t, connects("http://own.example/", Own) && connects("http://named.example/", 0) && connects("http://a.corp.example/", 0), true)
	}
}

func TestTrustAcrossLinks(t *testing.T) {
	for to, want := range map[string]Trust{
		"https://shop.example/b": Own, "https://www.shop.example/": Own, "https://shop.example:8443/": TrustAddress,
		"http://shop.example/": TrustAddress | downgraded, "https://img.shop.example/": 0, "https://shop.example.evil.example/": 0,
	} {
		testenv.Equal(t, Own.Across("https://shop.example/a", to), want)
	}
}

func TestTLSIsVerifiedAndSpeaksHTTP2(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Proto+" "+r.RequestURI) }))
	server.EnableHTTP2 = true
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	_, err := get(t, newClient(t, Options{}), server.URL+"/", Own)
	testenv.Contains(t, err, "certificate")
	testenv.Equal(t, IsPermanent(err), true)

	client := newClient(t, Options{})
	client.tls.fallback = server.Client().Transport.(*http.Transport).TLSClientConfig
	body, err := get(t, client, server.URL+"/a|b?c", Own)
	testenv.Check(t, err)
	testenv.Equal(t, body, "HTTP/2.0 /a|b?c")
}

// socksProxy answers every request itself, with the host that it was asked for.
func socksProxy(t *testing.T) string {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, "socks "+r.Host) }))
	server.Listener = socksListener{server.Listener}
	server.Start()
	t.Cleanup(server.Close)
	return strings.Replace(server.URL, "http", "socks5", 1)
}

type socksListener struct{ net.Listener }

func (l socksListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	var greeting [3]byte
	var request [5]byte
	_ = binary.Read(conn, binary.BigEndian, &greeting)
	_, _ = conn.Write([]byte{5, 0})
	_ = binary.Read(conn, binary.BigEndian, &request)
	_, _ = io.CopyN(io.Discard, conn, int64(request[4])+2)
	_, err = conn.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0})
	return conn, err
}

func TestProxiesRotateAndADeadOneIsSetAside(t *testing.T) {
	var refusals atomic.Int64
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic bWU6cmlnaHQ=" {
			refusals.Add(1)
			w.WriteHeader(http.StatusProxyAuthRequired)
		}
		_, _ = io.WriteString(w, "http "+r.RequestURI)
	}))
	defer proxy.Close()
	as := func(user string) string { return strings.Replace(proxy.URL, "//", "//"+user+"@", 1) }
	client := newClient(t, Options{Proxies: []string{as("me:right"), "http://127.0.0.1:" + testenv.FreePort(t), as("me:wrong-one"), socksProxy(t)}})
	answers := map[string]int{}
	for range 10 {
		body, err := get(t, client, "http://shop.example/a|b", Own)
		testenv.Check(t, err)
		answers[body]++
	}
	testenv.Equal(t, answers, map[string]int{"http http://shop.example/a|b": 5, "socks shop.example": 5})
	testenv.Equal(t, refusals.Load(), 1)

	_, err := get(t, client, "http://10.0.0.1/", 0)
	testenv.Contains(t, err, "private address")
	_, err = get(t, newClient(t, Options{Proxies: []string{as("me:wrong-one")}}), "http://shop.example/", Own)
	testenv.Contains(t, err, "refused the user name or password")
	testenv.Equal(t, strings.Contains(fmt.Sprint(err), "wrong-one"), false)
}
