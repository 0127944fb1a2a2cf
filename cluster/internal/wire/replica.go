package wire

import "context"

// Path names a call. The version in it covers the messages that the call carries.
type Path[Request, Response any] string

// The calls that a replica answers. The last three are for other replicas only.
const (
	OrderPath       Path[[]byte, Outcome]      = "/v1/order"
	ReadPath        Path[[][]byte, [][]byte]   = "/v1/read"
	QueryPath       Path[[][]byte, [][]byte]   = "/v1/query"
	StatusPath      Path[struct{}, Status]     = "/v1/status"
	CheckpointsPath Path[struct{}, []Head]     = "/v1/checkpoints"
	ChunkPath       Path[Digest, []byte]       = "/v1/chunk"
	BlocksPath      Path[BlockRange, BlockRun] = "/v1/blocks"
)

// Replica is the other end of those calls. A caller trusts no single one.
type Replica interface {
	// Order takes a sealed batch, and returns once its session has reached that sequence number.
	Order(context.Context, []byte) (Outcome, error)
	// Read answers from the committed state. A nil or missing reply means that the request must be ordered.
	Read(context.Context, [][]byte) ([][]byte, error)
	// Query is Read without its waits: the state may lag, or hold a block that is on trial.
	Query(context.Context, [][]byte) ([][]byte, error)
	Status(context.Context, struct{}) (Status, error)
	Sign(context.Context, Question) (Testimony, error)
	Checkpoints(context.Context, struct{}) ([]Head, error)
	Chunk(context.Context, Digest) ([]byte, error)
	Blocks(context.Context, BlockRange) (BlockRun, error)
}

// Outcome is one replica's word on a batch.
type Outcome struct {
	_     struct{} `cbor:",toarray"`
	Batch Digest
	// Replies covers the requests that took effect: the first ones, and all unless the replies grew too large.
	Replies [][]byte
	// Harmful is set when the batch was not ordered because the request at Culprit stops the service.
	Harmful bool
	Culprit int
}

// Status is what a replica says of itself.
type Status struct {
	Running bool // false while it restores its state
	Height  int64
	Roster  []byte // encoded, so that answers can be compared
	Key     *GroupKey
	Alarms  int   // how often its service has died
	Fetched int64 // bytes of state that it took from peers when it started
	Reused  int64 // bytes that it found on its own disk and verified
}

// Head names a checkpoint. Honest replicas make identical heads.
type Head struct {
	Version int
	Height  int64
	Root    Digest
	Engine  []byte // the consensus engine's state after that height; empty at height 0
}

// BlockRange asks for at most Count blocks.
type BlockRange struct{ From, Count int64 }

// BlockRun holds consecutive blocks, each with the signatures that committed it.
type BlockRun struct {
	Pruned  bool // the first block asked for is no longer in the log
	Blocks  [][]byte
	Commits [][]byte
}
