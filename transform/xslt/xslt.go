// Package xslt runs stylesheets of XSLT 2.0 and 1.0, with EXSLT, and the maps that
// BizTalk generates. It is written in Go.
//
// A stylesheet gets the saga's variables as its global parameters, and reaches
// the rest of its scope through the functions in [Namespace]. It can read the
// file system that it was loaded from and nothing else, and write nothing but its result. Its clock is
// [saga.Scope.Time], so a repeated step gives the same bytes.
//
// # Versions
//
// The version of the main file decides these, so that a stylesheet gets the results
// that it was written for:
//
//   - A computed double has no exponent in 1.0, and about 15 digits in a fraction. In
//     2.0 it may read 1.0E6.
//   - format-number rounds a half away from zero in 1.0, in floating point as libxslt
//     does. In 2.0 it rounds to even.
//   - Two values that xsl:copy-of writes in a row run together in 1.0. In 2.0 they have
//     a space between them.
//   - Indentation and escapes are libxslt's in 1.0, and Saxon's in 2.0. But a start tag
//     stays on one line, and no white space goes into an element that has text.
//   - disable-output-escaping in a variable takes effect in 1.0, when the variable is
//     copied to the result. In 2.0 it has none.
//   - In 1.0, a function that the stylesheet asks about with function-available may be
//     missing. 2.0 has use-when for that.
//
// # Documents
//
// base-uri() gives "fs:/maps/main.xsl" for a file, which doc() takes back. A message
// has no URI. A stylesheet and its files may use entities of their own, but a message
// may not. id() and idref() know xml:id, and the types that a document's own DOCTYPE
// declares. A DTD in another file is not read.
//
// # Recursion
//
// Calls may nest 10,000 deep. Each further step of Limits.Depth allows four more, up to
// a depth of 100,000.
//
// Tail calls do not nest. A loop of them may have 100 times as many calls, and make
// values of 32 times Limits.MessageBytes in all. A tail call is the last thing that a
// template does, also within xsl:if and xsl:choose: an xsl:call-template, or an
// xsl:apply-templates to one node. It passes no tunnel parameter, and the template has
// no "as". An xsl:function makes one when its whole result is a call of itself.
//
// # Stopping
//
// Limits.TransformTime and the context stop a run, also inside one expression. A
// [Function] that ignores its context cannot be stopped. The transform then returns
// after half a second, and the function finishes in the background.
package xslt

import (
	"bytes"
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/waybill/waybill/internal/document"
	"github.com/waybill/waybill/internal/xmltree"
	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/transform/internal/resolve"
	"github.com/waybill/waybill/transform/internal/stylesheet"
)

// ErrTerminated means that a stylesheet stopped itself with xsl:message. The
// error that wraps it is permanent and has the message's text.
const ErrTerminated saga.Code = "stopped by the stylesheet"

// Options adjust a stylesheet. Nil means the zero value.
type Options struct {
	// Functoids switches on BizTalk's built-in string, logical, mathematical,
	// date and cumulative functoids.
	Functoids bool
	// Functions are the host's own, by namespace and name. One that has the name
	// of a built-in function takes its place.
	Functions map[xml.Name]Function
	// Location is the time zone in which date functions see the step's time.
	// The default is UTC, so that every machine gives the same result.
	Location *time.Location
	// Culture is that of the BizTalk server that a map was written for, such as
	// "de-DE" or "en-US". It tells the date functoids whether 03.04.2026 is in
	// April or March. Without it, such a date is an error. So is the number 1,000,
	// unless the culture writes a thousand that way.
	Culture string
	// Locations maps the URLs that a stylesheet imports or reads to names in its
	// file system. A key that ends in a slash maps all that starts with it to a
	// folder. Nothing is ever fetched.
	Locations map[string]string
}

// A Stylesheet is a [transform.Transform]. It is safe for concurrent use, and
// needs no closing.
type Stylesheet struct {
	name      string
	compiled  *stylesheet.Stylesheet
	functions functionTable
	// callsHost says that the host has functions of its own, which may hang.
	callsHost bool
	location  *time.Location
	dateOrder dateOrder
	// groupsByComma says that 1,000 is a thousand in the culture.
	groupsByComma bool
}

// Load compiles the stylesheet that has the given name in fsys, with its imports
// and includes. The error lists every mistake, missing function and unsupported
// feature, each with its file and line.
//
// A file that document(), doc() or unparsed-text() names is read from fsys when
// it is first needed, and then kept.
func Load(fsys fs.FS, name string, opts *Options) (*Stylesheet, error) {
	opts = cmp.Or(opts, &Options{})
	files, filesErr := resolve.New(fsys, opts.Locations)
	functions, functionsErr := opts.functions()
	order, orderErr := orderOf(opts.Culture)
	if err := errors.Join(filesErr, functionsErr, orderErr); err != nil {
		return nil, fmt.Errorf("xslt: %s: %w", name, err)
	}
	table, extensions := opts.extensions(functions, files, name)
	compiled, err := stylesheet.Load(files, name, extensions)
	if err != nil {
		return nil, fmt.Errorf("xslt: loading %s: %w", name, err)
	}
	return &Stylesheet{
		name:          name,
		compiled:      compiled,
		functions:     table,
		callsHost:     len(opts.Functions) > 0,
		location:      cmp.Or(opts.Location, time.UTC),
		dateOrder:     order,
		groupsByComma: groupsByComma(opts.Culture),
	}, nil
}

