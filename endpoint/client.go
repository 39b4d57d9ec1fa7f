package endpoint

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/plugin"

	"golang.org/x/net/http/httpguts"

	"github.com/waybill/waybill/saga"
)

// ErrOtherHost means that a URL, link or redirect leads away from the scheme,
// host and port of a [Client]. Nothing is sent there.
const ErrOtherHost saga.Code = "another host"

// A Client calls one HTTP service, and no other. It gives routes their
// transports ([Client.Post] and the like) and makes plain requests
// ([Client.Do]). It is safe for concurrent use.
//
// It keeps its credential to itself:
//
//   - A link or redirect to another scheme, host or port fails with [ErrOtherHost].
//   - Reply headers that are named like cookies, tokens, keys or passwords are dropped.
//     Paging tokens are kept.
//   - An echo of the credential becomes REDACTED. In a successful reply that takes a
//     secret of 16 bytes in the body, or 8 in a header, so that a short password cannot
//     damage a document. A key that is sent in the query is blanked in links at any length.
//   - Errors show a URL's path, but not its query.
//
// Go's own replay of a request on a dead connection is turned off for all methods but
// GET and HEAD. In an endpoint with AtMostOnce it is off for those too.
type Client struct {
	base *url.URL
	opts ClientOptions
	http *http.Client
	err  error // the mistakes in the set-up
}

// ClientOptions are the settings of a [Client].
type ClientOptions struct {
	// Auth supplies each request's credential.
	Auth Auth
	// Header is sent with every request, as it is.
	Header saga.Header
	// HTTPClient is the host's own, for a proxy, certificates or middleware.
	// Its CheckRedirect is not used. The default keeps 256 idle connections and
	// uses no proxy.
	HTTPClient *http.Client
	// TLS is for the default HTTPClient: a server's own CA, or a client certificate.
	TLS *tls.Config
	// Timeout bounds a request, from getting its credential to the end of its
	// reply. The default is 15 minutes.
	Timeout time.Duration
	// Retryable says whether a reply that is not 2xx is worth another attempt.
	// The default is [Retryable].
	Retryable func(reply saga.Message) bool
	// HonoursKeys says that the service acts only once on each Idempotency-Key. A
	// POST or PATCH that got no answer is then sent again like any other request.
	// Many services ignore the header, so set this only if its manual says so.
	HonoursKeys bool
	// Renews says whether a reply means that the session has expired, so that Auth
	// is asked for a new credential and the request is sent once more. A 401
	// always does.
	Renews func(reply saga.Message) bool
}

// NewClient returns a client for the service at baseURL. A query in baseURL
// goes with every relative URL. [Client.Validate] reports mistakes, and so does
// every call.
func NewClient(baseURL string, opts *ClientOptions) *Client {
	c := &Client{}
	if opts != nil {
		c.opts = *opts
		c.opts.Header = maps.Clone(opts.Header)
	}
	c.http = withoutRedirects(c.opts.HTTPClient, c.opts.TLS)
	c.base, c.err = parseBase(baseURL)
	c.err = errors.Join(c.err, checkHeader(c.opts.Header), validate(c.opts.Auth))
	if c.opts.TLS != nil && c.opts.HTTPClient != nil {
		c.err = errors.Join(c.err, errors.New("TLS does not apply to the host's own HTTPClient; set one of them"))
	}
	if c.opts.Timeout < 0 {
		c.err = errors.Join(c.err, errors.New("the timeout is negative"))
	}
	return c
}

// Validate reports the mistakes in the client's set-up.
func (c *Client) Validate() error {
	if c == nil || c.http == nil {
		return errors.New("no client: make one with endpoint.NewClient")
	}
	return c.err
}

// String returns the base URL without its query.
func (c *Client) String() string {
	if c == nil || c.base == nil {
		return "no URL"
	}
	return withoutQuery(c.base)
}

// withoutQuery returns the part of u that errors show. A query may hold a secret.
func withoutQuery(u *url.URL) string { return u.Scheme + "://" + u.Host + u.EscapedPath() }

// CloseIdleConnections closes the connections that are kept for reuse.
func (c *Client) CloseIdleConnections() { c.http.CloseIdleConnections() }

// A Request is one plain HTTP request. Nothing in it is a template.
type Request struct {
	// Method is GET by default.
	Method string
	// URL is appended to the client's base URL, unless it is absolute, as a
	// next link may be. Then it must have the base URL's scheme, host and port.
	URL string
	// Header adds to the client's, and wins over it and over ContentType.
	Header      saga.Header
	ContentType string
	Body        []byte
	// IdempotencyKey, if set, is sent as the Idempotency-Key header.
	IdempotencyKey string
	// Repeatable says that a POST or PATCH does no harm if it arrives twice.
	Repeatable bool
	// Limits.MessageBytes bounds the body, and the reply's after decompression.
	Limits saga.Limits
}

// Do sends r and returns the reply, with its status and its headers under their
// canonical names, less those that hold secrets. A reply that is not 2xx is the
// error that [Client.Check] gives for it. Every error is marked with whether it
// is permanent and whether the request may have had its effect.
//
// Do sends a request again only to follow a redirect on the same host that
// keeps the method, and once with a new credential if the session has expired.
func (c *Client) Do(ctx context.Context, r Request) (saga.Message, error) {
	return c.do(ctx, nil, r)
}

