package wire

// The calls that a controller answers, besides those about members and objects.
const (
	ReportPath Path[Watch, Report] = "/v2/report"
	// ProbePath fails if the host should store objects and cannot.
	ProbePath Path[struct{}, struct{}] = "/v1/probe"
)

// Watch asks about one of a host's processes. While the generation that the caller knows is still the current one,
// the controller holds its answer back for a moment.
type Watch struct {
	Role       int // a replica's slot, or StoreRole
	Generation uint64
}

// StoreRole names the storage server.
const StoreRole = -1

// Phase is what a controller is doing with its replica.
type Phase string

const (
	Absent     Phase = ""           // the host has no such process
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
	Group      *Certificate // set once a seat has moved, so that every caller finds the new hosts
}
