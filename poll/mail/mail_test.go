package mail_test

import (
	"errors"
	"net"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/emersion/go-imap/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"github.com/waybill/waybill/internal/testkit/mailtest"
	"github.com/waybill/waybill/poll/mail"
	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/transform/unpack"
)

func TestWithDovecot(t *testing.T) {
	plain, secure := mailtest.Dovecot(t)
	for name, test := range map[string]func(*testing.T, *account){
		"TLS and logins":          func(t *testing.T, a *account) { testLogins(t, a, secure) },
		"opened mail is read":     testOpenedMailIsRead,
		"repeats":                 testRepeats,
		"a second invoice as PDF": testSecondInvoiceAsPDF,
		"whole mail":              testWholeMail,
		"new UIDVALIDITY":         testNewValidity,
		"moved only when stored":  testMovedOnlyWhenStored,
		"no MOVE":                 testNoMove,
		"too large":               testTooLarge,
		"refused, cut and silent": testBadFetches,
		"UID after the content":   testUIDAfterContent,
		"in front of the hub":     testHub,
		"killed at each point":    testKills,
	} {
		t.Run(name, func(t *testing.T) { test(t, newAccount(t, plain)) })
	}
}

func testLogins(t *testing.T, a *account, secure string) {
	a.put("INBOX", letter("1", "<a/>"))
	server := mail.Server{Addr: secure, User: a.user, Password: mailtest.Password, TLS: mailtest.ClientTLS()}
	with := func(change func(*mail.Server)) mail.Source {
		source := mail.Source{Server: server}
		change(&source.Server)
		return source
	}
	token := func(token string) func(*mail.Server) {
		return func(s *mail.Server) {
			s.Password, s.Token = "", oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token})
		}
	}
	offering := func(capabilities string, change func(*mail.Server)) mail.Source {
		source := with(change)
		source.Server.Addr, source.Server.Security = meddler{capabilities: capabilities}.before(t, a.addr), "none"
		return source
	}
	newFeed(t).expect(mail.Source{Server: server}, "<a/>")
	newFeed(t).expect(with(func(s *mail.Server) { s.Addr, s.Security = a.addr, "starttls" }), "<a/>")
	newFeed(t).expect(with(token(mailtest.Password)), "<a/>")
	newFeed(t).expect(offering("IMAP4rev1 AUTH=OAUTHBEARER", token(mailtest.Password)), "<a/>")
	newFeed(t).expect(offering("IMAP4rev1", func(*mail.Server) {}), "<a/>")

	for want, source := range map[string]mail.Source{
		"refused the credentials": with(token("expired")),
		"certificate":             with(func(s *mail.Server) { s.TLS = nil }),
		"does not start with TLS": with(func(s *mail.Server) { s.Addr = a.addr }),
		"STARTTLS: imap: NO": with(func(s *mail.Server) {
			s.Addr, s.Security = meddler{command: refusing("STARTTLS")}.before(t, a.addr), "starttls"
		}),
	} {
		_, err := newFeed(t).run(source)
		assert.ErrorContains(t, err, want)
	}
}

func testOpenedMailIsRead(t *testing.T, a *account) {
	f := newFeed(t)
	source := a.source()
	source.Type = "Order"
	var fetches atomic.Int32
	source.Server.Addr = meddler{command: func(line string, _ net.Conn) string {
		if strings.Contains(line, "PEEK") {
			fetches.Add(1)
		}
		return line
	}}.before(t, a.addr)
	f.expect(source)
	a.put("INBOX", letter("1", "<a/>", "<b/>"), imap.FlagSeen)
	a.put("INBOX", letter("2", "<deleted/>"), imap.FlagDeleted)
	a.put("INBOX", letter("3", "<c/>"))
	f.expect(source, "<a/>", "<b/>", "<c/>")
	assert.Equal(t, saga.Message{Type: "Order", ContentType: "application/xml", Body: []byte("<b/>")}, f.got[1].Message)
	assert.Subset(t, f.got[1].Vars, map[string]string{"mail.from": "orders@shop.example", "mail.subject": "Order 1", "unpack.name": "2.xml", "poll.key": "2.xml"})
	assert.Contains(t, f.got[1].Fields, saga.Field{Name: "mail.id", Value: "1@shop.example"})
	assert.Equal(t, 2, a.count("INBOX", imap.FlagSeen), "no mail is marked as read")

	f.expect(source)
	assert.EqualValues(t, 2, fetches.Load(), "each mail is fetched once")

	_, err := a.client.Select("INBOX", nil).Wait()
	require.NoError(t, err)
	require.NoError(t, a.client.Store(imap.UIDSetNum(2), &imap.StoreFlags{Op: imap.StoreFlagsDel, Flags: []imap.Flag{imap.FlagDeleted}}, nil).Close())
	f.expect(source, "<deleted/>")
}

