// Package outline compares two readings of a record member by member.
//
// A service may write something new into a record in each reply, such as a signed
// link or the time. A digest of the whole record would take each reading for a
// change. An outline has a digest for each member instead, so readings can be
// compared without some members, even if it turns out only later which those are.
package outline

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/waybill/waybill/internal/document"
)

// A Path is the digest of a plain value's place in its record.
type Path uint64

// Paths is a set of members.
type Paths map[Path]bool

// Union returns the members that are in either set.
func (p Paths) Union(other Paths) Paths {
	both := Paths{}
	maps.Copy(both, p)
	maps.Copy(both, other)
	return both
}

// A Sum is the digest of the value at one path.
type Sum struct {
	Path  Path
	Value uint64
}

// Sums are a record's, in the order of their paths. They hold none of its text.
type Sums []Sum

// A Digest identifies a record's content.
type Digest [sha256.Size]byte

// Without returns the digest of the record less some members.
func (s Sums) Without(members Paths) Digest {
	var kept []byte
	for _, sum := range s {
		if !members[sum.Path] {
			kept = binary.BigEndian.AppendUint64(kept, uint64(sum.Path))
			kept = binary.BigEndian.AppendUint64(kept, sum.Value)
		}
	}
	return sha256.Sum256(kept)
}

// EqualWithout reports whether two records are the same but for some members.
func (s Sums) EqualWithout(other Sums, members Paths) bool {
	for len(s) > 0 || len(other) > 0 {
		switch {
		case len(s) > 0 && len(other) > 0 && s[0] == other[0]:
			s, other = s[1:], other[1:]
		case len(s) > 0 && members[s[0].Path]:
			s = s[1:]
		case len(other) > 0 && members[other[0].Path]:
			other = other[1:]
		default:
			return false
		}
	}
	return true
}

// Differences returns the members that differ in other, or that only one has.
func (s Sums) Differences(other Sums) Paths {
	count := map[Sum]int{}
	for _, sum := range slices.Concat(s, other) {
		count[sum]++
	}
	differing := Paths{}
	for sum, n := range count {
		if n == 1 {
			differing[sum.Path] = true
		}
	}
	return differing
}

// A Member is one plain value of a record.
type Member struct {
	// Name is its dotted path, which the items of a list share.
	Name string
	Text string
	// IsOwn says that it belongs to the record itself, and to nothing within it.
	IsOwn bool
}

// An Outline is one reading of a record.
type Outline struct {
	Sums    Sums
	Members map[Path]Member
	// Ignored has the members that the host has said are not the record's content.
	Ignored Paths
	// Signed says that a link's signature was left out of the sums.
	Signed bool
}

// Digest identifies the record's content, less the ignored members.
func (o Outline) Digest() Digest { return o.Sums.Without(o.Ignored) }

// LeavesOut reports whether the record has anything that its digest does not cover.
func (o Outline) LeavesOut() bool { return o.Signed || len(o.Ignored) > 0 }

// prefix matches the prefixes in a path into XML.
var prefix = regexp.MustCompile(`[^.@:]*:`)

// Of outlines v. at is its dotted path within its message, and ignore has dotted
// paths from there too.
func Of(v document.Value, at string, ignore []string) Outline {
	w := walker{Outline: Outline{Members: map[Path]Member{}, Ignored: Paths{}}}
	for _, path := range ignore {
		if v.Kind == document.Element {
			path = prefix.ReplaceAllString(path, "")
		}
		w.ignore = append(w.ignore, path+".")
	}
	w.walk(v, at, "", 0)
	slices.SortFunc(w.Sums, func(a, b Sum) int { return cmp.Compare(a.Path, b.Path) })
	return w.Outline
}

// PathTo returns the dotted path of a member of parent, which is at the path at.
func PathTo(member, parent document.Value, at string) string {
	name := member.Key
	if parent.Kind == document.Element && member.Kind != document.Element {
		name = "@" + name
	}
	if at == "" {
		return name
	}
	return at + "." + name
}

type walker struct {
	Outline
	// ignore has paths that end in a dot.
	ignore []string
}

// walk adds v's values. place says which item v is of each list around it.
func (w *walker) walk(v document.Value, name, place string, depth int) {
	if v.Kind == document.Array && len(v.Children) > 0 {
		for i, item := range v.Children {
			w.walk(item, name, place+"/"+strconv.Itoa(i), depth+1)
		}
		return
	}
	members := v.Members()
	if len(members) == 0 || v.Kind == document.Element && strings.TrimSpace(v.OwnText()) != "" {
		w.add(v, name, place, depth)
	}
	earlier := map[string]int{}
	for _, member := range members {
		// A name's length keeps "a.b" apart from b within a.
		within := place + "." + strconv.Itoa(len(member.Key)) + ":" + strconv.Itoa(earlier[member.Key])
		w.walk(member, PathTo(member, v, name), within, depth+1)
		earlier[member.Key]++
	}
}

func (w *walker) add(v document.Value, name, place string, depth int) {
	text, signed := withoutSignature(v.OwnText())
	w.Signed = w.Signed || signed
	path := Path(hash(place + " " + name))
	w.Sums = append(w.Sums, Sum{Path: path, Value: hash(v.Kind.String() + " " + text)})
	w.Members[path] = Member{Name: name, Text: text, IsOwn: depth == 1}
	if slices.ContainsFunc(w.ignore, func(ignored string) bool { return strings.HasPrefix(name+".", ignored) }) {
		w.Ignored[path] = true
	}
}

func hash(text string) uint64 {
	sum := sha256.Sum256([]byte(text))
	return binary.BigEndian.Uint64(sum[:])
}
