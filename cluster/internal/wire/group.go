package wire

import "encoding/hex"

// GroupKey is a BLS12-381 public key: a compressed point of G2.
type GroupKey [96]byte

func (k GroupKey) String() string                   { return hex.EncodeToString(k[:]) }
func (k GroupKey) MarshalText() ([]byte, error)     { return []byte(k.String()), nil }
func (k *GroupKey) UnmarshalText(text []byte) error { return parseHex(k[:], text) }

// GroupSignature is a compressed point of G1.
type GroupSignature [48]byte

func (s GroupSignature) MarshalText() ([]byte, error)     { return hex.AppendEncode(nil, s[:]), nil }
func (s *GroupSignature) UnmarshalText(text []byte) error { return parseHex(s[:], text) }

// HostID numbers the hosts. The founding ones come first, and no number is used twice.
type HostID uint32

// Place says where a host's controller is.
type Place struct {
	_       struct{} `cbor:",toarray"`
	ID      HostID   `json:"id"`
	Key     Key      `json:"key"`
	Address string   `json:"address"` // empty for a founding host, whose addresses are in cluster.json
}

// Header is the part of a configuration that the group signs.
type Header struct {
	Epoch      uint64     `json:"epoch"`
	Layout     uint64     `json:"layout"` // the epoch in which the store's ring last changed
	Seated     uint64     `json:"seated"` // the epoch in which a seat last moved, or 0
	Seats      []Place    `json:"seats"`  // who runs the replica of each slot
	Committees [][]HostID `json:"committees"`
	NextID     HostID     `json:"next_id"`
	Members    Digest     `json:"members"` // of the whole list
	History    Digest     `json:"history"` // of all deltas so far
}

// Certificate is a header with the group's signature.
type Certificate struct {
	Header
	Signature GroupSignature `json:"signature"`
}

// Group is what a process has learned of the group that cluster.json cannot say.
type Group struct {
	Key         *GroupKey    `json:"key"`
	Certificate *Certificate `json:"certificate"` // nil until a seat has moved
}

// Topic keeps a signature from being used for another purpose.
type Topic uint8

const (
	OnConfiguration Topic = iota + 1 // the statement is the current header
	OnLease                          // the same; the subject is the client's nonce
	OnReceipt                        // the subject is a session, and the statement its latest outcome
	OnCoin                           // there is no statement; the block at the height must be committed
)

// Question asks a replica for its part of a signature.
type Question struct {
	_       struct{} `cbor:",toarray"`
	Topic   Topic
	Subject Digest
	Height  int64
}

// Message returns what the group signs to give this answer.
func (q Question) Message(statement []byte) Digest {
	return Hash([]byte("mvee group 1"), Encode(q), statement)
}

// Testimony is one replica's answer.
type Testimony struct {
	Statement []byte
	Partial
}

// Partial is a signature under one share, with the commitments to the polynomial that the share lies on.
type Partial struct {
	Commits   []GroupKey
	Signature GroupSignature
}

// SignPath is answered by replicas.
const SignPath Path[Question, Testimony] = "/v1/sign"

// ReceiptStatement is what the group says of an executed batch.
func ReceiptStatement(batch Digest, replies [][]byte) []byte {
	return Encode([]Digest{batch, Hash(Encode(replies))})
}
