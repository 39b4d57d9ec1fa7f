package route_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/waybill/waybill/endpoint"
	"github.com/waybill/waybill/route"
	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/transform"
)

// An erp books every request, whatever its idempotency key, and only then answers.
type erp struct {
	*httptest.Server
	mu     sync.Mutex
	booked []string // paths
}

// newERP returns an ERP that gives these answers, and then 200.
func newERP(t *testing.T, answers ...http.HandlerFunc) *erp {
	e := &erp{}
	e.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm()
		_, _ = r.Body.Read(make([]byte, 1024)) // so that the server notices a client that hangs up
		e.mu.Lock()
		n := len(e.booked)
		e.booked = append(e.booked, r.URL.Path)
		e.mu.Unlock()
		if n < len(answers) {
			answers[n](w, r)
		}
	}))
	t.Cleanup(e.Close)
	return e
}

func (e *erp) bookings() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return append([]string(nil), e.booked...)
}

func (e *erp) client() *endpoint.Client { return endpoint.NewClient(e.URL, nil) }

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

func hangUp(http.ResponseWriter, *http.Request)       { panic(http.ErrAbortHandler) }
func hang(_ http.ResponseWriter, r *http.Request)     { <-r.Context().Done() }
func cutShort(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "100") }

func TestAWriteWithoutAnAnswerIsNotSentAgain(t *testing.T) {
	for name, answer := range map[string]http.HandlerFunc{
		"cut connection": hangUp, "timeout": hang, "cut reply": cutShort, "502": status(502), "504": status(504),
		"TimeoutHandler's 503": http.TimeoutHandler(http.HandlerFunc(hang), time.Millisecond, "").ServeHTTP,
		"Envoy's 503": func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "upstream connect error or disconnect/reset before headers. reset reason: connection termination", http.StatusServiceUnavailable)
		},
	} {
		for _, method := range []string{http.MethodPost, http.MethodPatch} {
			t.Run(name+" "+method, func(t *testing.T) {
				onEachStore(t, func(t *testing.T, store saga.Store) {
					target := newERP(t, answer)
					post := endpoint.Endpoint{Name: "post", Transport: endpoint.HTTP{Client: target.client(), Method: method}}
					if name == "timeout" {
						post.Timeout = time.Second
					}
					e := start(t, store, chain(post))
					id := e.send("x")
					s := e.ends(id, saga.Failed)
					require.ErrorIs(t, s.Failure, saga.ErrInDoubt)
					require.True(t, stepOf(t, s, "post").InDoubt)

					require.NoError(t, e.Retry(t.Context(), id, operator))
					require.ErrorIs(t, e.ends(id, saga.Failed).Failure, saga.ErrInDoubt)
					require.Len(t, target.bookings(), 1)

					require.NoError(t, e.Repeat(t.Context(), id, operator))
					e.ends(id, saga.Completed)
					require.Len(t, target.bookings(), 2)
				})
			})
		}
	}
}

func TestWhatIsStillSentAgain(t *testing.T) {
	honouring := func(e *erp) *endpoint.Client {
		return endpoint.NewClient(e.URL, &endpoint.ClientOptions{HonoursKeys: true})
	}
	for name, c := range map[string]struct {
		answer    http.HandlerFunc
		transport func(*erp) endpoint.Transport
	}{
		"the target's own 500": {status(500), func(e *erp) endpoint.Transport { return e.client().Post("/") }},
		"the target's own 503": {status(503), func(e *erp) endpoint.Transport { return e.client().Post("/") }},
		"GET":                  {status(502), func(e *erp) endpoint.Transport { return e.client().Get("/") }},
		"PUT":                  {hangUp, func(e *erp) endpoint.Transport { return e.client().Put("/") }},
		"DELETE":               {status(504), func(e *erp) endpoint.Transport { return e.client().Delete("/") }},
		"keys are honoured":    {hangUp, func(e *erp) endpoint.Transport { return honouring(e).Post("/") }},
		"a query":              {hangUp, func(e *erp) endpoint.Transport { return endpoint.HTTP{Client: e.client(), Repeatable: true} }},
		"the host's own": {hangUp, func(e *erp) endpoint.Transport {
			return endpoint.TransportFunc(func(ctx context.Context, _ scope, m message) (message, error) {
				return e.client().Do(ctx, endpoint.Request{Method: http.MethodPost, Body: m.Body})
			})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			onEachStore(t, func(t *testing.T, store saga.Store) {
				target := newERP(t, c.answer, c.answer, c.answer)
				e := start(t, store, chain(endpoint.Endpoint{Name: "post", Transport: c.transport(target)}))
				e.ends(e.send("x"), saga.Completed)
				require.Len(t, target.bookings(), 4)
			})
		})
	}
}

