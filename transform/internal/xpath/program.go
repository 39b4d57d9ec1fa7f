package xpath

import (
	"cmp"
	"encoding/xml"

	"github.com/waybill/waybill/internal/xmltree"
)

// FunctionNamespace is the namespace of the standard functions.
const FunctionNamespace = "http://www.w3.org/2005/xpath-functions"

// A Program is a set of expressions that are evaluated together. Set its fields
// and compile all of them, from one goroutine, before the first run; then it may
// be shared.
type Program struct {
	// Load returns the document for doc(). If it is nil, doc() is refused. Runs
	// may call it at the same time.
	Load func(uri string) (*Node, error)
	// Functions, if set, is asked first about each call that is compiled. It
	// returns nil to leave the call to the standard functions.
	Functions func(Call) (*Function, error)
	// KeysComeFirst says that [Program.DefineKey] has been told the name of every
	// key before anything is compiled, so that a wrong name is found at once.
	KeysComeFirst bool
	// StandardNumbers makes compatibility mode write doubles as XPath 2.0 does,
	// and not as [CompatibleText], and keep to that version's grammar.
	StandardNumbers bool

	dialect Dialect
	terms   map[string]*term
	names   map[xmltree.GroupKey]int
	numbers map[any]int // of the pointers that tell terms apart
	keys    map[xml.Name][]Key
	slots   int
	scratch []byte
}

// NewProgram returns an empty program.
func NewProgram() *Program {
	return &Program{
		terms: map[string]*term{}, names: map[xmltree.GroupKey]int{}, numbers: map[any]int{},
		keys: map[xml.Name][]Key{},
	}
}

// Seal lets go of what only compiling needs, which the garbage collector would
// otherwise trace for as long as the program lives. Nothing may be compiled after.
func (p *Program) Seal() {
	p.terms, p.numbers = nil, nil
	p.scratch, p.Functions = nil, nil
}

// numberIn returns the number of key, which it is given at its first use.
func numberIn[K comparable](numbers map[K]int, key K) int {
	n, ok := numbers[key]
	if !ok {
		n = len(numbers)
		numbers[key] = n
	}
	return n
}

// newSlot reserves a place in every run's cache.
func (p *Program) newSlot() int {
	p.slots++
	return p.slots - 1
}

// A Call is a call of a function, while it is compiled.
type Call struct {
	Name    xml.Name
	Written string // the name with its prefix
	Args    []*Expr
	Scope   *Scope
}

// A Function is one that the program's owner supplies.
type Function struct {
	// Call computes the result. It must not keep the slice args, but may keep
	// the sequences in it. It must not depend on the focus's position or size.
	Call func(r *Run, f Focus, args []Sequence) Sequence
	// Pure says that the arguments fix the result, so that it may be remembered.
	Pure bool
	// Last, if set, takes the place of Call in a tail call; see [Scope.CompileLast].
	Last func(r *Run, f Focus, args []Sequence) Sequence
}

func (p *Program) hostCall(fn *Function, args []*term) *term {
	return p.intern(term{op: opHostCall, number: numberIn(p.numbers, any(fn)), host: fn, args: args})
}

// lastCode returns t's code with its tail calls made by [Function.Last], or nil if
// it has none.
func lastCode(t *term) *code {
	switch {
	case t.op == opHostCall && t.host.Last != nil:
		return compileHostCall(t, t.host.Last)
	case t.op == opIf:
		then, otherwise := lastCode(t.args[1]), lastCode(t.args[2])
		if then != nil || otherwise != nil {
			return compileIf(t.args[0].code, cmp.Or(then, t.args[1].code), cmp.Or(otherwise, t.args[2].code))
		}
	}
	return nil
}

func compileHostCall(t *term, call func(*Run, Focus, []Sequence) Sequence) *code {
	args := evalsOf(t.args)
	return sequenceCode(func(r *Run, f Focus) Sequence {
		start := len(r.args)
		for i, arg := range args {
			value := arg(r, f) // a pattern within it may leave a failed call's arguments behind
			r.args = append(r.args[:start+i], value)
		}
		result := call(r, f, r.args[start:len(r.args):len(r.args)])
		r.args = r.args[:start]
		return result
	})
}

func evalsOf(terms []*term) []func(*Run, Focus) Sequence {
	evals := make([]func(*Run, Focus) Sequence, len(terms))
	for i, t := range terms {
		evals[i] = t.eval
	}
	return evals
}
