package endpoint

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"go.opentelemetry.io/otel/propagation"

	"github.com/waybill/waybill/internal/template"
	"github.com/waybill/waybill/saga"
)

const maxRedirects = 10

// An exchange is one [Client.Do], with its redirects and its renewal.
type exchange struct {
	client     *Client
	scope      *saga.Scope // nil outside a step
	request    Request
	target     *url.URL
	credential Credential
	secrets    secrets
}

func (x *exchange) run(ctx context.Context) (saga.Message, error) {
	if limit := x.request.Limits.OrDefault().MessageBytes; len(x.request.Body) > limit {
		return saga.Message{}, refuse(fmt.Errorf("the request is %w", tooLarge(limit)))
	}
	x.secrets.addQuery(x.client.base.RawQuery)
	x.secrets.addHeader(x.client.opts.Header)
	x.secrets.addHeader(x.request.Header)
	if err := x.intend(ctx, false); err != nil {
		return saga.Message{}, err
	}
	if _, err := x.authorize(ctx); err != nil {
		return saga.Message{}, err
	}
	if !x.isUnrepeatable() {
		return x.roundTrips(ctx)
	}
	// This comes last, since a crash from here on leaves the call in doubt.
	if err := x.intend(ctx, true); err != nil {
		return saga.Message{}, err
	}
	reply, err := x.roundTrips(ctx)
	if failure, replied := errors.AsType[*saga.ReplyError](err); !saga.IsInDoubt(err) || replied && isOwnFailure(failure.Reply) {
		err = saga.Repeatable(err)
	}
	return reply, err
}

func (x *exchange) intend(ctx context.Context, unrepeatable bool) error {
	if x.scope == nil {
		return nil
	}
	return x.scope.Intend(ctx, saga.Intent{Target: origin(x.client.base), Unrepeatable: unrepeatable})
}

// isUnrepeatable reports whether a step's request would count twice if it came twice.
func (x *exchange) isUnrepeatable() bool {
	r := x.request
	switch r.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodPut, http.MethodDelete:
		return false // as RFC 9110 defines them
	}
	keyCounts := x.client.opts.HonoursKeys && r.IdempotencyKey != ""
	return x.scope != nil && !r.Repeatable && !keyCounts
}

// hasExpired reports whether a reply refuses the credential.
func (x *exchange) hasExpired(reply saga.Message) bool {
	renews := x.client.opts.Renews
	return reply.Status == http.StatusUnauthorized || renews != nil && renews(reply)
}

// roundTrips sends the request, and again for a redirect or a new credential.
func (x *exchange) roundTrips(ctx context.Context) (saga.Message, error) {
	renewed := false
	for redirects := 0; ; {
		reply, err := x.send(ctx)
		if err != nil {
			return saga.Message{}, err
		}
		if !renewed && x.hasExpired(reply) {
			renewed = true
			changed, err := x.authorize(ctx)
			if err != nil {
				return saga.Message{}, &saga.ReplyError{Reply: x.storable(reply), Err: err}
			}
			if changed {
				continue
			}
		}
		if location := reply.Header["Location"]; location != "" && isRedirect(reply.Status) {
			redirects++
			if err := x.redirect(reply.Status, location, redirects); err != nil {
				err = fmt.Errorf("%s: %w", statusLine(reply.Status), err)
				return saga.Message{}, failed(x.storable(reply), saga.Permanent(err))
			}
			continue
		}
		reply = x.storable(reply)
		return reply, x.client.Check(reply)
	}
}

// authorize gets a credential in place of the current one, if there is one,
// and reports whether it differs.
func (x *exchange) authorize(ctx context.Context) (changed bool, err error) {
	auth := x.client.opts.Auth
	if auth == nil {
		return false, nil
	}
	next, err := auth.Credential(ctx, AuthRequest{Refused: x.credential.Value, HTTPClient: x.client.http})
	if err == nil {
		err = saga.Permanent(next.check())
	}
	if err != nil {
		err = fmt.Errorf("get a credential: %w", err)
		if isDialError(err) && ctx.Err() == nil {
			// Without its login server, the service is as good as unreachable.
			return false, saga.Unreachable(origin(x.client.base), err)
		}
		return false, saga.NotApplied(err)
	}
	changed = next.Value != x.credential.Value
	x.credential = next
	x.secrets.add(next.Value)
	x.secrets.add(next.Secrets...)
	return changed, nil
}

func isRedirect(status int) bool {
	return status == http.StatusMovedPermanently || status == http.StatusFound ||
		status == http.StatusSeeOther || keepsMethod(status)
}

func keepsMethod(status int) bool {
	return status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect
}

func onlyReads(method string) bool { return method == http.MethodGet || method == http.MethodHead }

// redirect moves the target to location, or says why not.
func (x *exchange) redirect(status int, location string, count int) error {
	if !onlyReads(x.request.Method) && !keepsMethod(status) {
		return fmt.Errorf("the redirect would turn %s into GET", x.request.Method)
	}
	if count > maxRedirects {
		return fmt.Errorf("more than %d redirects", maxRedirects)
	}
	ref, err := parseURL(location)
	if err != nil {
		return err
	}
	x.target = x.target.ResolveReference(ref)
	return x.client.checkHost(x.target)
}