func TestALookupDecidesAboutAWriteWithoutAnAnswer(t *testing.T) {
	for found, bookings := range map[bool]int{true: 1, false: 2} {
		onEachStore(t, func(t *testing.T, store saga.Store) {
			target := newERP(t, status(504))
			asked := 0
			lookup := endpoint.LookupFunc(func(context.Context, scope, message) (message, bool, error) {
				asked++
				if asked == 1 {
					return message{}, false, errFlaky // which must not let the call out
				}
				return text("found"), found, nil
			})
			e := start(t, store, chain(endpoint.Endpoint{Name: "post", Transport: target.client().Post("/"), Lookup: lookup}))
			e.ends(e.send("x"), saga.Completed)
			require.Len(t, target.bookings(), bookings)
			require.Equal(t, 2, asked)
		})
	}
}

func TestAWriteThatACrashOrAShutdownCutsOffIsNotSentAgain(t *testing.T) {
	for _, how := range []string{"crash", "shutdown"} {
		t.Run(how, func(t *testing.T) {
			onEachStore(t, func(t *testing.T, store saga.Store) {
				target := newERP(t, hang)
				r := chain(endpoint.Endpoint{Name: "post", Transport: target.client().Post("/")})
				first, kill := mortal(t, store, r)
				id := first.send("x")
				eventually(t, func() bool { return len(target.bookings()) == 1 })
				if how == "crash" {
					kill()
				} else {
					first.stop()
				}
				require.ErrorIs(t, start(t, store, r).ends(id, saga.Failed).Failure, saga.ErrInDoubt)
				require.Len(t, target.bookings(), 1)
			})
		})
	}
}

func TestACompositeStopsOnlyAtAWriteWithoutAnAnswer(t *testing.T) {
	onEachStore(t, func(t *testing.T, store saga.Store) {
		ok := status(200)
		target := newERP(t, status(500), ok, hangUp, ok, status(202), status(502))
		client := target.client()
		refuses202 := transform.Func(func(_ context.Context, _ scope, m message) (message, error) {
			if m.Status == http.StatusAccepted {
				return m, errors.New("not booked")
			}
			return m, nil
		})
		e := start(t, store, chain(endpoint.Endpoint{Name: "upload", Transport: endpoint.Composite(
			endpoint.Call{Name: "create", Transport: client.Post("/create")},
			endpoint.Call{Name: "fill", Transport: client.Put("/fill")},
			endpoint.Call{Name: "link", Transport: client.Post("/link"), Judge: refuses202},
		)}))
		require.ErrorIs(t, e.ends(e.send("x"), saga.Failed).Failure, saga.ErrInDoubt)
		require.Equal(t, []string{"/create", "/create", "/fill", "/fill", "/link", "/link"}, target.bookings())
	})
}

func TestAWrapperThatFailsAfterItsWriteDoesNotSendItAgain(t *testing.T) {
	onEachStore(t, func(t *testing.T, store saga.Store) {
		target := newERP(t)
		wrapper := endpoint.TransportFunc(func(ctx context.Context, s scope, m message) (message, error) {
			_, err := target.client().Post("/").Call(ctx, s, m)
			return m, errors.Join(err, errFlaky)
		})
		e := start(t, store, chain(endpoint.Endpoint{Name: "post", Transport: wrapper}))
		require.ErrorIs(t, e.ends(e.send("x"), saga.Failed).Failure, saga.ErrInDoubt)
		require.Len(t, target.bookings(), 1)
	})
}

