package object

import (
	"context"

	"mvee/cluster/internal/wire"
)

// The calls that a storage server answers. Each names the caller's layout, and fails under any other. The last two
// are for its neighbours on the ring.
const (
	GetPath   wire.Path[Get, []byte]     = "/v1/objects/get"
	PutPath   wire.Path[Put, string]     = "/v1/objects/put"
	ListPath  wire.Path[List, Page]      = "/v1/objects/list"
	FetchPath wire.Path[Fetch, [][]byte] = "/v1/objects/fetch"
)

// The calls that a controller answers for its own storage server.
const (
	// NeighboursPath takes the hash of the last answer, and holds back one that would be the same.
	NeighboursPath wire.Path[wire.Digest, map[wire.HostID]wire.Key] = "/v1/neighbours"
	// HandedPath says that the server has taken over its objects under a layout.
	HandedPath wire.Path[uint64, struct{}] = "/v1/handed"
)

// Server is the other end of the first four. Objects travel encoded, and a missing one as no bytes.
type Server interface {
	Get(context.Context, Get) ([]byte, error)
	// Put returns once the disk has this version or a newer one. In the second case it gives that as a reason.
	Put(context.Context, Put) (string, error)
	List(context.Context, List) (Page, error)
	// Fetch may answer only for the first ones.
	Fetch(context.Context, Fetch) ([][]byte, error)
}

type Get struct {
	_      struct{} `cbor:",toarray"`
	Layout uint64
	ID     wire.Digest
}

type Put struct {
	_      struct{} `cbor:",toarray"`
	Layout uint64
	ID     wire.Digest
	Object []byte
}

// PageSize bounds a page. A shorter one is the last.
const PageSize = 4096

// List asks for the entries from one name up to a position on the ring.
type List struct {
	Layout uint64
	First  wire.Digest
	Last   uint64
	Known  wire.Digest // the hash of the caller's own page
}

type Page struct {
	Same    bool // as the caller's
	Entries []Entry
}

type Fetch struct {
	Layout uint64
	IDs    []wire.Digest
}
