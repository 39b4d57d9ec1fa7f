package poll

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/waybill/waybill/poll/internal/outline"
	"github.com/waybill/waybill/saga"
)

// seenRecords remembers records that have no key, so that a listing which reads
// them again does not deliver them again. It counts them, since two records with
// the same content are two records: the nth of a pass is a repeat only if an
// earlier pass had n.
//
// In the store they are fingerprints, end to end, in checkpoints that commit with
// the cursor:
//
//	seen/ID/earlier/…  those of the passes that have ended
//	seen/ID/page/…     those of one page of the pass under way
//
// ID is in the cursor, so whatever replaces the cursor forgets them.
type seenRecords struct {
	store  saga.Store
	prefix string
	// id is empty while nothing is stored.
	id            string
	earlier, this map[fingerprint]int
	// page has the fingerprints that are in this, and not yet in the store.
	page []byte
	// inPage counts them.
	inPage map[fingerprint]int
}

type fingerprint [16]byte

func printOf(d outline.Digest) fingerprint { return fingerprint(d[:len(fingerprint{})]) }

// seenPerCheckpoint keeps each checkpoint to a megabyte.
const seenPerCheckpoint = 1 << 16

func loadSeen(ctx context.Context, run *Run, id string) (*seenRecords, error) {
	s := &seenRecords{
		store: run.p.store, prefix: dataName(run.p.name, "seen/"), id: id,
		earlier: map[fingerprint]int{}, this: map[fingerprint]int{}, inPage: map[fingerprint]int{},
	}
	if id == "" {
		return s, nil
	}
	found, err := s.store.Checkpoints(ctx, saga.CheckpointQuery{Prefix: s.prefix + id + "/"})
	if err != nil {
		return nil, fmt.Errorf("load the records that were seen: %w", err)
	}
	for _, c := range found {
		counts := s.this
		if strings.HasPrefix(c.Name, s.prefix+id+"/earlier/") {
			counts = s.earlier
		}
		for f := range slices.Chunk(c.Value, len(fingerprint{})) {
			counts[fingerprint(f)]++
		}
	}
	return s, nil
}

// add counts a record in this pass, and reports whether it is a repeat.
func (s *seenRecords) add(revision outline.Digest) (repeat bool) {
	f := printOf(revision)
	s.this[f]++
	s.inPage[f]++
	s.page = append(s.page, f[:]...)
	return s.this[f] <= s.earlier[f]
}

// hasTwin reports whether a record that would count as new equals one of an earlier
// page. It may be that one, pushed on by a new arrival.
func (s *seenRecords) hasTwin(revision outline.Digest) bool {
	f := printOf(revision)
	return s.this[f] > s.inPage[f] && s.this[f] >= s.earlier[f]
}

// confirmTwin notes a twin, and reports whether an earlier pass had it too. Then it is a
// record of its own.
func (s *seenRecords) confirmTwin(revision outline.Digest) bool {
	return s.add(sha256.Sum256(append(revision[:], "twin"...)))
}

// missesAny reports whether an earlier pass had a record that this one lacks.
func (s *seenRecords) missesAny() bool {
	for f, n := range s.earlier {
		if s.this[f] < n {
			return true
		}
	}
	return false
}

// savePage returns the writes that store what was added since the last ones.
func (s *seenRecords) savePage() []saga.CheckpointWrite {
	if len(s.page) > 0 && s.id == "" {
		s.id = saga.NewID()
	}
	writes := s.writes("page", s.page)
	s.page = nil
	clear(s.inPage)
	return writes
}

// A retention says which records are still remembered after a pass.
type retention int

const (
	keepNone retention = iota
	keepThisPass
	keepAllPasses
)

// endPass starts a new pass, and returns the writes that store that.
func (s *seenRecords) endPass(ctx context.Context, keep retention) ([]saga.CheckpointWrite, error) {
	if keep != keepAllPasses {
		clear(s.earlier)
	}
	if keep != keepNone {
		for f, n := range s.this {
			s.earlier[f] = max(s.earlier[f], n)
		}
	}
	clear(s.this)
	s.page = nil
	clear(s.inPage)
	if s.id == "" && len(s.earlier) == 0 {
		return nil, nil
	}
	// These include what a cursor that was replaced has left behind.
	old, err := s.store.Checkpoints(ctx, saga.CheckpointQuery{Prefix: s.prefix})
	if err != nil {
		return nil, fmt.Errorf("load the records that were seen: %w", err)
	}
	var all []byte
	for f, n := range s.earlier {
		all = append(all, bytes.Repeat(f[:], n)...)
	}
	s.id = ""
	if len(all) > 0 {
		s.id = saga.NewID()
	}
	writes := s.writes("earlier", all)
	for _, c := range old {
		writes = append(writes, saga.CheckpointWrite{Name: c.Name, Version: c.Version, Delete: true})
	}
	return writes, nil
}

func (s *seenRecords) writes(folder string, fingerprints []byte) []saga.CheckpointWrite {
	var writes []saga.CheckpointWrite
	for value := range slices.Chunk(fingerprints, seenPerCheckpoint*len(fingerprint{})) {
		writes = append(writes, saga.CheckpointWrite{Name: s.prefix + s.id + "/" + folder + "/" + saga.NewID(), Value: value})
	}
	return writes
}
