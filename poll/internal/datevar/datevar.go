// Package datevar evaluates the date variables of a REST source, such as
// date.UseDateTimeDelta(2024-01-01).SetCstZone(Europe/Oslo).AddDays(-1), and
// writes them in .NET's formats.
package datevar

import (
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// windowsZones maps each Windows zone to its IANA zone. It is territory 001 of
// windowsZones.json in Unicode CLDR 48.2, under windows_zones.LICENSE.
//
//go:embed windows_zones.tsv
var windowsZones string

// FromCall is the call that turns a date into the window's start.
const FromCall = "UseDateTimeDelta"

// ErrNoStart means that there is neither a saved from-date nor a first one.
var ErrNoStart = errors.New("there is no from-date yet: give " + FromCall + " a start, or set the poller's cursor")

var call = regexp.MustCompile(`^\.(\w+)(?:\(((?:[^()]|\([^()]*\))*)\))?`)

// A Window is the span that one listing asks for.
type Window struct {
	// From is zero before the first listing.
	From time.Time
	// LookBack moves From back, but not past the start that the template gives.
	LookBack time.Duration
	// To is the value of date.
	To time.Time
	// Range says that the request has a from-date, so To is the end of a range.
	Range bool
}

// Eval returns the value of the calls that follow "date", written in a .NET
// format. An empty format is ISO 8601, without an offset after SetCstZone.
func (w Window) Eval(calls, format string) (string, error) {
	t, isFrom, zoned := w.To.UTC(), false, false
	for calls != "" {
		m := call.FindStringSubmatch(calls)
		if m == nil {
			return "", fmt.Errorf("%q is not a call such as .AddDays(1)", calls)
		}
		calls = calls[len(m[0]):]
		name, arg := m[1], strings.Trim(m[2], ` "'`)
		var err error
		switch name {
		case FromCall:
			zone := t.Location()
			t, err = w.from(arg)
			t, isFrom = t.In(zone), true
		case "SetCstZone":
			var zone *time.Location
			if zone, err = loadZone(arg); err == nil {
				t, zoned = t.In(zone), true
			}
		default:
			t, err = add(t, name, arg)
		}
		if err != nil {
			return "", err
		}
	}
	if format == "" {
		if format = "o"; zoned {
			format = "yyyy-MM-ddTHH:mm:ss.fffffff"
		}
	}
	text, err := Format(t, format)
	if err != nil || !w.Range {
		return text, err
	}
	// A time in a repeated hour that is written without its offset has two
	// meanings, so the range grows to hold both.
	if twin, start, end, ok := repeated(t); ok {
		if same, _ := Format(twin, format); same == text && isFrom {
			return Format(start.Add(-time.Second), format)
		} else if same == text {
			return Format(end, format)
		}
	}
	return text, nil
}

func (w Window) from(start string) (time.Time, error) {
	from := w.From.Add(-w.LookBack)
	if start == "" {
		if w.From.IsZero() {
			return time.Time{}, ErrNoStart
		}
		return from, nil
	}
	first, err := Parse(start)
	passesStart := from.Before(first) && !w.From.Before(first)
	if err != nil || w.From.IsZero() || passesStart {
		return first, err
	}
	return from, nil
}

// Parse reads an ISO 8601 date or time, which is in UTC unless it has an offset.
func Parse(text string) (time.Time, error) {
	iso := strings.Replace(strings.TrimSpace(text), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.Parse(layout, iso); err == nil {
			return t.UTC(), nil
		}
	}
	return time.Time{}, fmt.Errorf("%.80q is not a time such as 2024-01-31T08:00:00Z", text)
}

// ZoneIn returns the zone that a variable converts to, or else UTC.
func ZoneIn(variable string) *time.Location {
	if _, calls, ok := strings.Cut(variable, ".SetCstZone"); ok {
		name := call.FindStringSubmatch(".SetCstZone" + calls)[2]
		if zone, err := loadZone(strings.Trim(name, ` "'`)); err == nil {
			return zone
		}
	}
	return time.UTC
}

func loadZone(name string) (*time.Location, error) {
	iana := name
	for line := range strings.Lines(windowsZones) {
		if windows, zone, _ := strings.Cut(strings.TrimSpace(line), "\t"); strings.EqualFold(windows, name) {
			iana = zone
			break
		}
	}
	zone, err := time.LoadLocation(iana)
	if err != nil || name == "" || name == "Local" {
		return nil, fmt.Errorf("%q is not a Windows or IANA time zone that this system has (import time/tzdata if it has none)", name)
	}
	return zone, nil
}

// add does .NET's arithmetic: on the wall clock, and ending a month early
// rather than in the next one.
func add(t time.Time, name, arg string) (time.Time, error) {
	year, month, day := t.Date()
	hour, minute, second := t.Clock()
	months := int(month)
	field, ok := map[string]*int{
		"AddYears": &year, "AddMonths": &months, "AddDays": &day, "AddHours": &hour, "AddMinutes": &minute, "AddSeconds": &second,
	}[name]
	if !ok {
		return t, fmt.Errorf("a date has no call %s", name)
	}
	n, err := strconv.ParseInt(arg, 10, 32)
	if err != nil {
		return t, fmt.Errorf("%s takes a whole number, not %q", name, arg)
	}
	*field += int(n)
	if field == &year || field == &months {
		day = min(day, time.Date(year, time.Month(months+1), 0, 0, 0, 0, 0, time.UTC).Day())
	}
	t = time.Date(year, time.Month(months), day, hour, minute, second, t.Nanosecond(), t.Location())
	if t.Year() < 1 || t.Year() > 9999 {
		return t, fmt.Errorf("%s(%s) leaves the years 1 to 9999", name, arg)
	}
	return t, nil
}

// repeated reports whether t's zone shows t's wall time twice, and returns the
// other such instant and the bounds of the two passes.
func repeated(t time.Time) (twin, start, end time.Time, ok bool) {
	before, after := t.ZoneBounds()
	for _, change := range []time.Time{before, after} {
		if change.IsZero() {
			continue
		}
		_, earlier := change.Add(-time.Second).Zone()
		_, later := change.Zone()
		shift := time.Duration(earlier-later) * time.Second
		start, end = change.Add(-shift), change.Add(shift)
		if !t.Before(start) && t.Before(end) {
			if t.Before(change) {
				return t.Add(shift), start, end, true
			}
			return t.Add(-shift), start, end, true
		}
	}
	return twin, start, end, false
}
