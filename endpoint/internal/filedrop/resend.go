package filedrop

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/waybill/waybill/saga"
)

// VarResend is "true" in a saga that delivers a second copy on purpose.
const VarResend = "endpoint.resend"

// deliverAgain writes a second copy under the file's name or, if that is taken,
// under another. A reader that leaves its files in place would not notice the first
// copy again, and one that has not collected it may never do so.
func (f File) deliverAgain(ctx context.Context, s *saga.Scope) (name string, err error) {
	// The record keeps a later attempt from using both names.
	taken := "taken " + f.Name
	if !marked(ctx, s, taken) {
		err := f.deliverOnce(ctx, s)
		if !errors.Is(err, ErrExists) {
			return f.Name, err
		}
		if _, err := mark(ctx, s, taken); err != nil {
			return f.Name, saga.NotApplied(err)
		}
	}
	f.Name = nameOfCopy(f.Name, s.IdempotencyKey)
	f.hasOwnName = true
	f.acceptsSame = true
	return f.Name, f.deliverOnce(ctx, s)
}

// nameOfCopy keeps a name's start and its endings, by which readers pick files.
func nameOfCopy(name, key string) string {
	dir, base := path.Split(name)
	stem, _, _ := strings.Cut(base, ".")
	return fmt.Sprintf("%s%s-again-%.4x%s", dir, stem, sha256.Sum256([]byte(key)), base[len(stem):])
}
