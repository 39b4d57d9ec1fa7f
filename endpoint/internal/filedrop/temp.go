package filedrop

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/waybill/waybill/saga"
)

// A tempName is the nth temporary file of one write.
type tempName struct {
	stem string
	n    int
}

// stem is the same for every repeat of a write, so that a repeat can find what
// a crash has left without listing the folder. It stands for the file's name, the
// call and the try, in that order.
func stem(s *saga.Scope, name, try string) string {
	key := cmp.Or(s.IdempotencyKey, rand.Text())
	return namePrefix(name) + shortDigest(key) + shortDigest(key+"\x00"+try)
}

// namePrefix starts the temporary files of all calls that write the name. It ignores
// the letter case, as some servers do.
func namePrefix(name string) string {
	return ".waybill-" + shortDigest(strings.ToLower(path.Base(name)))
}

func shortDigest(text string) string { return fmt.Sprintf("%.4x", sha256.Sum256([]byte(text))) }

// isOfSameCall reports whether a file is from the call that has made temp.
func isOfSameCall(name, temp string) bool {
	const nameAndCall = len(".waybill-") + 8 + 8
	return strings.HasPrefix(name, temp[:min(len(temp), nameAndCall)])
}

func (t tempName) String() string { return fmt.Sprintf("%s-%d.tmp", t.stem, t.n) }

func parseTemp(name string) tempName {
	name = strings.TrimSuffix(name, ".tmp")
	at := max(strings.LastIndexByte(name, '-'), 0)
	n, _ := strconv.Atoi(strings.TrimPrefix(name[at:], "-"))
	return tempName{name[:at], n}
}

// sweep removes the temporary files that come before the named one, the last
// first, so that a crash leaves no gap for stage to stop at.
func (f File) sweep(name string) {
	for temp := parseTemp(name); temp.n > 1; {
		temp.n--
		_ = f.FS.Remove(temp.String()) // it may be gone already
	}
}

// abandonedAfter is the age at which a temporary file is taken to be one whose
// step will not run again. If it does run, it fails as in doubt.
const abandonedAfter = 24 * time.Hour

var tempPattern = regexp.MustCompile(`^\.waybill-[0-9a-f]{24}-[0-9]+\.tmp$`)

// removeAbandoned removes the old temporary files beside a new one, whose time
// stands in for the folder's clock.
func (f File) removeAbandoned(fresh string) {
	dir := path.Dir(fresh)
	others := slices.DeleteFunc(f.FS.SomeNames(dir), func(name string) bool {
		return name == path.Base(fresh) || !tempPattern.MatchString(name)
	})
	if len(others) == 0 {
		return
	}
	now, err := f.FS.Lstat(fresh)
	if err != nil {
		return
	}
	for _, name := range others {
		name = path.Join(dir, name)
		old, err := f.FS.Lstat(name)
		if err == nil && now.ModTime().Sub(old.ModTime()) > abandonedAfter {
			_ = f.FS.Remove(name) // or else a later write does
		}
	}
}
