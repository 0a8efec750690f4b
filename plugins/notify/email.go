package notify

import (
	"bytes"
	"context"
	"errors"
	"net/textproto"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wneessen/go-mail"
	"github.com/wneessen/go-mail/smtp"

	"github.com/recrawl/recrawl/internal/base/secret"
)

const (
	// maxSubject is in characters.
	maxSubject = 120
	// acceptTimeout is how long a server may take over a mail. To give up on one that it then accepts is to send it twice.
	acceptTimeout = 25 * time.Second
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
	empty, err := m.message("")
	everyone, _ := empty.GetRecipients() // It fails only if there are none.
	if err != nil || len(everyone) == 0 {
		return nil, errors.Join(errors.New("it needs from, and a list of addresses in to"), err)
	}
	sendTo := func(ctx context.Context, text string, alerts []alert, recipients []string) error {
		message, err := m.message(text)
		for _, a := range alerts {
			if a.File != nil && err == nil {
				err = message.AttachReader(a.File.Name, bytes.NewReader(a.File.Content))
			}
		}
		if err != nil {
			return err
		}
		return secret.Explain("the mail server", m.SMTP, sendMail(ctx, client, message, recipients))
	}
	send := func(ctx context.Context, text string, alerts []alert) error {
		return sendTo(ctx, text, alerts, everyone)
	}
	return &channel{name: "email", send: send, sendTo: sendTo}, nil
}

// A refusedError says that the server refused some recipients of a mail.
type refusedError struct {
	// delivered says that the others have the mail.
	delivered bool
	// temporary lists those who may be accepted later.
	temporary []string
	answers   []string
}

func (e *refusedError) Error() string { return "it refused " + strings.Join(e.answers, "; ") }

// sendMail sends a message to those of the recipients that the server accepts. It gives the commands
// itself, since the client's own Send gives up on all when one is refused, and fails on NOOP and RSET.
func sendMail(ctx context.Context, client *mail.Client, message *mail.Msg, recipients []string) error {
	sender, err := message.GetSender(false)
	if err != nil {
		return err
	}
	session, err := client.DialToSMTPClientWithContext(ctx)
	if err != nil {
		return err
	}
	defer func() {
		// Some servers, such as QQ's, answer QUIT with an error although they have taken the mail.
		_ = session.Quit()
		_ = session.Close()
	}()
	if err := session.Mail(sender); err != nil {
		return err
	}
	refused, err := addRecipients(session, recipients)
	if err != nil {
		return err
	}
	if len(refused.answers) == len(recipients) {
		return refused
	}
	if err := writeMessage(session, message); err != nil {
		return err
	}
	if len(refused.answers) == 0 {
		return nil
	}
	refused.delivered = true
	return refused
}

// addRecipients names each recipient to the server, and gathers its refusals.
func addRecipients(session *smtp.Client, recipients []string) (*refusedError, error) {
	refused := &refusedError{}
	for _, recipient := range recipients {
		err := session.Rcpt(recipient)
		if err == nil {
			continue
		}
		answer, ok := errors.AsType[*textproto.Error](err)
		if !ok {
			return nil, err
		}
		refused.answers = append(refused.answers, recipient+": "+answer.Error())
		if answer.Code/100 == 4 {
			refused.temporary = append(refused.temporary, recipient)
		}
	}
	return refused, nil
}

func writeMessage(session *smtp.Client, message *mail.Msg) error {
	if err := session.UpdateDeadline(acceptTimeout); err != nil {
		return err
	}
	body, err := session.Data()
	if err != nil {
		return err
	}
	if _, err := message.WriteTo(body); err != nil {
		return err
	}
	return body.Close()
}

func (m *mailSettings) client() (*mail.Client, error) {
	server, err := url.Parse(secret.EscapePasswords(m.SMTP))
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
