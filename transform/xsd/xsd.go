// Package xsd validates messages against W3C XML Schema 1.0.
//
// A schema is loaded once from an [fs.FS], with all that it includes and imports.
// Nothing is ever fetched.
//
// # Finding files
//
// A relative schemaLocation may have "..", percent-escapes and backslashes, as BizTalk
// writes them. Of several keys in [Options].Locations that fit, the longest counts. An
// import without a usable location takes the file that Locations gives for its
// namespace, or else what another import has loaded. The namespaces of xml:lang and
// xsi:type need no file. If one namespace is imported from two files, both are read,
// and the first definition of a name counts.
//
// # Roots
//
// A document's root must be in the namespace of the file that is loaded, or of one in
// [Options].Others. The standard would also take any imported element, such as a lone
// note for an invoice. If a file and its includes declare no element, it is a wrapper,
// and stands for the files that it imports.
//
// # Restrictions
//
// A restriction of complex content is refused if it allows children that its base does
// not. The search for those is bounded, so it can miss a difference between large
// counts. The standard's own test compares shapes, and is stricter. Either way, a
// document is checked against the restriction as written.
//
// # Limits
//
// A schema may have 10,000 files, a million particles with all groups written out,
// chains of 1,000 definitions, and 1,000 members in a union or namespaces in a
// wildcard.
//
// minOccurs and maxOccurs may have any size. But if large ones are nested so that
// children can be counted in over 1,000 ways, the result is a [saga.LimitError].
//
// A schema may use entities of its own. In a message, a reference to one is
// [saga.ErrMalformed], and no xs:ENTITY value is valid.
package xsd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"

	"github.com/waybill/waybill/internal/document"
	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/transform/internal/resolve"
	"github.com/waybill/waybill/transform/internal/schema"
	"github.com/waybill/waybill/transform/internal/validator"
)

// A Schema is a [transform.Transform] that passes valid messages on unchanged.
// It is safe for concurrent use, and needs no closing.
type Schema struct{ validator *validator.Validator }

// Options are the settings of [LoadWith]. The zero value reads only what a schema
// names by a relative location.
type Options struct {
	// Locations maps what schemas name to files in the file system. A key is a
	// schemaLocation, such as a URL, or the namespace of an import that has no
	// usable location. A key that ends in a slash also stands for every location
	// that starts with it, and its value is then a folder.
	Locations map[string]string
	// Others names more schema documents in the file system, which the first need
	// not import: those of what its wildcards hold, say, or of other roots. Their
	// elements may be roots too.
	Others []string
}

// Load compiles the schema that has the given name in fsys. What it includes and
// imports is read from fsys and nowhere else; a location that is a URL, or that
// leads out of fsys, is an error. The error lists each mistake with its file and
// line. fsys is not used after Load returns.
func Load(fsys fs.FS, name string) (*Schema, error) { return LoadWith(fsys, name, nil) }

// LoadWith is [Load] with options, which may be nil.
func LoadWith(fsys fs.FS, name string, opts *Options) (*Schema, error) {
	v, err := load(fsys, name, cmp.Or(opts, &Options{}))
	if err != nil {
		return nil, fmt.Errorf("xsd: loading %s: %w", name, err)
	}
	return &Schema{v}, nil
}

func load(fsys fs.FS, name string, opts *Options) (*validator.Validator, error) {
	files, err := resolve.New(fsys, opts.Locations)
	if err != nil {
		return nil, err
	}
	model, err := schema.Load(files, append([]string{name}, opts.Others...)...)
	if err != nil {
		return nil, err
	}
	return validator.Compile(model)
}

// Transform returns m if its body is valid, and a [saga.FindingsError] if it is
// not. Each finding has the ID "XSD", the flag "fatal" and a location such as
// "line 12". A document's own xsi:schemaLocation is ignored.
func (x *Schema) Transform(ctx context.Context, s *saga.Scope, m saga.Message) (saga.Message, error) {
	if err := x.Validate(); err != nil {
		return saga.Message{}, saga.Permanent(err)
	}
	problems, err := x.check(ctx, s, m)
	if err != nil {
		return saga.Message{}, fmt.Errorf("xsd: %w", err)
	}
	if len(problems) == 0 {
		return m, nil
	}
	findings := make([]saga.Finding, len(problems))
	for i, p := range problems {
		findings[i] = saga.Finding{ID: "XSD", Flag: "fatal", Text: p.Text, Location: "line " + strconv.Itoa(p.Line)}
	}
	return saga.Message{}, &saga.FindingsError{Findings: findings}
}

func (x *Schema) check(ctx context.Context, s *saga.Scope, m saga.Message) ([]validator.Problem, error) {
	ctx, end, err := document.BeginWork(ctx, s, m)
	if err != nil {
		return nil, err
	}
	defer end()
	doc, err := document.ReadXML(s, m)
	if err != nil {
		return nil, err
	}
	return x.validator.Validate(ctx, doc)
}

// Validate lets an engine refuse a Schema that was never loaded. To validate
// a document, call [Schema.Transform].
func (x *Schema) Validate() error {
	if x == nil || x.validator == nil {
		return errors.New("xsd: the schema was not made by Load")
	}
	return nil
}