// Send is [Client.Do] for the call of a step, which it announces with
// [saga.Scope.Intend]. So the call waits during an outage of the service, and a
// POST or PATCH that gets no answer is not sent again by itself.
func (c *Client) Send(ctx context.Context, s *saga.Scope, r Request) (saga.Message, error) {
	return c.do(ctx, s, r)
}

// do announces nothing if s is nil.
func (c *Client) do(ctx context.Context, s *saga.Scope, r Request) (saga.Message, error) {
	if err := c.Validate(); err != nil {
		return saga.Message{}, refuse(err)
	}
	r.Method = cmp.Or(r.Method, http.MethodGet)
	target, err := c.resolve(r.URL)
	if err = errors.Join(err, checkMethod(r.Method), checkHeader(r.Header)); err != nil {
		return saga.Message{}, refuse(err)
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(c.opts.Timeout, 15*time.Minute))
	defer cancel()
	x := exchange{client: c, scope: s, request: r, target: target}
	reply, err := x.run(ctx)
	if err != nil {
		return saga.Message{}, x.secrets.scrubError(fmt.Errorf("%s %s: %w", r.Method, withoutQuery(target), err))
	}
	return reply, nil
}

// resolve returns the URL that ref names, which is on the client's host.
func (c *Client) resolve(ref string) (*url.URL, error) {
	scheme, _, found := strings.Cut(ref, "://")
	if absolute := found && !strings.ContainsAny(scheme, "/?#('"); !absolute {
		ref, _, _ = strings.Cut(ref, "#")
		path, query, _ := strings.Cut(ref, "?")
		ref = withoutQuery(c.base)
		if path != "" {
			ref = strings.TrimSuffix(ref, "/") + "/" + strings.TrimPrefix(path, "/")
		}
		if query = strings.Trim(c.base.RawQuery+"&"+query, "&"); query != "" {
			ref += "?" + query
		}
	}
	u, err := parseURL(ref)
	if err != nil {
		return nil, err
	}
	return u, c.checkHost(u)
}

func (c *Client) checkHost(u *url.URL) error {
	if origin(u) != origin(c.base) {
		return fmt.Errorf("%s is %w than %s", origin(u), ErrOtherHost, origin(c.base))
	}
	if u.User != nil {
		return errors.New("the URL holds a user name: use ClientOptions.Auth")
	}
	return nil
}

func origin(u *url.URL) string {
	port := "80"
	if u.Scheme == "https" {
		port = "443"
	}
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), port))
}

func parseBase(raw string) (*url.URL, error) {
	u, err := parseURL(raw)
	switch {
	case strings.ContainsAny(raw, "{}"):
		return nil, errors.New("the base URL cannot hold a variable: put it in the transport's URL")
	case err != nil:
		return nil, err
	case u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return nil, errors.New("the base URL must start with http:// or https:// and a host")
	case u.User != nil:
		return nil, errors.New("the base URL holds a user name: use ClientOptions.Auth")
	}
	return u, nil
}

// parseURL parses a URL as people write it, with spaces in a $filter, say. It
// encodes only what cannot be sent, so a next link keeps its meaning. Its errors
// do not quote the URL.
func parseURL(raw string) (*url.URL, error) {
	var encoded strings.Builder
	for _, c := range []byte(raw) {
		if c == ' ' || c > '~' || strings.IndexByte("\"<>\\^`{|}", c) >= 0 {
			fmt.Fprintf(&encoded, "%%%02X", c)
		} else {
			encoded.WriteByte(c)
		}
	}
	u, err := url.Parse(encoded.String())
	if err != nil {
		return nil, fmt.Errorf("bad URL: %w", withoutURL(err))
	}
	return u, nil
}

func withoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}

func checkMethod(method string) error {
	if !httpguts.ValidHeaderFieldName(method) || method != strings.ToUpper(method) {
		return fmt.Errorf("%q is not an HTTP method in capitals", method)
	}
	return nil
}

func checkHeader(h saga.Header) error {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(h)) {
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			errs = append(errs, fmt.Errorf("%q is not a header's name", name))
		case !httpguts.ValidHeaderFieldValue(h[name]):
			errs = append(errs, fmt.Errorf("header %s holds a line break or control character", name))
		case slices.Contains([]string{"Host", "Accept-Encoding", "Content-Length"}, http.CanonicalHeaderKey(name)):
			errs = append(errs, fmt.Errorf("header %s is set by the client", name))
		}
	}
	return errors.Join(errs...)
}

// withoutRedirects returns a copy of hc, or a default client, that hands
// redirects back.
func withoutRedirects(hc *http.Client, config *tls.Config) *http.Client {
	var own http.Client
	if hc != nil {
		own = *hc
	} else {
		own.Transport = &http.Transport{
			DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
			TLSClientConfig:     config.Clone(),
			ForceAttemptHTTP2:   true,
			MaxIdleConnsPerHost: 256,
			// Apache and Node.js close an idle connection after 5 seconds. A write
			// that crossed their close would be in doubt.
			IdleConnTimeout:     4 * time.Second,
			TLSHandshakeTimeout: 10 * time.Second,
		}
	}
	own.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &own
}

// validate checks a plug-in that is optional.
func validate[T comparable](value T) error {
	var unset T
	if value == unset {
		return nil
	}
	return plugin.Check(value)
}

// refuse marks the error of a call that was not made and never can be.
func refuse(err error) error { return saga.NotApplied(saga.Permanent(err)) }
