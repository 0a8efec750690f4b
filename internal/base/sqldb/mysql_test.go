package sqldb

import (
	"crypto/tls"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
)

func TestTLSIsNeverWeakerThanAsked(t *testing.T) {
	for query, want := range map[string]sslMode{
		"": sslDisabled, "useSSL=false": sslDisabled, "ssl-mode=DISABLED": sslDisabled, "tls=false": sslDisabled,
		"sslMode=PREFERRED": sslPreferred, "tls=preferred": sslPreferred,
		"ssl-mode=REQUIRED": sslRequired, "useSSL=true": sslRequired, "ssl": sslRequired, "tls=skip-verify": sslRequired,
		"requireSSL=true&useSSL=false": sslRequired, "tls=preferred&ssl_mode=required": sslRequired,
		"ssl-mode=VERIFY_CA": sslVerifyCA, "useSSL=true&verifyServerCertificate=true": sslVerifyCA,
		"sslMode=VERIFY_IDENTITY": sslVerifyIdentity, "tls=true": sslVerifyIdentity, "sslaccept=strict": sslVerifyIdentity,
	} {
		config, err := mysqlConfig("mysql://me@db/shop?"+query, "")
		if err != nil {
			t.Fatal(query, err)
		}
		got := sslRequired
		switch {
		case config.TLS == nil:
			got = sslDisabled
		case config.AllowFallbackToPlaintext:
			got = sslPreferred
		case !config.TLS.InsecureSkipVerify:
			got = sslVerifyIdentity
		case config.TLS.VerifyConnection != nil:
			got = sslVerifyCA
		}
		if got != want || len(config.Params) > 0 {
			t.Errorf("%s gives mode %d and variables %v, not mode %d", query, got, config.Params, want)
		}
	}
	for _, query := range []string{"ssl-mode=REQUIERD", "trustCertificateKeyStoreUrl=file:a.jks", "ssl-crl=a.pem", "ssl-ca=missing.pem"} {
		if _, err := mysqlConfig("mysql://me@db/shop?"+query, ""); err == nil {
			t.Errorf("%s was passed over", query)
		}
	}
}

func TestACertificateIsVerified(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	dir := t.TempDir()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	if err := os.WriteFile(filepath.Join(dir, "ca.pem"), authority, 0o600); err != nil {
		t.Fatal(err)
	}
	// The certificate does not name the host db.
	for query, accepted := range map[string]bool{
		"ssl-mode=REQUIRED": true, "ssl-mode=VERIFY_CA": false, "ssl-ca=ca.pem": true, "ssl-ca=ca.pem&ssl-mode=VERIFY_IDENTITY": false,
	} {
		config, err := mysqlConfig("me@tcp(db)/shop?"+query, dir)
		if err != nil {
			t.Fatal(query, err)
		}
		conn, err := tls.Dial("tcp", server.Listener.Addr().String(), config.TLS)
		if (err == nil) != accepted {
			t.Errorf("%s: %v", query, err)
		}
		if err == nil {
			_ = conn.Close()
		}
	}
}