func TestAtMostOnceTrustsOnlyA503WithRetryAfter(t *testing.T) {
	onEachStore(t, func(t *testing.T, store saga.Store) {
		busy := func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		timedOut := http.TimeoutHandler(http.HandlerFunc(hang), time.Millisecond, "").ServeHTTP
		target := newERP(t, busy, timedOut)
		e := start(t, store, chain(endpoint.Endpoint{Name: "post", Transport: target.client().Post("/"), AtMostOnce: true}))
		require.ErrorIs(t, e.ends(e.send("x"), saga.Failed).Failure, saga.ErrInDoubt)
		require.Len(t, target.bookings(), 2)
	})
}

func TestAHostNamesWhatRenewsASession(t *testing.T) {
	onEachStore(t, func(t *testing.T, store saga.Store) {
		var valid string
		target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("X-CSRF-Token") != valid {
				w.Header().Set("X-CSRF-Token", "Required")
				w.WriteHeader(http.StatusForbidden)
			}
		}))
		defer target.Close()
		client := endpoint.NewClient(target.URL, &endpoint.ClientOptions{
			Auth: endpoint.Session(endpoint.AuthFunc(func(context.Context, endpoint.AuthRequest) (endpoint.Credential, error) {
				return endpoint.Credential{Header: "X-CSRF-Token", Value: valid}, nil
			})),
			Renews: func(reply message) bool { return reply.Status == 403 && reply.Header.Get("X-CSRF-Token") == "Required" },
		})
		e := build(t, store, &route.Options{Retry: endpoint.Retry{Attempts: 1}}, chain(endpoint.Endpoint{Name: "post", Transport: client.Post("/")})).run()
		for _, valid = range []string{"first session", "second session"} {
			e.ends(e.send("x"), saga.Completed)
		}
	})
}

func TestALookupSettlesOnlyTheCallOfACompositeThatItSpeaksFor(t *testing.T) {
	says := func(found bool) endpoint.Lookup {
		return endpoint.LookupFunc(func(context.Context, scope, message) (message, bool, error) {
			return message{Body: []byte(`{"id":"7"}`)}, found, nil
		})
	}
	ok := status(200)
	for name, c := range map[string]struct {
		replies         []http.HandlerFunc
		ofFirst, ofStep endpoint.Lookup
		state           saga.State
		want            []string
	}{
		"the step's does not repeat the first": {[]http.HandlerFunc{status(504)}, nil, says(false), saga.Failed, []string{"/create"}},
		"the step's does not skip the last":    {[]http.HandlerFunc{status(504)}, nil, says(true), saga.Failed, []string{"/create"}},
		"the first is found":                   {[]http.HandlerFunc{status(504)}, says(true), nil, saga.Completed, []string{"/create", "/link"}},
		"the first is not found":               {[]http.HandlerFunc{status(504)}, says(false), says(true), saga.Completed, []string{"/create", "/create", "/link"}},
		"the last is found":                    {[]http.HandlerFunc{ok, status(504)}, nil, says(true), saga.Completed, []string{"/create", "/link"}},
		"the last is not found":                {[]http.HandlerFunc{ok, status(504)}, nil, says(false), saga.Completed, []string{"/create", "/link", "/link"}},
		"the last has none":                    {[]http.HandlerFunc{ok, status(504)}, says(false), nil, saga.Failed, []string{"/create", "/link"}},
	} {
		t.Run(name, func(t *testing.T) {
			onEachStore(t, func(t *testing.T, store saga.Store) {
				target := newERP(t, c.replies...)
				e := start(t, store, chain(endpoint.Endpoint{Name: "upload", Lookup: c.ofStep, Transport: endpoint.Composite(
					endpoint.Call{Name: "create", Transport: target.client().Post("/create"), Lookup: c.ofFirst},
					endpoint.Call{Name: "link", Transport: target.client().Post("/link")},
				)}))
				ended := e.ends(e.send("x"), c.state)
				require.Equal(t, c.want, target.bookings())
				if c.state == saga.Failed {
					require.ErrorIs(t, ended.Failure, saga.ErrInDoubt)
				}
			})
		})
	}
}
