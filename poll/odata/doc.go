// Package odata replicates the entity sets of an OData v4 service, and exports
// a SQL table to one.
//
// A [Source] is a poll.Source. It reads the service's [Metadata], lists one
// entity set or all in one of four modes, shapes each entity by a [Mapping], and
// gives the rows to a [Destination] ([SQL], [Service] or the host's own) or,
// without one, to the poller's sink, such as a route.
//
// An [Export] reads a SQL table, and a [Service] as the poller's sink writes
// the rows that have changed to an ERP.
//
// # Delta
//
// The first listing asks for a delta link. If a link expires, or the filter or the
// columns change, a whole listing follows. That does not show what was deleted meanwhile.
// With DeleteRemoved, a [Lister] is then rid of those rows as by Delete. An engine as the
// poller's sink gets one failed saga with saga.ErrLost, for a person. Wherever else
// deletions are wanted, each run imports as usual and then fails, until
// [Source.Reconciled] is set. Where deletions are wanted, an entity that the listing
// lacked is delivered when it comes back, even if it is unchanged.
//
// Without a link, the filter is "FIELD ge TIME", in UTC. TIME is the newest stamp that
// was read, but no later than the listing's start by the service's clock. It stays
// where it was if an entity came twice, or fewer came than @odata.count says, since
// another may then have slipped between pages. The default LookBack ends once TIME has
// stood still for that long. A new URL, filter or mapping starts afresh. After a run of
// Full, Delta goes on from there.
//
// FullEvery also finds a change in an expanded entity, and an entity that a deletion
// has shifted to a page that was already read.
//
// The poller's sink gets no entity that is unchanged, and SQL writes the same values
// again. For another destination the store keeps a digest of each row, which is saved
// with the cursor. Every mode keeps the digests up to date, and only Delta leaves rows
// out by them. A reset forgets them, so reset a poller that gets another destination.
//
// An entity counts as unchanged if it differs only in annotations whose names end in
// Link or Url, or in the signatures of links that have an expiry in their query. An
// unchanged ETag and stamp do not suffice, since a calculated property moves neither.
//
// A cursor from a release without digests starts with a whole listing, unless FullEvery
// is negative. That delivers the rows which the earlier release would have read next.
// It takes those with an older stamp or none as delivered, and logs a warning. For the
// poller's sink that holds only for entities with such links.
//
// An entity that leaves the filter is read by its key and imported. A delta link
// reports such entities. Without one, this takes a [Lister]. Each run then also lists
// the keys that have changed, without the filter, and looks for those outside it among
// the destination's. A whole listing compares all keys, so it also finds an entity that
// has left without a new stamp.
//
// # Delete
//
// A row is deleted only if the whole listing succeeded without its key, the row matches
// the filter and the mapping's constants, and a request for its key gets 404.
//
// The filter is evaluated on the stored row. So it may use only properties that are
// columns, with comparisons to literals, in, and, or, not, contains, startswith and
// endswith. A row stays if its match depends on letter case.
//
// # The stored page
//
// If the destination fails, the next run imports the rest of the stored page. After ten
// failures, or two of which the last is permanent, the page is fetched again, so that
// an entity which was put right gets through.
//
// Beside the page, a run holds eight bytes for each key: for the first million of a
// listing, and for all in Delete. A whole listing also holds a hash of each key that a
// Lister of the host's has.
//
// # SQL types
//
//	OData                  SQLite            PostgreSQL
//	Decimal                TEXT, as written  numeric
//	Integers, Boolean      INTEGER           bigint, boolean
//	Single, Double         REAL              double precision
//	DateTimeOffset         TEXT, in UTC      timestamptz, or text in a key
//	Date, Guid             TEXT              date, uuid
//	Complex, collection    TEXT, as JSON     json
//	Others                 TEXT              text
//
// An expanded entity is JSON too. A value that a numeric SQLite column of the host's
// would alter, such as 007 or a long decimal, is an error.
package odata