func testRepeats(t *testing.T, a *account) {
	a.put("INBOX", letter("1", "<a/>", "<a/>"))
	a.put("INBOX", "Received: by another way\r\n"+letter("1", "<a/>", "<a/>"))
	a.put("INBOX", letter("1", "<same-id/>"))
	a.put("INBOX", letter("2", "<a/>"))
	newFeed(t).expect(a.source(), "<a/>", "<a/>", "<same-id/>", "<a/>")
}

func testSecondInvoiceAsPDF(t *testing.T, a *account) {
	text := letter("1", "<a/>", "%PDF-1.4 copy", "%PDF-1.4 other")
	a.put("INBOX", strings.NewReplacer("1.xml", "INV-1.xml", "2.xml", "INV-1.pdf", "3.xml", "INV-2.pdf").Replace(text))
	f := newFeed(t)
	f.expect(a.source(), "<a/>", "%PDF-1.4 other")
	assert.NoError(t, f.got[0].Hold)
	assert.ErrorIs(t, f.got[1].Hold, unpack.ErrMaybeDocument)
}

func testWholeMail(t *testing.T, a *account) {
	cutOff := strings.TrimSuffix(letter("3", "<a/>"), "--b--\r\n")
	mails := []string{letter("1", "<a/>"), letter("2"), cutOff}
	for _, text := range append(mails, "Received: again\r\n"+mails[0]) {
		a.put("INBOX", text)
	}
	f := newFeed(t)
	f.expect(a.source(), "<a/>", mails[1], cutOff)
	assert.ErrorIs(t, f.got[1].Hold, unpack.ErrNoDocument)
	assert.ErrorIs(t, f.got[2].Hold, unpack.ErrDamaged)

	source := a.source()
	source.Whole = true
	f = newFeed(t)
	f.expect(source, mails...)
	for _, sub := range f.got {
		assert.Equal(t, "message/rfc822", sub.Message.ContentType)
		assert.NoError(t, sub.Hold)
	}
}

func testNewValidity(t *testing.T, a *account) {
	source := a.source()
	source.Mailbox = "Aufträge"
	f := newFeed(t)
	require.NoError(t, a.client.Create(source.Mailbox, nil).Wait())
	a.put(source.Mailbox, letter("1", "<a/>"))
	a.put(source.Mailbox, letter("2", "<b/>"))
	f.expect(source, "<a/>", "<b/>")

	require.NoError(t, a.client.Delete(source.Mailbox).Wait())
	require.NoError(t, a.client.Create(source.Mailbox, nil).Wait())
	a.put(source.Mailbox, letter("3", "<new-under-an-old-uid/>"))
	a.put(source.Mailbox, letter("1", "<a/>"))
	a.put(source.Mailbox, letter("2", "<b/>"))
	f.expect(source, "<new-under-an-old-uid/>")
}

func testMovedOnlyWhenStored(t *testing.T, a *account) {
	source := a.source()
	source.Archive = "Done"
	a.put("INBOX", letter("1", "<a/>"))
	a.put("INBOX", letter("2"))
	f := newFeed(t)
	f.err = errors.New("the sink is down")
	_, err := f.run(source)
	require.ErrorIs(t, err, f.err)
	require.Equal(t, 2, a.count("INBOX"))

	f.err = nil
	f.expect(source, "<a/>", letter("2"))
	assert.Equal(t, 0, a.count("INBOX"))
	assert.Equal(t, 2, a.count("Done"))
}

