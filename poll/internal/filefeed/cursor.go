package filefeed

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
)

// cursorPrefix tells a scan's cursor from that of a source which wraps it, or which
// the poller had before.
const cursorPrefix = "files "

// A cursor is the small part of what a scan saves. It is mostly empty.
type cursor struct {
	Opening *opening `json:"opening,omitempty"`
	// Lost counts the losses that runs have failed with. A person who empties the
	// cursor says that those are known.
	Lost int `json:"lost,omitempty"`
}

// loadCursor brings the state up to date with the cursor.
func (s *scan) loadCursor() {
	text, ok := strings.CutPrefix(s.Storage.Cursor(), cursorPrefix)
	if !ok || json.Unmarshal([]byte(text), &s.cursor) != nil {
		s.cursor = cursor{} // a person may set any cursor
	}
	if s.cursor.Opening != nil {
		s.state.Opened = append(s.state.Opened, *s.cursor.Opening)
		s.cursor.Opening = nil
	}
	if s.cursor.Lost == 0 {
		s.state.Lost = slices.DeleteFunc(s.state.Lost, func(l loss) bool { return l.Reported })
	}
}

func (s *scan) cursorText() (string, error) {
	if s.cursor != (cursor{}) {
		data, err := json.Marshal(s.cursor)
		return cursorPrefix + string(data), err
	}
	if saved := s.Storage.Cursor(); !strings.HasPrefix(saved, cursorPrefix) {
		return saved, nil
	}
	return "", nil
}

// saveCursor makes the cursor alone durable, if it has changed.
func (s *scan) saveCursor(ctx context.Context) error {
	text, err := s.cursorText()
	if err != nil || text == s.Storage.Cursor() {
		return err
	}
	return s.Storage.Save(ctx, text, nil)
}
