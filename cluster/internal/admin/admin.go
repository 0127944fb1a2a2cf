// Package admin shows and changes a cluster's members.
package admin

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"time"

	"mvee/cluster/client"
	"mvee/cluster/internal/await"
	"mvee/cluster/internal/ledger"
	"mvee/cluster/internal/membership"
	"mvee/cluster/internal/news"
	"mvee/cluster/internal/site"
	"mvee/cluster/internal/trust"
	"mvee/cluster/internal/wire"
)

const patience = 15 * time.Second

// Console is a connection to the group, under the administrator's key or a client's.
type Console struct {
	site      *site.Site
	key       ed25519.PrivateKey
	directory *trust.Directory
	cluster   *client.Client
	archive   membership.Archive
}

// Open lasts until the context ends.
func Open(ctx context.Context, cluster *site.Site, key ed25519.PrivateKey) *Console {
	group := trust.GroupOf(cluster)
	console := &Console{site: cluster, key: key, directory: group.Watch(ctx, key).KeepLease(ctx)}
	console.cluster = client.Over(ctx, console.directory, key)
	go news.ForClient(group, key, &console.archive).Run(ctx)
	return console
}

// Key returns the group's key, after Members has succeeded.
func (c *Console) Key() wire.GroupKey { return *c.directory.Known().Key }

// Members returns a configuration that is no older than the call.
func (c *Console) Members(ctx context.Context) (*membership.Signed, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	c.directory.Settle(ctx)
	header, err := c.directory.Renew(ctx)
	for err != nil && await.Sleep(ctx, 100*time.Millisecond) {
		var again error
		if header, again = c.directory.Renew(ctx); ctx.Err() == nil {
			err = again
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the cluster is stopped, starting or cut off: %w", err)
	}
	return c.Until(ctx, func(latest *membership.Signed) bool { return latest.Epoch() >= header.Epoch })
}

// Until waits for a configuration that meets the condition.
func (c *Console) Until(ctx context.Context, holds func(*membership.Signed) bool) (latest *membership.Signed, err error) {
	err = c.archive.Changed.Until(ctx, func() bool {
		latest = c.archive.Latest()
		return latest != nil && holds(latest)
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("the new configuration has not arrived in time")
	}
	return latest, err
}

// Refusal is the group's reason for not carrying out a command.
type Refusal string

func (r Refusal) Error() string { return "the group refuses: " + string(r) }

// Order signs a command and waits for the group's answer.
func (c *Console) Order(ctx context.Context, command membership.Command) error {
	results, err := c.cluster.Execute(ctx, wire.Encode(ledger.Command{Members: &command}))
	if err != nil {
		return err
	}
	if len(results[0].Reply) > 0 {
		return Refusal(results[0].Reply)
	}
	return results[0].Err
}

// Add makes the folders of new servers, at the named addresses or else so many on loopback, and makes them members.
func (c *Console) Add(ctx context.Context, names []string, count int) (added []wire.Place, err error) {
	lock, err := site.Lock(ctx, c.site.Dir, "another command is adding servers")
	if err != nil {
		return nil, err
	}
	defer lock.Unlock()
	latest, err := c.Members(ctx)
	if err != nil {
		return nil, err
	}
	places := c.site.Founders()
	for _, member := range latest.Members {
		places = append(places, member.Place)
	}
	addresses, err := c.site.PlanServers(names, count, places)
	if err != nil {
		return nil, err
	}
	// The keys are on disk before the group hears of them.
	for index, address := range addresses {
		place, err := c.site.NewServer(int(latest.Header.NextID)+index, address)
		if err != nil {
			return nil, err
		}
		added = append(added, place)
	}
	err = c.Order(ctx, membership.Command{Add: added})
	if _, refused := errors.AsType[Refusal](err); refused {
		for _, place := range added {
			os.RemoveAll(c.site.HostDir(int(place.ID)))
		}
	}
	if err != nil {
		return nil, err
	}
	_, err = c.Until(ctx, func(next *membership.Signed) bool { return next.Header.NextID > added[len(added)-1].ID })
	return added, err
}