// Compile is [Load] for a stylesheet that imports nothing.
func Compile(source []byte, opts *Options) (*Stylesheet, error) {
	return Load(oneFile(source), sourceName, opts)
}

const sourceName = "stylesheet"

// oneFile is a file system that holds sourceName, for [fs.ReadFile] alone.
type oneFile []byte

func (f oneFile) Open(name string) (fs.File, error) {
	return nil, fmt.Errorf("cannot read %q: use Load for a stylesheet that has several files", name)
}

func (f oneFile) ReadFile(name string) ([]byte, error) {
	if name != sourceName {
		_, err := f.Open(name)
		return nil, err
	}
	return bytes.Clone(f), nil
}

// Transform applies the stylesheet to m's body. The result's content type
// follows xsl:output.
//
// Errors are permanent, except the end of ctx and those of the host's functions.
// The variables that the stylesheet sets reach the scope only if it succeeds.
func (x *Stylesheet) Transform(ctx context.Context, s *saga.Scope, m saga.Message) (saga.Message, error) {
	if err := x.Validate(); err != nil {
		return saga.Message{}, saga.Permanent(err)
	}
	result, err := x.apply(ctx, cmp.Or(s, &saga.Scope{}), m)
	if err != nil {
		return saga.Message{}, fmt.Errorf("xslt: %s: %w", x.name, err)
	}
	return m.WithBody(result.ContentType, result.Body), nil
}

// Validate lets an engine refuse a Stylesheet that was never loaded.
func (x *Stylesheet) Validate() error {
	if x == nil || x.compiled == nil {
		return errors.New("xslt: the stylesheet was not made by Load or Compile")
	}
	return nil
}

func (x *Stylesheet) apply(ctx context.Context, s *saga.Scope, m saga.Message) (stylesheet.Result, error) {
	parameters, err := x.parameters(s)
	if err != nil {
		return stylesheet.Result{}, err
	}
	turns := s
	if x.callsHost {
		// A host's function may wait for a database, and must not keep a core from others.
		turns = &saga.Scope{Limits: s.Limits}
	}
	ctx, end, err := document.BeginWork(ctx, turns, m)
	if err != nil {
		return stylesheet.Result{}, err
	}
	defer end()
	doc, err := document.ReadXML(s, m)
	if err != nil {
		return stylesheet.Result{}, err
	}

	r := x.newRun(ctx, s)
	input := stylesheet.Input{Parameters: parameters, Now: r.now, Limits: s.Limits, Host: r}
	var result stylesheet.Result
	if x.callsHost {
		result, err = x.applyApart(ctx, doc, input)
	} else {
		result, err = x.compiled.Apply(ctx, doc, input)
	}
	if err != nil {
		return stylesheet.Result{}, classify(ctx, err)
	}
	for name, value := range r.vars {
		s.SetVar(name, value)
	}
	return result, nil
}

func (x *Stylesheet) parameters(s *saga.Scope) (map[string]string, error) {
	var values map[string]string
	for _, name := range x.compiled.Parameters() {
		value, ok := s.Var(name)
		if !ok {
			continue
		}
		if !xmltree.IsText(value) {
			return nil, saga.Permanent(fmt.Errorf("the variable %q has a character that XML cannot hold", name))
		}
		if values == nil {
			values = map[string]string{}
		}
		values[name] = value
	}
	return values, nil
}

// grace is how long a run waits for a function that ignores its context.
const grace = 500 * time.Millisecond

// applyApart runs on another goroutine, which is left behind if it is stuck.
func (x *Stylesheet) applyApart(ctx context.Context, doc *xmltree.Node, input stylesheet.Input) (stylesheet.Result, error) {
	type outcome struct {
		result stylesheet.Result
		err    error
	}
	done := make(chan outcome, 1)
	go func() {
		o := outcome{err: errors.New("a function ended its goroutine")}
		defer func() {
			if p := recover(); p != nil {
				o.err = fmt.Errorf("%w: %v", saga.ErrPanic, p)
			}
			done <- o
		}()
		o.result, o.err = x.compiled.Apply(ctx, doc, input)
	}()
	select {
	case o := <-done:
		return o.result, o.err
	case <-ctx.Done():
	}
	select {
	case o := <-done:
		return o.result, o.err
	case <-time.After(grace):
		return stylesheet.Result{}, ctx.Err()
	}
}

// classify marks the errors that another attempt would have too.
func classify(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if stop, ok := errors.AsType[*stylesheet.TerminateError](err); ok {
		return saga.Permanent(fmt.Errorf("%w: %s", ErrTerminated, cmp.Or(stop.Text, "no reason given")))
	}
	if _, ok := errors.AsType[*stylesheet.HostError](err); ok {
		return err
	}
	return saga.Permanent(err)
}
