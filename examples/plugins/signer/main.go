// Command signer is a plugin that signs each request anew, as many APIs ask.
package main

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/url"
	"strconv"
	"time"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/extensions/plugin"
)

type signer struct {
	Secret string `json:"secret"`
}

func (s *signer) Configure(_ context.Context, settings plugin.Settings) error {
	if err := settings.Decode(s); err != nil {
		return err
	}
	if s.Secret == "" {
		return errors.New("secret is missing")
	}
	return nil
}

func (s *signer) ProcessRequest(_ context.Context, _ extensions.Origin, request *extensions.Request) error {
	address, err := url.Parse(request.URL)
	if err != nil {
		return err
	}
	query := address.Query()
	query.Set("ts", strconv.FormatInt(time.Now().Unix(), 10))
	address.RawQuery = query.Encode()

	mac := hmac.New(sha256.New, []byte(s.Secret))
	mac.Write([]byte(address.RequestURI()))
	request.URL = address.String()
	request.Header.Set("X-Signature", hex.EncodeToString(mac.Sum(nil)))
	return nil
}

func main() { plugin.Serve(&signer{}) }
