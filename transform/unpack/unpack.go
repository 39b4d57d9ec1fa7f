// Package unpack takes documents out of the containers in which people send
// them: mail, zip, gzip and SBDH here, and PDF and CMS in the subpackages.
// Containers are known by their content, and may be nested.
package unpack

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/plugin"
	"github.com/waybill/waybill/saga"
)

// The causes for which a container gives no document. All are permanent.
const (
	// ErrNoDocument means that a container is empty, or has only companions.
	ErrNoDocument saga.Code = "no document"
	// ErrEncrypted means that a container needs a password or a key.
	ErrEncrypted saga.Code = "encrypted container"
	// ErrDamaged means that a container is cut off or breaks its format's rules.
	ErrDamaged saga.Code = "damaged container"
	// ErrUnsupported means that a container is packed in a way that is not read.
	ErrUnsupported saga.Code = "unsupported container"
	// ErrSignature means that a signature does not match, or is not trusted.
	ErrSignature saga.Code = "bad signature"
)

// ErrMaybeDocument is the Err of a file that would be a companion, such as a plain
// PDF, but is probably one more document. It is permanent.
const ErrMaybeDocument saga.Code = "possible document"

// VarName is the variable that has a document's name in its container.
const VarName = "unpack.name"

// varError has the digest of a file that could not be read, a space, and the cause.
// What is left of such a file may look whole, so a retry would otherwise send it.
const varError = "unpack.error"

// An Unpacker opens containers. It is safe for concurrent use.
type Unpacker struct {
	// Formats are the kinds of container to open. Any other is left as it is.
	Formats []Format
	Limits  Limits
	// IsDocument has the last word on which files are documents. The file's Why
	// is empty if it would be one by default. It is not asked about a file with
	// an Err. With it, no file gets [ErrMaybeDocument].
	IsDocument func(File) bool
}

// Limits bound what one message unpacks to. A zero field means its default.
// Each file is also bounded by [saga.Limits].MessageBytes.
type Limits struct {
	// Depth bounds the containers around a file. The default is 8.
	Depth int
	// Files bounds the files at all levels together. The default is 10,000.
	Files int
	// Bytes bounds the size of the files at all levels together. The default is
	// twice MessageBytes.
	Bytes int
}

// Contents are the files in a message, in the order in which it has them.
type Contents struct {
	// Packed is false if the message is no container. It is then the one document.
	Packed bool
	// Documents are for a system to process.
	Documents []File
	// Companions came with them: images, notes, and the PDF around an invoice.
	Companions []File
	// Facts are what the outermost container says of itself.
	Facts map[string]string
}

// A File is one thing in a container. Body and Facts are shared, and must not be
// modified.
type File struct {
	// Name is the sender's, on one line. It is text, and is not safe as a path.
	Name string
	// In has the names of the containers around the file, outermost first.
	In          []string
	ContentType string
	Body        []byte
	// Facts are what those containers say, such as "mail.from". Of two
	// containers of one kind, the outer one counts.
	Facts map[string]string

	// Err is set on a document that could not be read, such as a damaged zip in a
	// mail, or with [ErrMaybeDocument]. Body is then what there is of it. Pass Err
	// as [saga.Submission].Hold, so that the file fails alone.
	Err error
	// Why says what a companion is, such as "an image". It is empty on a document.
	Why string
	// Doubtful marks a companion that its sender may have meant as a document,
	// such as a PDF with no invoice in it.
	Doubtful bool
}

// Message returns the file's body and media type.
func (f File) Message() saga.Message { return saga.Message{ContentType: f.ContentType, Body: f.Body} }

// Vars returns the file's facts and [VarName], in a new map. Those of a file with an
// Err make [Unpacker.Open] refuse its body again.
func (f File) Vars() map[string]string {
	vars := map[string]string{VarName: f.Name}
	maps.Copy(vars, f.Facts)
	if f.Err != nil {
		vars[varError] = digestOf(f.Body) + " " + oneLine(f.Err.Error())
	}
	return vars
}