// send makes one round trip. A reply of any status is not an error.
func (x *exchange) send(ctx context.Context) (saga.Message, error) {
	if err := ctx.Err(); err != nil {
		return saga.Message{}, saga.NotApplied(err)
	}
	var asked, connected atomic.Bool
	req, err := x.build(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { asked.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}))
	if err != nil {
		return saga.Message{}, refuse(withoutURL(err))
	}
	resp, err := x.client.http.Do(req)
	if err != nil {
		err = withoutURL(err)
		timedOut := asked.Load() && errors.Is(err, context.DeadlineExceeded)
		switch {
		// net/http saw the close before it had a request for the connection. It does
		// not export this error.
		case err.Error() == "http: server closed idle connection":
			return saga.Message{}, saga.NotApplied(err)
		// A host's RoundTripper may not report to the trace, so silence alone does
		// not prove that nothing was sent.
		case connected.Load() || !asked.Load() && !isDialError(err):
			return saga.Message{}, saga.InDoubt(err)
		case errors.Is(ctx.Err(), context.Canceled) || !isDialError(err) && !timedOut:
			return saga.Message{}, saga.NotApplied(err)
		}
		return saga.Message{}, saga.Unreachable(origin(x.client.base), err)
	}
	defer resp.Body.Close()
	return x.read(resp)
}

// isDialError reports whether err is a failure to connect, to a server or a proxy.
func isDialError(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && (op.Op == "dial" || op.Op == "proxyconnect")
}

func (x *exchange) build(ctx context.Context) (*http.Request, error) {
	r, target := x.request, *x.target
	if name := x.credential.Query; name != "" {
		name = template.PercentEncode(name) + "="
		params := slices.DeleteFunc(strings.Split(target.RawQuery, "&"), func(p string) bool {
			return p == "" || strings.HasPrefix(p, name)
		})
		target.RawQuery = strings.Join(append(params, name+template.PercentEncode(x.credential.Value)), "&")
	}
	req, err := http.NewRequestWithContext(ctx, r.Method, target.String(), bytes.NewReader(r.Body))
	if err != nil {
		return nil, err
	}
	own := saga.Header{"Content-Type": r.ContentType, "Idempotency-Key": r.IdempotencyKey}
	if err := checkHeader(own); err != nil {
		return nil, err
	}
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(req.Header))
	for _, header := range []saga.Header{x.client.opts.Header, own, r.Header} {
		for name, value := range header {
			if value != "" {
				req.Header.Set(name, value)
			}
		}
	}
	if x.credential.Header != "" {
		req.Header.Set(x.credential.Header, x.credential.Value)
	}
	if !onlyReads(r.Method) {
		preventReplay(req)
	} else if x.scope != nil && x.scope.AtMostOnce {
		// net/http replays any GET but one whose body it cannot rewind. It finds this
		// one empty, and sends none.
		req.Body = io.NopCloser(strings.NewReader(""))
		req.GetBody = nil
	}
	return req, nil
}

// preventReplay stops net/http from sending req again when a kept-alive
// connection dies before the reply. It does so if the request has an
// idempotency key under the canonical name and a body that is empty or can be
// rewound. The target may have acted on the first copy, and may ignore the key.
func preventReplay(req *http.Request) {
	req.GetBody = nil
	if req.ContentLength > 0 {
		return
	}
	for _, name := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
		if values, ok := req.Header[name]; ok {
			delete(req.Header, name)
			req.Header[strings.ToLower(name)] = values
		}
	}
}

func (x *exchange) read(resp *http.Response) (saga.Message, error) {
	reply := saga.Message{
		Status:      resp.StatusCode,
		ContentType: resp.Header.Get("Content-Type"),
		Header:      make(saga.Header, len(resp.Header)),
	}
	for name, values := range resp.Header {
		reply.Header[name] = strings.Join(values, ", ")
	}
	limit := x.request.Limits.OrDefault().MessageBytes
	var body []byte
	var err error
	over := resp.ContentLength > int64(limit) && x.request.Method != http.MethodHead
	if !over {
		body, err = io.ReadAll(http.MaxBytesReader(nil, resp.Body, int64(limit)))
		_, over = errors.AsType[*http.MaxBytesError](err)
	}
	switch {
	case over:
		err = fmt.Errorf("%s: the reply is %w", statusLine(reply.Status), tooLarge(limit))
	case err != nil && succeeded(reply.Status):
		err = fmt.Errorf("%s: read the reply: %w", statusLine(reply.Status), err)
	default:
		// A refusal that was cut short is still a refusal.
		reply.Body = body
		return reply, nil
	}
	return saga.Message{}, saga.InDoubt(&saga.ReplyError{Reply: x.storable(reply), Err: err})
}

// storable returns reply without secrets.
func (x *exchange) storable(reply saga.Message) saga.Message {
	return scrubLinks(x.secrets.scrubReply(reply, x.credential.Header), x.credential)
}

func tooLarge(limit int) error {
	return &saga.LimitError{Limit: "Limits.MessageBytes", Max: strconv.Itoa(limit) + " bytes"}
}
