package poll

import "github.com/waybill/waybill/saga"

// CanHold reports whether the sink is an engine, which stores a record that has a Hold
// as a failed saga. A function may take such a record for a delivery.
func (r *Run) CanHold() bool {
	_, isEngine := r.p.sink.(saga.TxSink)
	return isEngine
}