func testNoMove(t *testing.T, a *account) {
	f := newFeed(t)
	through := func(m meddler) mail.Source {
		source := a.source()
		source.Archive, source.Server.Addr = "Done", m.before(t, a.addr)
		return source
	}
	a.put("INBOX", letter("1", "<a/>"))
	a.put("INBOX", letter("2", "<b/>"))
	got, err := f.run(through(meddler{capabilities: "IMAP4rev1", command: refusing("COPY")}))
	require.ErrorContains(t, err, `mail 2: it is stored, but could not be moved to "Done"`)
	require.Equal(t, []string{"<a/>", "<b/>"}, got)
	require.Equal(t, 2, a.count("INBOX", imap.FlagDeleted), "what was not copied is not deleted")

	bare := through(meddler{capabilities: "IMAP4rev1", command: refusing(" MOVE ")})
	f.expect(bare)
	require.Equal(t, 0, a.count("INBOX"))

	a.put("INBOX", letter("a person's"), imap.FlagDeleted)
	a.put("INBOX", letter("3", "<c/>"))
	f.expect(through(meddler{capabilities: "IMAP4rev1 UIDPLUS"}), "<c/>")
	require.Equal(t, 1, a.count("INBOX"))
	a.put("INBOX", letter("4", "<d/>"))
	f.expect(bare, "<d/>")
	f.expect(bare)
	assert.Equal(t, 2, a.count("INBOX"), "a person's mail is not expunged with ours")
	assert.Equal(t, 4, a.count("Done"))
}

func testTooLarge(t *testing.T, a *account) {
	large := "<a>" + strings.Repeat("x", 900) + "</a>"
	a.put("INBOX", letter("1", large))
	a.put("INBOX", letter("2", "<b/>"))
	size := regexp.MustCompile(`RFC822.SIZE \d+`)
	lying := a.source()
	lying.Server.Addr = meddler{reply: func(line string, _ net.Conn) string {
		return size.ReplaceAllString(line, "RFC822.SIZE 10")
	}}.before(t, a.addr)
	moving := a.source()
	moving.Archive = "Done"
	for _, source := range []mail.Source{a.source(), lying, moving} {
		f := newFeed(t)
		f.limits.MessageBytes = 1000
		for _, want := range [][]string{{"<b/>"}, nil} {
			got, err := f.run(source)
			require.ErrorIs(t, err, saga.ErrLimit)
			assert.ErrorContains(t, err, `mail 1: "Order 1" from "orders@shop.example" is over the limit of 1000 bytes`)
			assert.Equal(t, want, got)
		}
		f.limits.MessageBytes = 2000
		f.expect(source, large)
		f.expect(source)
	}
}

func testBadFetches(t *testing.T, a *account) {
	a.put("INBOX", letter("1", "<a/>"))
	a.put("INBOX", letter("2", "<b/>"))
	source := a.source()
	through := func(m meddler) mail.Source {
		source.Server.Addr = m.before(t, a.addr)
		return source
	}
	got, err := newFeed(t).run(through(meddler{command: refusing("FETCH 1 ")}))
	assert.ErrorContains(t, err, "mail 1: imap: NO not today")
	assert.Equal(t, []string{"<b/>"}, got)

	got, err = newFeed(t).run(through(meddler{reply: func(line string, source net.Conn) string {
		if strings.Contains(line, "<b/>") {
			_ = source.Close()
		}
		return line
	}}))
	assert.ErrorContains(t, err, "mail 2: the connection was lost in the middle of it")
	assert.Equal(t, []string{"<a/>"}, got, "half a mail is not delivered")

	source.Server.Timeout = 200 * time.Millisecond
	_, err = newFeed(t).run(through(meddler{command: func(line string, _ net.Conn) string {
		if strings.Contains(line, "PEEK") {
			return ""
		}
		return line
	}}))
	assert.ErrorContains(t, err, "the server was silent for 200ms")
}

func testUIDAfterContent(t *testing.T, a *account) {
	a.put("INBOX", letter("1", "<a/>"))
	source := a.source()
	source.Server.Addr = meddler{reply: func(line string, _ net.Conn) string {
		if line == ")\r\n" {
			return " UID 1)\r\n"
		}
		return strings.Replace(line, "(UID 1 BODY[]", "(BODY[]", 1)
	}}.before(t, a.addr)
	newFeed(t).expect(source, "<a/>")
}

func TestValidate(t *testing.T) {
	source := mail.Source{Server: mail.Server{Addr: "host"}, Archive: "inbox", Whole: true, Unpack: unpack.Unpacker{Formats: []unpack.Format{unpack.Zip()}}}
	assert.EqualError(t, source.Validate(), "an IMAP server needs a User\nthe archive is the mailbox itself\nset Whole or Unpack, not both")
}
