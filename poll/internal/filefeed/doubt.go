package filefeed

import (
	"bytes"
	"slices"
)

// A file that was opened may be there afterwards with another stamp. Its writer may
// have touched it or added to it. Or a mailbox has hidden it, and shows the next of that
// name. Only reading what is there now tells the two apart, so until then the file is
// neither delivered nor dropped.

// maxDoubts bounds the doubts about one name, which may change during every read.
const maxDoubts = 3

// A doubt is a file that was opened, and whose name has had another stamp since.
type doubt struct {
	opening
	// Body is what was read of it. Without any, Why says what went wrong.
	Body []byte `json:"body,omitempty"`
	Why  string `json:"why,omitempty"`
}

// addDoubt puts off the decision on a file, for the next save.
func (s *scan) addDoubt(d doubt) {
	if !s.mayRemain(d) {
		s.giveUp(d)
		return
	}
	s.state.Doubts = append(s.state.Doubts, d)
	ofName := slices.DeleteFunc(slices.Clone(s.state.Doubts), func(other doubt) bool { return other.Name != d.Name })
	if len(ofName) > maxDoubts {
		s.giveUpIf(func(other doubt) bool { return other.ID == ofName[0].ID })
	}
}

// mayRemain reports whether a file that stays could prove to be the one in doubt.
// With no bytes to compare, that takes a server which has never hidden a file.
func (s *scan) mayRemain(d doubt) bool { return len(d.Body) > 0 || s.state.Habit != hides }

// resolveDoubts decides on the doubts about a name by what it has now given.
func (s *scan) resolveDoubts(name fileName, got *reading) {
	if got.err != nil {
		return
	}
	s.giveUpIf(func(d doubt) bool {
		continues := len(got.body) > 0 && bytes.HasPrefix(got.body, d.Body)
		// A mailbox may have two files with the same bytes, but hides the second too.
		isAnother := !continues || got.after == gone || !s.mayRemain(d)
		return d.Name == name && isAnother
	})
	if got.after == stayed {
		s.state.Doubts = slices.DeleteFunc(s.state.Doubts, func(d doubt) bool { return d.Name == name })
	}
}

// giveUpUnlisted ends the doubts that no reading of these files can resolve.
func (s *scan) giveUpUnlisted(files []candidate) {
	s.giveUpIf(func(d doubt) bool {
		return !slices.ContainsFunc(files, func(file candidate) bool { return file.Name == d.Name })
	})
}

func (s *scan) giveUpIf(hasGone func(doubt) bool) {
	var left []doubt
	for _, d := range s.state.Doubts {
		if hasGone(d) {
			s.giveUp(d)
		} else {
			left = append(left, d)
		}
	}
	s.state.Doubts = left
}

// giveUp takes a file to have gone, and leaves it to a person.
func (s *scan) giveUp(d doubt) {
	if len(d.Body) == 0 {
		s.state.Lost = append(s.state.Lost, loss{opening: d.opening, Why: d.Why})
		return
	}
	s.state.Replaced = append(s.state.Replaced, unsent{
		Name:     d.Name,
		Revision: d.ID,
		Body:     d.Body,
		Cut:      "it changed, or another file took its name, while it was read",
	})
}
