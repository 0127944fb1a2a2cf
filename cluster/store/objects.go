package store

import (
	"context"
	"maps"
	"slices"
	"time"

	"mvee/cluster/internal/membership"
	"mvee/cluster/internal/object"
	"mvee/cluster/internal/trust"
	"mvee/cluster/internal/wire"
)

func everyServer(owners membership.Owners) int { return len(owners.Old) + len(owners.New) }

func smallestQuorum(owners membership.Owners) int {
	if owners.Moving() {
		return everyServer(owners)
	}
	return len(owners.Old) - len(owners.Old)/3
}

// write returns when a quorum has this version or a newer one.
func (c *Client) write(ctx context.Context, id ID, encoded []byte) error {
	_, err := phase[string]{id: id, first: everyServer,
		ask: func(ctx context.Context, server *trust.Contact, layout uint64) (string, error) {
			return trust.Ask(ctx, server, object.PutPath, object.Put{Layout: layout, ID: id, Object: encoded})
		}}.run(ctx, c)
	return err
}

func (c *Client) putImmutable(ctx context.Context, data []byte) (ID, error) {
	made := object.Object{Data: data}
	id := made.Entry().ID
	return id, c.write(ctx, id, wire.Encode(made))
}

// getImmutable needs only one server that has the object. A forged one counts as an answer that has none.
func (c *Client) getImmutable(ctx context.Context, id ID, hedge time.Duration) ([]byte, error) {
	result, err := phase[*object.Object]{id: id, hedge: hedge, first: func(membership.Owners) int { return 1 },
		ended: func(found *object.Object) bool { return found != nil },
		ask: func(ctx context.Context, server *trust.Contact, layout uint64) (*object.Object, error) {
			encoded, err := trust.Ask(ctx, server, object.GetPath, object.Get{Layout: layout, ID: id})
			if found, _, forged := object.Parse(c.directory.Config.ID, id, encoded); forged == nil && found.Writer == nil {
				return found, err
			}
			return nil, err
		}}.run(ctx, c)
	if err != nil {
		return nil, err
	}
	for _, found := range result.answers {
		if found != nil {
			return found.Data, nil
		}
	}
	return nil, ErrNotFound
}

// newest is the latest version of a mutable object that a quorum knows.
type newest struct {
	*object.Object // nil if there is none
	encoded        string
	settled        bool // the whole quorum has it
}

func (c *Client) query(ctx context.Context, id ID) (best newest, err error) {
	result, err := phase[string]{id: id, first: smallestQuorum,
		ask: func(ctx context.Context, server *trust.Contact, layout uint64) (string, error) {
			encoded, err := trust.Ask(ctx, server, object.GetPath, object.Get{Layout: layout, ID: id})
			return string(encoded), err
		}}.run(ctx, c)
	if err != nil {
		return best, err
	}
	distinct := slices.Compact(slices.Sorted(maps.Values(result.answers)))
	// Honest servers check the signature before they keep an object, and a quorum has one of those.
	if len(distinct) == 1 && len(result.answers) > c.directory.Config.Faults() {
		if found, err := wire.Decode[object.Object]([]byte(distinct[0])); err == nil {
			return newest{&found, distinct[0], true}, nil
		}
	}
	var version object.Version
	for _, encoded := range distinct {
		found, entry, forged := object.Parse(c.directory.Config.ID, id, []byte(encoded))
		if forged == nil && (best.Object == nil || entry.Version.Compare(version) > 0) {
			best.Object, best.encoded, version = found, encoded, entry.Version
		}
	}
	best.settled = result.quorate(func(encoded string) bool { return encoded == best.encoded })
	return best, nil
}

func (c *Client) putMutable(ctx context.Context, name string, data []byte) error {
	id, counter := object.IDOf(c.Writer(), name), uint64(1)
	latest, err := c.query(ctx, id)
	if err != nil {
		return err
	}
	if latest.Object != nil {
		counter += latest.Counter
	}
	return c.write(ctx, id, wire.Encode(object.Sign(c.directory.Config.ID, c.key, name, counter, data)))
}

// getMutable completes a write that it has seen in part, so that no later read can miss it.
func (c *Client) getMutable(ctx context.Context, id ID) ([]byte, error) {
	latest, err := c.query(ctx, id)
	switch {
	case err != nil:
		return nil, err
	case latest.Object == nil:
		return nil, ErrNotFound
	case !latest.settled:
		err = c.write(ctx, id, []byte(latest.encoded))
	}
	return latest.Data, err
}
