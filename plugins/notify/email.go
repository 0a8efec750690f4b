package notify

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/wneessen/go-mail"
)

// maxSubject is in characters.
const maxSubject = 120

type mailSettings struct {
	// SMTP is smtp://user:password@host:587, which needs STARTTLS unless the host
	// is this machine, or smtps://user:password@host:465.
	SMTP string   `json:"smtp"`
	From string   `json:"from"`
	To   []string `json:"to"`
}

func (m *mailSettings) channel() (*channel, error) {
	client, err := m.client()
	if err != nil {
		return nil, err
	}
	if _, err := m.message(""); err != nil || len(m.To) == 0 {
		return nil, errors.Join(errors.New("it needs from, and a list of addresses in to"), err)
	}
	return &channel{name: "email", send: func(ctx context.Context, text string, _ []alert) error {
		message, err := m.message(text)
		if err != nil {
			return err
		}
		return client.DialAndSendWithContext(ctx, message)
	}}, nil
}

func (m *mailSettings) client() (*mail.Client, error) {
	server, err := url.Parse(m.SMTP)
	if err != nil || !slices.Contains([]string{"smtp", "smtps"}, server.Scheme) {
		return nil, errors.New("smtp must be like smtps://user:password@host:465 or smtp://user:password@host:587")
	}
	options := []mail.Option{mail.WithTimeout(sendTimeout)}
	port := mail.DefaultPortTLS
	isLocal := slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, server.Hostname())
	switch {
	case server.Scheme == "smtps":
		options = append(options, mail.WithSSL())
		port = mail.DefaultPortSSL
	case isLocal:
		options = append(options, mail.WithTLSPolicy(mail.NoTLS))
	}
	if given, err := strconv.Atoi(server.Port()); err == nil {
		port = given
	}
	if password, has := server.User.Password(); has {
		options = append(options,
			mail.WithSMTPAuth(mail.SMTPAuthAutoDiscover), mail.WithUsername(server.User.Username()), mail.WithPassword(password))
	}
	options = append(options, mail.WithPort(port))
	return mail.NewClient(server.Hostname(), options...)
}

// message makes a mail whose subject is the first line of its text.
func (m *mailSettings) message(text string) (*mail.Msg, error) {
	message := mail.NewMsg()
	firstLine, _, _ := strings.Cut(text, "\n")
	subject := []rune(collapseSpaces(firstLine))
	message.Subject(string(subject[:min(len(subject), maxSubject)]))
	message.SetBodyString(mail.TypeTextPlain, text)
	fromErr := message.From(m.From)
	toErr := message.To(m.To...)
	return message, errors.Join(fromErr, toErr)
}

// collapseSpaces puts text on one line, with single spaces between its words.
func collapseSpaces(text string) string { return strings.Join(strings.Fields(text), " ") }
