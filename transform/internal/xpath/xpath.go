// Package xpath evaluates XPath 2.0, without schema awareness, over the library's
// tree. Whatever it does not support is an [Error] that names it.
//
// [Compile] and [Expr.Evaluate] serve single expressions. A [Program] holds
// many that share variables, functions and keys, and a [Run] evaluates them on
// one document without repeating work that they have in common. XSLT adds its own
// functions and variables to a program, and evaluates with [Expr.Eval].
//
// Beside XPath 2.0 it has what published rules use of XPath 3: ||, !, let, path(),
// and the further forms of round() and string-join().
//
// Expressions and trees are immutable, so goroutines may share them.
package xpath

import (
	"context"
	"time"
)

// An Expr is a compiled expression.
type Expr struct {
	shortcut     shortcut
	locals       int // the size of its frame, if it has its own
	code         *code
	compatible   bool
	readsContext bool
	skipsFalse   bool // see Dialect.IsFalse
	isConstant   bool
	constant     Sequence
	source       string
	names        []Name
	program      *Program
}

// Compile compiles an expression. namespaces binds its prefixes, beside xml, xs
// and fn; any other prefix is an error. A name without a prefix is in no
// namespace, unless namespaces binds "". Variables are looked up at evaluation.
func Compile(source string, namespaces map[string]string) (*Expr, error) {
	return Dialect{}.Compile(source, namespaces)
}

// String returns the expression's source.
func (e *Expr) String() string { return e.source }

// ReadsContext reports whether e can look at its context item.
func (e *Expr) ReadsContext() bool { return e.readsContext }

// Inputs are what an evaluation sees beside its context node.
type Inputs struct {
	// Var gives the value of $name. The value is untyped, like text in a
	// document, so it compares as a number with a number. An unset variable is
	// an error.
	Var func(name string) (value string, ok bool)
	// Now is the result of current-dateTime(). Zero means the clock's time.
	Now time.Time
	// Zone gives the implicit time zone, by its offset at Now. Nil means UTC.
	Zone *time.Location
}

// Evaluate evaluates e with node, which may be nil, as the context item. in may
// be nil. The error is an [*Error], or ctx's error if ctx ended first.
func (e *Expr) Evaluate(ctx context.Context, node *Node, in *Inputs) (Sequence, error) {
	return e.program.NewRun(ctx, node, in).Evaluate(e, node)
}

// Constant returns e's value if that is known before any run.
func (e *Expr) Constant() (Sequence, bool) { return e.constant, e.isConstant }

// A Focus is the context item, with its position and the size of its sequence.
// The zero value is no focus.
type Focus struct {
	Item           Item
	Position, Size int
}

// Eval evaluates an expression from [Scope.CompileIn], in the run's frame. The
// focus's item is also current(). An error aborts; see [Catch].
func (e *Expr) Eval(r *Run, f Focus) Sequence {
	outer := r.current
	r.current = f.Item
	value := e.code.eval(r, f)
	r.current = outer
	return value
}

// Test is like [Expr.Eval], but returns the effective boolean value.
func (e *Expr) Test(r *Run, f Focus) bool {
	outer := r.current
	r.current = f.Item
	value := e.code.test(r, f)
	r.current = outer
	return value
}

// Join is like [Expr.Eval], but returns the value as [JoinText] does. In
// compatibility mode it is the [CompatibleText] of the first item alone.
func (e *Expr) Join(r *Run, f Focus, separator string) string {
	if e.code.str != nil {
		outer := r.current
		r.current = f.Item
		text := e.code.str(r, f)
		r.current = outer
		return text
	}
	value := e.Eval(r, f)
	if e.compatible && len(value) > 0 {
		return r.CompatibleText(value[0])
	}
	return JoinText(value, separator)
}
