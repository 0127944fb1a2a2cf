package wire

import (
	"bytes"
	"reflect"
	"slices"
	"testing"
)

var (
	testCluster = Digest{1}
	testKey     = Secret{Seed: Digest{2}}.LinkKey()
	testBatch   = Seal(testCluster, testKey, Batch{Sequence: 7, Deadline: 9, Requests: [][]byte{[]byte("one"), {}}})
)

func TestEveryByteOfABatchIsSigned(t *testing.T) {
	for index := range testBatch.Bytes {
		changed := bytes.Clone(testBatch.Bytes)
		changed[index] ^= 1
		if batch, err := Unseal(changed); err == nil && batch.Verify(testCluster) == nil {
			t.Error("accepted a change to byte ", index)
		}
	}
	batch, err := Unseal(testBatch.Bytes)
	if err != nil || batch.Verify(testCluster) != nil || !reflect.DeepEqual(batch, testBatch) {
		t.Fatalf("the batch came back as %+v, %v", batch, err)
	}
	if batch.Verify(Digest{3}) == nil {
		t.Error("another cluster accepts it")
	}
}

func TestAnEmptyReplyStaysDifferentFromADeclinedOne(t *testing.T) {
	replies, err := Decode[[][]byte](Encode([][]byte{nil, {}}))
	if err != nil || replies[0] != nil || replies[1] == nil {
		t.Errorf("got %#v, %v", replies, err)
	}
}

func TestAGenerationHasThreeDifferentKeys(t *testing.T) {
	identity := NewSecret(1).Identity()
	if identity.Voting == identity.Gossip || identity.Voting == identity.Link || identity.Gossip == identity.Link {
		t.Error(identity)
	}
}

func FuzzUnseal(f *testing.F) {
	f.Add(testBatch.Bytes)
	f.Add(Seal(testCluster, testKey, Batch{Requests: slices.Repeat([][]byte{{}}, MaxBatchRequests+1)}).Bytes)
	f.Fuzz(func(t *testing.T, data []byte) {
		batch, err := Unseal(data)
		if err != nil {
			return
		}
		if len(batch.Requests) > MaxBatchRequests || TotalSize(batch.Requests) > MaxBatchBytes {
			t.Error("accepted a batch beyond the limits")
		}
		if batch.Verify(testCluster) == nil && batch.Digest != testBatch.Digest {
			t.Error("accepted a forgery")
		}
	})
}