// Place says where the file was, as in "mail > invoices.zip > 17.xml".
func (f File) Place() string { return strings.Join(append(slices.Clip(f.In), f.Name), " > ") }

// Validate reports the mistakes in u.
func (u Unpacker) Validate() error {
	var errs []error
	if slices.ContainsFunc(u.Formats, func(f Format) bool { return plugin.IsNil(f) }) {
		errs = append(errs, errors.New("a format to unpack is nil"))
	}
	if min(u.Limits.Depth, u.Limits.Files, u.Limits.Bytes) < 0 {
		errs = append(errs, errors.New("a limit for unpacking is negative"))
	}
	return errors.Join(errs...)
}

// Open returns what is in m. s gives the limit on each file and, as [VarName],
// m's own name. It may be nil.
//
// Open fails if the outermost container cannot be read, if a limit is passed at
// any level, or with [ErrNoDocument]. These errors are permanent. The contents
// then still have their facts and, with ErrNoDocument, their companions.
func (u Unpacker) Open(ctx context.Context, s *saga.Scope, m saga.Message) (Contents, error) {
	if err := u.Validate(); err != nil {
		return Contents{}, saga.Permanent(err)
	}
	if s == nil {
		s = &saga.Scope{}
	}
	w := &walk{Unpacker: u, message: s.Limits.OrDefault()}
	w.Limits = Limits{
		Depth: cmp.Or(u.Limits.Depth, 8),
		Files: cmp.Or(u.Limits.Files, 10_000),
		Bytes: cmp.Or(u.Limits.Bytes, 2*w.message.MessageBytes),
	}
	name, _ := s.Var(VarName)
	whole := File{Name: oneLine(name), ContentType: m.ContentType, Body: m.Body}
	c, err := w.open(ctx, whole)
	if c == nil && err == nil && len(u.Formats) > 0 {
		err = cmp.Or(located(File{Name: cmp.Or(whole.Name, "the message")}, unreadable(m.Body)), earlierError(s, m.Body))
	}
	if c == nil && err == nil {
		return Contents{Documents: []File{whole}}, nil
	}
	contents := Contents{Packed: true}
	if c != nil {
		contents.Facts = c.facts
	}
	if err == nil {
		err = w.visitAll(ctx, c, false)
	}
	if err != nil {
		return contents, err
	}
	contents.Documents, contents.Companions = w.sort()
	if len(contents.Documents) == 0 {
		return contents, noDocument(c, contents.Companions)
	}
	return contents, nil
}

func digestOf(body []byte) string { return fmt.Sprintf("%x", sha256.Sum256(body)) }

// earlierError returns the cause for which body could not be taken out of its
// container, or nil. A body that has been corrected has none.
func earlierError(s *saga.Scope, body []byte) error {
	recorded, _ := s.Var(varError)
	digest, cause, found := strings.Cut(recorded, " ")
	if !found || digest != digestOf(body) {
		return nil
	}
	code := ErrDamaged
	for _, other := range []saga.Code{ErrEncrypted, ErrUnsupported, ErrSignature, ErrMaybeDocument} {
		if strings.Contains(cause, ": "+string(other)+": ") {
			code = other
		}
	}
	before, after, _ := strings.Cut(cause, string(code))
	return saga.Permanent(fmt.Errorf("%s%w%s", before, code, after))
}

// noDocument says what the container has instead.
func noDocument(c *Container, companions []File) error {
	const most = 5
	var found []string
	for _, f := range companions[:min(len(companions), most)] {
		found = append(found, fmt.Sprintf("%q is %s", f.Name, f.Why))
	}
	if len(companions) > most {
		found = append(found, fmt.Sprintf("and %d more", len(companions)-most))
	}
	if len(found) == 0 {
		found = append(found, fmt.Sprintf("%q is empty", c.label()))
	}
	return saga.Permanent(fmt.Errorf("%w: %s", ErrNoDocument, strings.Join(found, ", ")))
}
