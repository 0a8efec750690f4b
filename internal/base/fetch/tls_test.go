package fetch

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/spider"
)

// An identity is a certificate with its key.
type identity struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// sign makes a certificate that says where its issuer's is. Without an issuer it signs itself.
func sign(t *testing.T, template *x509.Certificate, issuer *identity, issuerURL string) *identity {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testenv.Check(t, err)
	template.Subject = pkix.Name{CommonName: rand.Text()}
	template.NotAfter = time.Now().Add(time.Hour)
	template.NotBefore = time.Now().Add(-time.Hour)
	template.IssuingCertificateURL = strings.Fields(issuerURL)
	if issuer == nil {
		issuer = &identity{template, key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.certificate, key.Public(), issuer.key)
	testenv.Check(t, err)
	certificate, err := x509.ParseCertificate(der)
	testenv.Check(t, err)
	return &identity{certificate, key}
}

func newAuthority(t *testing.T, issuer *identity, issuerURL string) *identity {
	return sign(t, &x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}, issuer, issuerURL)
}

// issue makes the certificate of a server on loopback.
func (i *identity) issue(t *testing.T, issuerURL string) *identity {
	return sign(t, &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}, i, issuerURL)
}

// file writes the certificate and its key as PEM.
func (i *identity) file(t *testing.T) string {
	key, err := x509.MarshalPKCS8PrivateKey(i.key)
	testenv.Check(t, err)
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: i.certificate.Raw})
	text = append(text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	path := filepath.Join(t.TempDir(), "identity.pem")
	testenv.Check(t, os.WriteFile(path, text, 0o600))
	return path
}

// serveTLS sends no certificate but the server's own.
func serveTLS(t *testing.T, own *identity, handler http.HandlerFunc, edits ...func(*tls.Config)) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{own.certificate.Raw}, PrivateKey: own.key}}}
	for _, edit := range edits {
		edit(server.TLS)
	}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL
}

func answerWith(body []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(body) }
}

func openssl(t *testing.T, args ...string) *exec.Cmd {
	return exec.CommandContext(t.Context(), testenv.Program(t, "openssl", "apt-get install openssl"), args...)
}

func TestMissingIntermediatesAreFetchedOnce(t *testing.T) {
	root := newAuthority(t, nil, "")
	upper := newAuthority(t, root, "")
	bundle, err := openssl(t, "crl2pkcs7", "-nocrl", "-outform", "DER", "-certfile", root.file(t), "-certfile", upper.file(t)).Output()
	testenv.Check(t, err)
	lower := newAuthority(t, upper, serve(t, answerWith(bundle)))
	var fetches atomic.Int64
	lowerURL := serve(t, func(w http.ResponseWriter, r *http.Request) {
		fetches.Add(1)
		if r.Header.Get("Authorization") != "" {
			t.Error("the authority got the spider's headers")
		}
		_, _ = w.Write(lower.certificate.Raw)
	})
	client := newClient(t, Options{TLS: TLS{CAFile: root.file(t)}, Headers: map[string]string{"Authorization": "mine"}})
	for range 2 {
		body, err := get(t, client, serveTLS(t, lower.issue(t, lowerURL), answerWith([]byte("page")))+"/", Own)
		testenv.Check(t, err)
		testenv.Equal(t, body, "page")
	}
	testenv.Equal(t, fetches.Load(), 1)
}

func TestAFetchedCertificateIsNotTrustedForItself(t *testing.T) {
	root := newAuthority(t, nil, "")
	stranger := newAuthority(t, nil, "")
	loop := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/", http.StatusFound) })
	for issuerURL, cause := range map[string]string{
		serve(t, answerWith(stranger.certificate.Raw)):            "unknown authority",
		serve(t, answerWith(root.certificate.Raw)):                "unknown authority",
		serve(t, answerWith(nil)):                                 "holds no certificate",
		serve(t, answerWith(make([]byte, maxCertificateBytes+1))): "64 KiB",
		serve(t, http.NotFound):                                   "HTTP 404",
		loop:                                                      "redirect loop",
	} {
		client := newClient(t, Options{TLS: TLS{CAFile: root.file(t)}})
		_, err := get(t, client, serveTLS(t, stranger.issue(t, issuerURL), http.NotFound)+"/", Own)
		testenv.Contains(t, err, cause, "tls.ca")
		testenv.Equal(t, IsPermanent(err) && StatusOf(err) == 0, true)
	}
}

func TestACertificateCannotLeadToAPrivateAddress(t *testing.T) {
	root := newAuthority(t, nil, "")
	middle := newAuthority(t, root, "")
	private := strings.Replace(serve(t, answerWith(middle.certificate.Raw)), "127.0.0.1", "ca.example", 1)
	redirect := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, private, http.StatusFound) })
	for _, issuerURL := range []string{private, redirect} {
		site := serveTLS(t, middle.issue(t, issuerURL), answerWith(nil)) + "/"
		visit := func(named ...string) error {
			client := newClient(t, Options{TLS: TLS{CAFile: root.file(t)}, Named: named})
			client.transports.dial = func(ctx context.Context, network, address string, check func(string) error) (net.Conn, error) {
				return dialTCP(ctx, network, strings.Replace(address, "ca.example", "127.0.0.1", 1), check)
			}
			_, err := get(t, client, site, Own)
			return err
		}
		testenv.Contains(t, visit(), "private address")
		testenv.Check(t, visit("ca.example"))
	}
}

func TestTLSSettingsHoldForTheirHostAlone(t *testing.T) {
	root := newAuthority(t, nil, "")
	onlyTLS10 := func(config *tls.Config) {
		config.MinVersion = tls.VersionTLS10
		config.MaxVersion = tls.VersionTLS10
	}
	old := serveTLS(t, root.issue(t, ""), answerWith(nil), onlyTLS10) + "/"
	client := newClient(t, Options{HostTLS: map[string]TLS{spider.Host(old): {CAFile: root.file(t), MinVersion: tls.VersionTLS10}}})
	_, err := get(t, client, old, Own)
	testenv.Check(t, err)
	_, err = get(t, client, serveTLS(t, root.issue(t, ""), answerWith(nil), onlyTLS10)+"/", Own)
	testenv.Contains(t, err, `tls.min_version = "1.0"`)
	_, err = get(t, client, serveTLS(t, root.issue(t, ""), answerWith(nil))+"/", Own)
	testenv.Contains(t, err, "tls.ca")
}

// Go's server cannot renegotiate. OpenSSL's does when it reads "r", and sends any other input to its client.
func TestAServerMayRenegotiate(t *testing.T) {
	root := newAuthority(t, nil, "")
	address := "127.0.0.1:" + testenv.FreePort(t)
	server := openssl(t, "s_server", "-msg", "-tls1_2", "-accept", address, "-cert", root.issue(t, "").file(t))
	var output testenv.Buffer
	server.Stdout = &output
	input, err := server.StdinPipe()
	testenv.Check(t, err)
	testenv.Check(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	await := func(text string, times int) {
		testenv.Await(t, text, func() bool { return strings.Count(output.String(), text) >= times })
	}
	await("ACCEPT", 1)

	client := newClient(t, Options{TLS: TLS{CAFile: root.file(t)}})
	result := make(chan error, 1)
	go func() {
		_, err := get(t, client, "https://"+address+"/", Own)
		result <- err
	}()
	await("GET /", 1)
	_, _ = io.WriteString(input, "r\n")
	await(", Finished", 4) // Each side says so in each handshake.
	_, _ = io.WriteString(input, statusOK+plainBody)
	testenv.Check(t, <-result)
}
