package wire

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"time"
)

const (
	// MaxBatchBytes bounds the requests of one batch together, and so any single request.
	MaxBatchBytes = 1 << 20
	// MaxBatchRequests bounds their number.
	MaxBatchRequests = 4096
	// MaxSealedBytes bounds a batch as it is sent and ordered.
	MaxSealedBytes = MaxBatchBytes + 8*MaxBatchRequests
	// BatchLifetime is how long a client lets a batch wait for its place in the order.
	BatchLifetime = 30 * time.Second

	batchContext = "mvee batch 1"
)

// Batch is what a client signs and the replicas order. A session has one batch outstanding at a time.
type Batch struct {
	_        struct{} `cbor:",toarray"`
	Sender   Key
	Session  [16]byte
	Sequence uint64
	Deadline int64 // Unix milliseconds; the batch never takes effect after this agreed time
	Requests [][]byte
}

// Sealed is a batch with the bytes that it travels as: a signature, then the encoded batch.
type Sealed struct {
	Batch
	Bytes  []byte
	Digest Digest
	Origin Digest // names the session; includes the sender, so that nobody can use another's
}

// Seal signs a batch for one cluster.
func Seal(cluster Digest, key ed25519.PrivateKey, batch Batch) *Sealed {
	batch.Sender = KeyOf(key)
	body := Encode(batch)
	sealed := describe(batch, body)
	sealed.Bytes = append(ed25519.Sign(key, sealed.signedBytes(cluster)), body...)
	return sealed
}

// Unseal parses a batch and checks its limits. It leaves the signature to Verify.
func Unseal(data []byte) (*Sealed, error) {
	if len(data) < ed25519.SignatureSize || len(data) > MaxSealedBytes {
		return nil, fmt.Errorf("a batch cannot be %d bytes long", len(data))
	}
	body := data[ed25519.SignatureSize:]
	batch, err := Decode[Batch](body)
	if err != nil {
		return nil, err
	}
	if err := CheckRequests(batch.Requests); err != nil {
		return nil, err
	}
	sealed := describe(batch, body)
	sealed.Bytes = data
	return sealed, nil
}

// Verify checks that the batch's sender signed it for this cluster.
func (s *Sealed) Verify(cluster Digest) error {
	if !ed25519.Verify(s.Sender[:], s.signedBytes(cluster), s.Bytes[:ed25519.SignatureSize]) {
		return errors.New("the batch's signature is wrong")
	}
	return nil
}

// CheckRequests says why the requests do not make one batch.
func CheckRequests(requests [][]byte) error {
	if len(requests) > MaxBatchRequests {
		return fmt.Errorf("a batch holds at most %d requests, not %d", MaxBatchRequests, len(requests))
	}
	if size := TotalSize(requests); size > MaxBatchBytes {
		return fmt.Errorf("requests of %d bytes exceed the limit of %d", size, MaxBatchBytes)
	}
	return nil
}

// TotalSize adds up the lengths.
func TotalSize(items [][]byte) (size int) {
	for _, item := range items {
		size += len(item)
	}
	return size
}

// Describe is Seal without a signature.
func Describe(batch Batch) *Sealed { return describe(batch, Encode(batch)) }

func describe(batch Batch, body []byte) *Sealed {
	return &Sealed{Batch: batch, Digest: Hash(body), Origin: Hash(batch.Sender[:], batch.Session[:])}
}

func (s *Sealed) signedBytes(cluster Digest) []byte {
	return append(append([]byte(batchContext), cluster[:]...), s.Digest[:]...)
}
