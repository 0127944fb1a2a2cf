package client

import (
	"context"
	"errors"
	"fmt"

	"mvee/cluster/internal/await"
	"mvee/cluster/internal/threshold"
	"mvee/cluster/internal/wire"
)

const proofVersion = 1

// GroupKey is the cluster's BLS public key. It never changes. As text it is hexadecimal.
type GroupKey = wire.GroupKey

// Receipt shows anyone who knows the group's key that the service gave this reply to this request.
type Receipt struct{ Request, Reply, Proof []byte }

type proof struct {
	Version   int
	Batch     wire.Batch // without its request
	Signature wire.GroupSignature
}

// Key returns the group's key, waiting until the replicas have made it.
func (c *Client) Key(ctx context.Context) (GroupKey, error) {
	if err := c.directory.Changed.Until(ctx, func() bool { return c.directory.Known().Key != nil }); err != nil {
		return GroupKey{}, err
	}
	return *c.directory.Known().Key, nil
}

// Certify is Execute for one request whose reply the group signs. If only the signature fails, the receipt has the
// reply and no proof.
func (c *Client) Certify(ctx context.Context, request []byte) (Receipt, error) {
	if err := wire.CheckRequests([][]byte{request}); err != nil {
		return Receipt{}, err
	}
	// Replicas keep only a session's latest replies, so this one has a session of its own.
	single := Client{directory: c.directory, key: c.key}
	single.lifetime, single.close = context.WithCancel(ctx)
	defer single.close()
	defer context.AfterFunc(c.lifetime, single.close)()
	own, sent := newSession(&single), &call{requests: [][]byte{append([]byte{}, request...)}}
	own.order([]*call{sent})
	receipt := Receipt{Request: request, Reply: sent.results[0].Reply}
	if err := sent.results[0].Err; err != nil {
		return Receipt{}, err
	}
	made := proof{Version: proofVersion,
		Batch: wire.Batch{Sender: wire.KeyOf(c.key), Session: own.id, Sequence: own.sequence, Deadline: own.deadline.UnixMilli()}}
	question, _ := receipt.claim(made.Batch)
	ctx, cancel := context.WithDeadline(single.lifetime, own.deadline.Add(wire.BatchLifetime))
	defer cancel()
	for {
		var err error
		if _, made.Signature, err = c.directory.Gather(ctx, question); err == nil {
			receipt.Proof = wire.Encode(made)
			return receipt, receipt.Verify(*c.directory.Known().Key)
		}
		if !await.Sleep(ctx, retryPause) {
			return receipt, fmt.Errorf("the request took effect, but its reply was not signed: %w", err)
		}
	}
}

func (r Receipt) claim(batch wire.Batch) (wire.Question, []byte) {
	batch.Requests = [][]byte{append([]byte{}, r.Request...)}
	described := wire.Describe(batch)
	return wire.Question{Topic: wire.OnReceipt, Subject: described.Origin},
		wire.ReceiptStatement(described.Digest, [][]byte{append([]byte{}, r.Reply...)})
}

// Verify needs neither the cluster nor its folder.
func (r Receipt) Verify(key GroupKey) error {
	given, err := wire.Decode[proof](r.Proof)
	if err != nil || given.Version != proofVersion {
		return errors.New("the receipt's proof is malformed, or of another version")
	}
	question, statement := r.claim(given.Batch)
	if err := threshold.Verify(key, question.Message(statement), given.Signature); err != nil {
		return fmt.Errorf("the receipt is forged: %w", err)
	}
	return nil
}
