package poll

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/waybill/waybill/saga"
)

// A poller has one checkpoint for its state, which also carries its lease, and
// any number for its data. Controls and runs both write the state by its
// version, so neither can overwrite the other unseen.
const (
	statePrefix = "waybill/poll/state/"
	dataPrefix  = "waybill/poll/data/"
)

func dataName(poller, name string) string { return dataPrefix + url.PathEscape(poller) + "/" + name }

// state is the stored form of a poller.
type state struct {
	Schedule string    `json:"schedule,omitempty"`
	NoReset  bool      `json:"noReset,omitempty"`
	Created  time.Time `json:"created"`

	Disabled  bool `json:"disabled,omitempty"`
	Triggered bool `json:"triggered,omitempty"`
	// Stopped tells the run in flight that it may save nothing more.
	Stopped bool `json:"stopped,omitempty"`
	// Epoch changes with each reset, and is part of every revision.
	Epoch  string `json:"epoch,omitempty"`
	Cursor []byte `json:"cursor,omitempty"`
	// HandedOver counts the pages with records that were saved.
	HandedOver int64 `json:"handedOver,omitempty"`

	// Next stays in the past during a run, so a run that dies is due again.
	Next     time.Time `json:"next,omitzero"`
	RunID    string    `json:"run,omitempty"`
	Started  time.Time `json:"started,omitzero"`
	Ended    time.Time `json:"ended,omitzero"`
	Success  time.Time `json:"success,omitzero"`
	Error    string    `json:"error,omitempty"`
	Failures int       `json:"failures,omitempty"`
	Progress Progress  `json:"progress,omitzero"`
}

// A snapshot is a poller's state as it was read or written.
type snapshot struct {
	state
	name        string
	version     string
	token       string
	leasedUntil time.Time
}

func decode(c saga.Checkpoint) (snapshot, error) {
	s := snapshot{name: c.Name[len(statePrefix):], version: c.Version, token: c.Token, leasedUntil: c.LeasedUntil}
	if s.exists() {
		if err := json.Unmarshal(c.Value, &s.state); err != nil {
			return s, fmt.Errorf("read the state of poller %s: %w", s.name, err)
		}
	}
	return s, nil
}

func load(ctx context.Context, store saga.Store, name string) (snapshot, error) {
	c, err := saga.LoadCheckpoint(ctx, store, statePrefix+name)
	if err != nil {
		return snapshot{}, err
	}
	return decode(c)
}

func (s *snapshot) exists() bool { return s.version != "" }

func (s *snapshot) lastStartIfSucceeded() time.Time {
	if s.Success.Equal(s.Started) && s.Failures == 0 && !s.Ended.IsZero() {
		return s.Started
	}
	return time.Time{}
}

func (s *snapshot) leased(now time.Time) bool { return s.token != "" && s.leasedUntil.After(now) }

func (s *snapshot) due(now time.Time) bool {
	return !s.Disabled && (s.Triggered || !s.Next.IsZero() && !s.Next.After(now))
}

// write returns the write that replaces the version that s was read at.
func (s *snapshot) write(token string, lease time.Duration) (saga.CheckpointWrite, error) {
	value, err := json.Marshal(s.state)
	return saga.CheckpointWrite{Name: statePrefix + s.name, Version: s.version, Value: value, Token: token, Lease: lease}, err
}

// errUnchanged is how an edit says that there is nothing to write.
var errUnchanged = errors.New("unchanged")

// update edits a poller's state, again if someone else got there first. token
// and lease are those of a [saga.CheckpointWrite].
func update(ctx context.Context, store saga.Store, name, token string, lease time.Duration,
	edit func(s *snapshot, now time.Time) error,
) (snapshot, error) {
	for {
		s, err := load(ctx, store, name)
		if err != nil {
			return s, err
		}
		now, err := store.Now(ctx)
		if err != nil {
			return s, err
		}
		if err := edit(&s, now.UTC()); errors.Is(err, errUnchanged) {
			return s, nil
		} else if err != nil {
			return s, err
		}
		w, err := s.write(token, lease)
		if err != nil {
			return s, err
		}
		s.version = saga.NewID()
		_, err = store.Commit(ctx, saga.Change{ID: s.version, Checkpoints: []saga.CheckpointWrite{w}})
		if !errors.Is(err, saga.ErrCheckpointChanged) {
			return s, err
		}
	}
}
