package poll

import (
	"cmp"
	"slices"

	"github.com/waybill/waybill/poll/internal/outline"
)

// A matcher pairs the records of one page with the readings that were delivered.
type matcher struct {
	*listing
	page []listedRecord
	// taken counts the page's records without a key that are repeats of each reading.
	taken map[fingerprint]int
	// anonymous has the readings without an identity that the pass has yet to list.
	anonymous []*reading
}

// newMatcher matches the records that read just as they did.
func (l *listing) newMatcher(page []listedRecord) *matcher {
	m := &matcher{listing: l, page: page, taken: map[fingerprint]int{}}
	for i := range page {
		if read := l.readings.byPrint[printOf(page[i].revision)]; read != nil && m.isAvailable(page[i], read) {
			m.take(&page[i], read)
		}
	}
	isAnonymous := func(r listedRecord) bool { return r.delivered == nil && r.identity == fingerprint{} }
	if slices.ContainsFunc(page, isAnonymous) {
		for f := range l.seen.earlier {
			if read := l.readings.byPrint[f]; read != nil && read.head.Key == (fingerprint{}) && m.isMissing(read) {
				m.anonymous = append(m.anonymous, read)
			}
		}
	}
	return m
}

// isMissing reports whether an earlier pass listed a record without a key more often
// than this one has.
func (m *matcher) isMissing(read *reading) bool {
	f := printOf(read.head.Revision)
	return m.seen.earlier[f] > m.seen.this[f]+m.taken[f]
}

// isAvailable reports whether r may be a repeat of a reading. Equal records without a
// key are as many records, so each reading serves only as often as it was listed.
func (m *matcher) isAvailable(r listedRecord, read *reading) bool {
	wasOnEarlierPage := r.identity != fingerprint{} && m.mayHaveShifted() && m.seen.this[printOf(read.head.Revision)] > 0
	return read.head.Key == r.identity && (r.Key != "" || m.keysSuffice() || m.isMissing(read) || wasOnEarlierPage)
}

func (m *matcher) take(r *listedRecord, read *reading) {
	r.delivered = read
	r.identifyAs(read.head.Revision)
	m.taken[printOf(read.head.Revision)]++
}

// matchWithout matches the records that read as they did but for the ignored members
// and those that restless has for each.
func (m *matcher) matchWithout(restless map[int]outline.Paths) {
	for i := range m.page {
		r := &m.page[i]
		if r.delivered != nil {
			continue
		}
		candidates := m.readings.byKey[r.identity]
		if r.identity == (fingerprint{}) {
			candidates = m.anonymous
		}
		members := r.outline.Ignored.Union(restless[i])
		found := slices.IndexFunc(candidates, func(read *reading) bool {
			return len(read.sums) > 0 && read.sums.EqualWithout(r.outline.Sums, members) && m.isAvailable(*r, read)
		})
		if found >= 0 {
			m.take(r, candidates[found])
		}
	}
}

// closest returns the reading of r's identity that differs least from it, or nil.
func (m *matcher) closest(r listedRecord) *reading {
	candidates := slices.DeleteFunc(slices.Clone(m.readings.byKey[r.identity]), func(read *reading) bool { return !m.isAvailable(r, read) })
	if len(candidates) == 0 {
		return nil
	}
	differences := func(read *reading) int { return len(read.sums.Differences(r.outline.Sums)) }
	return slices.MinFunc(candidates, func(a, b *reading) int {
		return cmp.Or(differences(a)-differences(b), cmp.Compare(b.head.Until, a.head.Until))
	})
}

// mayMissAnonymous reports whether a record without an identity may be one that the
// pass lacks, with a restless member.
func (m *matcher) mayMissAnonymous() bool {
	return slices.ContainsFunc(m.anonymous, m.isMissing) && slices.ContainsFunc(m.page, func(r listedRecord) bool {
		return r.delivered == nil && r.identity == fingerprint{} && !m.isSteady(r)
	})
}

// settle decides on the doubts about records that the second reply lacks. Such a change
// is news only if the service reports it, and it is not all in members that other
// records have shown to be restless.
func (m *matcher) settle(doubts []doubt, restless map[int]outline.Paths) {
	for _, d := range doubts {
		r := &m.page[d.place]
		if _, wasAskedTwice := restless[d.place]; wasAskedTwice || r.delivered != nil || !m.isAvailable(*r, d.before) {
			continue
		}
		if !d.isReported || d.before.sums.EqualWithout(r.outline.Sums, m.knownRestless(*r)) {
			m.take(r, d.before)
		}
	}
}
