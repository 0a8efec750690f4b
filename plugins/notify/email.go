package notify

import (
	"context"
	"errors"
	"net/url"
	"strconv"
	"strings"

	"github.com/wneessen/go-mail"
)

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
	if err != nil || server.Scheme != "smtp" && server.Scheme != "smtps" {
		return nil, errors.New("smtp must be like smtps://user:password@host:465 or smtp://user:password@host:587")
	}
	options, port := []mail.Option{mail.WithTimeout(sendTimeout)}, mail.DefaultPortTLS
	switch host := server.Hostname(); {
	case server.Scheme == "smtps":
		options, port = append(options, mail.WithSSL()), mail.DefaultPortSSL
	case host == "localhost" || host == "127.0.0.1" || host == "::1":
		options = append(options, mail.WithTLSPolicy(mail.NoTLS))
	}
	if given, err := strconv.Atoi(server.Port()); err == nil {
		port = given
	}
	if password, has := server.User.Password(); has {
		options = append(options, mail.WithSMTPAuth(mail.SMTPAuthAutoDiscover), mail.WithUsername(server.User.Username()), mail.WithPassword(password))
	}
	return mail.NewClient(server.Hostname(), append(options, mail.WithPort(port))...)
}

func (m *mailSettings) message(text string) (*mail.Msg, error) {
	message := mail.NewMsg()
	subject, _, _ := strings.Cut(text, "\n")
	words := []rune(strings.Join(strings.Fields(subject), " "))
	message.Subject(string(words[:min(len(words), 120)]))
	message.SetBodyString(mail.TypeTextPlain, text)
	return message, errors.Join(message.From(m.From), message.To(m.To...))
}
