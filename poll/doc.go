// Package poll fetches records on a schedule, from a saved cursor, and hands
// them to a [saga.Sink].
//
// A [Poller] runs one [Source] under a lease in the store, so that of all the
// replicas that define it only one runs it at a time. The package has sources
// for HTTP APIs ([REST]) and for a [Folder]. Its subpackages add OData and SFTP.
//
// # Delivery
//
// If the sink is an engine on the poller's store, a page's records and its
// cursor commit together, and only while the poller holds its lease. Any other
// sink is handed the records first and the cursor is saved second, so after a
// crash it may get a page again.
//
// A record with a key is delivered when it differs from the last one under that
// key: A, A is one delivery, and A, B, A is three, in order. [REST] drops a
// difference that only its own overlap of windows has brought.
//
// # Status and controls
//
// A poller's state is in the store. [List] and [Control] read and change it
// from any process, whether or not that process defines the poller.
package poll
