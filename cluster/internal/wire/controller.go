package wire

// ReportPath is the only call that a controller answers. The request is the generation that the caller already
// knows; while that is still the current one, the controller holds its answer back for a moment.
const ReportPath Path[uint64, Report] = "/v1/report"

// Phase is what a controller is doing with its replica.
type Phase string

const (
	Starting   Phase = "starting"   // it has no agreed roster yet, or its replica has yet to catch up
	Serving    Phase = "serving"    // the replica is a member and keeps up
	Suspect    Phase = "suspect"    // the replica failed, and its refresh is brought forward
	Leaving    Phase = "leaving"    // the replica's turn has been granted
	Recovering Phase = "recovering" // the replica has been wiped and is not yet a member again
)

// Report is a controller's word on its replica. It certifies the keys, and is trusted.
type Report struct {
	Identity   Identity
	Born       int64 // Unix milliseconds at which the keys were made
	Phase      Phase
	Pid        int
	Executable Digest
	Alerts     []string
}
