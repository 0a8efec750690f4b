package fetch

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/recrawl/recrawl/extensions"
)

// maxHeadBytes bounds the status line and headers of an answer.
const maxHeadBytes = 1 << 20

// A mendableError is a malformed answer of a host whose heads are mended from now on.
// It does not unwrap, since it is not permanent as its cause is.
type mendableError struct{ error }

// sendMendingHead is sendCompletingChain, but it asks again for an answer whose head
// net/http refused. A request that may change something is left to the caller's retries.
func (c *Client) sendMendingHead(
	ctx context.Context, out *extensions.Request, target *url.URL, trust Trust, request *Request,
) (*Response, error) {
	response, err := c.sendCompletingChain(ctx, out, target, trust, request)
	_, mendable := errors.AsType[mendableError](err)
	if mendable && (out.Method == http.MethodGet || out.Method == http.MethodHead) {
		return c.sendCompletingChain(ctx, out, target, trust, request)
	}
	return response, err
}

// mendHeads makes a direct transport read the faulty heads that browsers read. Each
// connection serves one request, so that a wrong guess at where an answer ends spoils no other.
func mendHeads(transport *http.Transport) {
	dial := transport.DialContext
	config := transport.TLSClientConfig.Clone()
	transport.DisableKeepAlives = true
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &mendingConn{Conn: conn}, nil
	}
	transport.DialTLSContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		named := config.Clone()
		named.ServerName = hostname(address)
		secured := tls.Client(conn, named)
		ctx, cancel := context.WithTimeout(ctx, transport.TLSHandshakeTimeout)
		defer cancel()
		if err := secured.HandshakeContext(ctx); err != nil {
			_ = conn.Close()
			return nil, err
		}
		return &mendingConn{Conn: secured}, nil
	}
}

// A mendingConn gives the mended head of one answer, and then its body as it comes.
type mendingConn struct {
	net.Conn
	answer io.Reader
}

func (c *mendingConn) Read(p []byte) (int, error) {
	if c.answer == nil {
		limited := &io.LimitedReader{R: c.Conn, N: maxHeadBytes}
		buffered := bufio.NewReader(limited)
		head, err := readMendedHead(buffered)
		if err != nil && limited.N == 0 {
			return 0, fmt.Errorf("the headers are larger than %d bytes", maxHeadBytes)
		}
		if err != nil {
			return 0, err
		}
		c.answer = io.MultiReader(strings.NewReader(head), io.LimitReader(buffered, int64(buffered.Buffered())), c.Conn)
	}
	return c.answer.Read(p)
}

var interimStatus = regexp.MustCompile(`^HTTP/\S+ +1\d\d\b`)

// readMendedHead reads up to the body, and passes over interim answers such as 103.
func readMendedHead(from *bufio.Reader) (string, error) {
	var lines []string
	for {
		line, err := from.ReadString('\n')
		if err != nil {
			return "", err
		}
		line = strings.TrimRight(line, "\r\n")
		switch {
		case len(lines) == 0 && line == "":
		case len(lines) == 0 && !strings.HasPrefix(line, "HTTP/"):
			return line + "\r\n\r\n", nil // No head is coming, and net/http will say so.
		case line != "":
			lines = append(lines, line)
		case interimStatus.MatchString(lines[0]):
			lines = nil
		default:
			return lines[0] + "\r\n" + mendHeaders(lines[1:]) + "\r\n", nil
		}
	}
}

// mendHeaders drops the lines that are no header, and names each transfer coding once.
// A doubtful Content-Length stays to be refused, since a cut body could pass for a whole one.
func mendHeaders(lines []string) string {
	var mended strings.Builder
	codings := map[string]bool{"identity": true, "": true}
	lastWasKept := false
	for _, line := range lines {
		name, value, hasColon := strings.Cut(line, ":")
		name = strings.TrimRight(name, " \t")
		isContinuation := line[0] == ' ' || line[0] == '\t'
		switch {
		case !httpguts.ValidHeaderFieldValue(line):
			lastWasKept = false
		case isContinuation && lastWasKept:
			mended.WriteString(line + "\r\n")
		case !hasColon || !httpguts.ValidHeaderFieldName(name):
			lastWasKept = false
		case strings.EqualFold(name, "Transfer-Encoding"):
			lastWasKept = false
			for coding := range strings.SplitSeq(strings.ToLower(value), ",") {
				coding = trimBlanks(coding)
				if !codings[coding] {
					mended.WriteString("Transfer-Encoding: " + coding + "\r\n")
				}
				codings[coding] = true
			}
		default:
			lastWasKept = true
			mended.WriteString(name + ":" + value + "\r\n")
		}
	}
	return mended.String()
}
