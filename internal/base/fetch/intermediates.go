package fetch

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/spider"
)

const (
	// maxIntermediates bounds the files that are fetched for one chain.
	maxIntermediates    = 4
	maxCertificateBytes = 64 << 10
)

// A fetchedIssuer is what the URL in a certificate gave.
type fetchedIssuer struct {
	certificates []*x509.Certificate
	err          error
}

// sendCompletingChain is send, but if the server left out intermediate certificates it
// fetches those from where its certificate says (AIA), as browsers do, and connects again.
func (c *Client) sendCompletingChain(
	ctx context.Context, out *extensions.Request, target *url.URL, trust Trust, request *Request,
) (*Response, error) {
	response, err := c.send(ctx, out, target, trust, request)
	refusal, refused := errors.AsType[*tls.CertificateVerificationError](err)
	if !refused || !errors.As(err, new(x509.UnknownAuthorityError)) {
		return response, err
	}

	configured := c.tls.configured(target.Host)
	chain := slices.Clone(refusal.UnverifiedCertificates)
	for range maxIntermediates {
		address := issuerURL(chain)
		if address == "" {
			break
		}
		issuers, fetchErr := c.issuer(ctx, address, trust.Across("http://"+target.Host+"/", address), out.Proxy)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if fetchErr != nil {
			// It is not wrapped, because the authority's troubles say nothing of this host.
			failure := fmt.Errorf("%s; fetching its issuer's certificate failed: %s", err.Error(), fetchErr.Error())
			if IsPermanent(fetchErr) {
				return nil, Permanent(failure)
			}
			return nil, failure
		}
		chain = append(chain, issuers...)
		if verifyChain(chain, configured.RootCAs) == nil {
			c.tls.completed.store(target.Host, withIntermediates(configured, chain[len(refusal.UnverifiedCertificates):]))
			return c.send(ctx, out, target, trust, request)
		}
	}
	return nil, err
}

// issuerURL follows a chain up from its leaf, and returns where to fetch the first
// certificate that it lacks, or "". Only plain HTTP counts, which needs no chain of its own.
func issuerURL(chain []*x509.Certificate) string {
	top := chain[0]
	for range chain {
		parent := slices.IndexFunc(chain, func(c *x509.Certificate) bool { return slices.Equal(c.RawSubject, top.RawIssuer) })
		if parent < 0 {
			break
		}
		top = chain[parent]
	}
	for _, address := range top.IssuingCertificateURL {
		normalized, err := spider.NormalizeURL(address)
		if err == nil && strings.HasPrefix(normalized, "http:") {
			return normalized
		}
	}
	return ""
}

// verifyChain checks that a leaf and its intermediates lead to one of roots, or of the system's if that is nil.
func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	intermediates := x509.NewCertPool()
	for _, certificate := range chain[1:] {
		intermediates.AddCert(certificate)
	}
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates})
	return err
}

// withIntermediates returns a configuration that knows more certificates. crypto/tls takes
// them only as roots, so each counts only for a chain that goes on to a true root.
func withIntermediates(configured *tls.Config, fetched []*x509.Certificate) *tls.Config {
	config := configured.Clone()
	if configured.RootCAs == nil {
		config.RootCAs = systemRoots()
	} else {
		config.RootCAs = configured.RootCAs.Clone()
	}
	for _, certificate := range fetched {
		config.RootCAs.AddCertWithConstraint(certificate, func(chain []*x509.Certificate) error {
			return verifyChain(slices.Concat(chain, fetched), configured.RootCAs)
		})
	}
	return config
}

// issuer fetches a certificate once, unless the fetch fails in a way that may pass.
func (c *Client) issuer(ctx context.Context, address string, trust Trust, proxy string) ([]*x509.Certificate, error) {
	key := fmt.Sprint(trust&TrustAddress, address)
	result, _, _ := c.fetchingIssuers.Do(key, func() (any, error) {
		fetched, known := c.issuers.load(key)
		if known {
			return fetched, nil
		}
		fetched.certificates, fetched.err = c.fetchCertificate(withoutCut(ctx), &Request{URL: address, Trust: trust}, proxy)
		if fetched.err == nil || IsPermanent(fetched.err) {
			c.issuers.store(key, fetched)
		}
		return fetched, nil
	})
	fetched := result.(fetchedIssuer)
	return fetched.certificates, fetched.err
}

// fetchCertificate follows redirects, and sends none of the spider's headers and cookies.
func (c *Client) fetchCertificate(ctx context.Context, request *Request, proxy string) ([]*x509.Certificate, error) {
	target, err := parseURL(request.URL)
	if err != nil {
		return nil, Permanent(err)
	}
	out := &extensions.Request{Method: http.MethodGet, Header: http.Header{"User-Agent": defaultUserAgent}, Proxy: proxy}
	response, err := c.send(ctx, out, target, request.Trust, &Request{MaxBody: maxCertificateBytes})
	if err != nil {
		return nil, err
	}
	defer response.Release()
	response.URL = request.URL
	next, err := response.Redirect(request)
	switch {
	case err != nil:
		return nil, err
	case next != nil:
		return c.fetchCertificate(ctx, next, proxy)
	case !response.OK():
		return nil, StatusError(response.Status)
	}
	der := slices.Clone(response.Raw) // A certificate keeps the bytes that it is parsed from.
	if block, _ := pem.Decode(der); block != nil {
		der = block.Bytes
	}
	certificates, err := x509.ParseCertificates(unwrapPKCS7(der))
	if err != nil || len(certificates) == 0 {
		return nil, Permanent(fmt.Errorf("%s holds no certificate", request.URL))
	}
	return certificates, nil
}

// unwrapPKCS7 returns the certificates in a .p7c file, or else its argument.
func unwrapPKCS7(der []byte) []byte {
	var message struct {
		Type   asn1.ObjectIdentifier
		Signed struct {
			Version          int
			Digests, Content asn1.RawValue
			Certificates     asn1.RawValue `asn1:"tag:0"`
		} `asn1:"explicit,tag:0"`
	}
	_, err := asn1.Unmarshal(der, &message)
	if err != nil {
		return der
	}
	return message.Signed.Certificates.Bytes
}
