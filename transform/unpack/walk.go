package unpack

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/waybill/waybill/saga"
)

// A walk is one call of [Unpacker.Open], with its limits filled in.
type walk struct {
	Unpacker
	message saga.Limits
	// files and bytes count what has been added, at all levels.
	files, bytes int
	leaves       []leaf
}

// A leaf is a file that is not opened further.
type leaf struct {
	File
	// wrapped is true inside a [Container].Wrapper.
	wrapped bool
	// byContent is true if no format has said what the file is.
	byContent bool
}

// open returns nil and nil if no format knows f.
func (w *walk) open(ctx context.Context, f File) (*Container, error) {
	for _, format := range w.Formats {
		c := &Container{Name: f.Name, ContentType: f.ContentType, Body: f.Body, Nested: len(f.In) > 0, walk: w, outside: f}
		opened, err := format.Open(ctx, c)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if !opened && err == nil {
			continue
		}
		if len(f.In) >= w.Limits.Depth {
			err = &saga.LimitError{Limit: "unpack.Limits.Depth", Max: strconv.Itoa(w.Limits.Depth) + " nested containers"}
		}
		f.Name = c.label()
		return c, located(f, err)
	}
	return nil, nil
}

// located gives a format's error its place and a code.
func located(f File, err error) error {
	if err == nil {
		return nil
	}
	if _, coded := errors.AsType[saga.Code](err); !coded {
		err = fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return saga.Permanent(fmt.Errorf("%s: %w", f.Place(), err))
}

// visitAll adds the leaves under c. Only a limit or ctx stops it.
func (w *walk) visitAll(ctx context.Context, c *Container, wrapped bool) error {
	in := append(slices.Clip(c.outside.In), c.label())
	facts := mergeFacts(c.outside.Facts, c.facts)
	for _, f := range c.files {
		f.In = in
		f.Facts = facts
		f.Name = oneLine(f.Name)
		f.ContentType = mediaType(f)
		if f.Name == "" {
			f.Name = defaultName(f.ContentType)
		}
		if err := w.visit(ctx, leaf{File: f, wrapped: wrapped || c.Wrapper}); err != nil {
			return err
		}
	}
	return nil
}

func (w *walk) visit(ctx context.Context, f leaf) error {
	if f.Err != nil || f.Why != "" {
		f.Err = located(f.File, f.Err)
		w.leaves = append(w.leaves, f)
		return nil
	}
	c, err := w.open(ctx, f.File)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, saga.ErrLimit):
		return err
	case err != nil:
		f.Err = err
	case c != nil:
		return w.visitAll(ctx, c, f.wrapped)
	default:
		f.Why, f.Doubtful = companion(f.File)
		f.byContent = true
		if f.Why == "" {
			f.Err = located(f.File, unreadable(f.Body))
		}
	}
	w.leaves = append(w.leaves, f)
	return nil
}

// mergeFacts takes each kind's facts from one container only, so that a mail's
// sender never stands beside the subject of a mail that it forwards.
func mergeFacts(outer, inner map[string]string) map[string]string {
	if len(inner) == 0 {
		return outer
	}
	kind := func(name string) string {
		kind, _, _ := strings.Cut(name, ".")
		return kind
	}
	taken := map[string]bool{}
	for name := range outer {
		taken[kind(name)] = true
	}
	merged := maps.Clone(inner)
	maps.DeleteFunc(merged, func(name, _ string) bool { return taken[kind(name)] })
	maps.Copy(merged, outer)
	return merged
}

func (w *walk) sort() (documents, companions []File) {
	w.markCopies()
	if w.IsDocument == nil {
		w.holdOverlooked()
	}
	for _, f := range w.leaves {
		switch {
		case f.Err != nil:
			f.Why = ""
		case w.IsDocument == nil:
		case w.IsDocument(f.File):
			f.Why = ""
		case f.Why == "":
			f.Why = "not a document to this host"
		}
		if f.Why != "" {
			companions = append(companions, f.File)
			continue
		}
		f.Doubtful = false
		documents = append(documents, f.File)
	}
	return documents, companions
}

// markCopies keeps an invoice from counting twice when it comes both in its PDF
// or signature and bare. Two bare files that are equal may well be two orders.
func (w *walk) markCopies() {
	wrapped := map[[sha256.Size]byte]string{}
	if len(w.leaves) > 1 {
		for _, f := range w.leaves {
			if f.wrapped && f.Why == "" && f.Err == nil {
				wrapped[sha256.Sum256(f.Body)] = f.Place()
			}
		}
	}
	if len(wrapped) == 0 {
		return
	}
	for i, f := range w.leaves {
		if f.wrapped || f.Why != "" {
			continue
		}
		if original, ok := wrapped[sha256.Sum256(f.Body)]; ok {
			w.leaves[i].Why = "a copy of " + original
		}
	}
}
