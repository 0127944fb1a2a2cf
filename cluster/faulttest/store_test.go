package faulttest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mvee/cluster/internal/admin"
	"mvee/cluster/internal/await"
	"mvee/cluster/internal/membership"
	"mvee/cluster/internal/object"
	"mvee/cluster/internal/storage"
	"mvee/cluster/internal/trust"
	"mvee/cluster/internal/wire"
	"mvee/cluster/store"
)

// Enough to have some on every arc.
const storeKeys = 40

func (c *cluster) openStore() *store.Client {
	objects, err := store.Open(c.Dir)
	must(c.t, err)
	c.t.Cleanup(objects.Close)
	return objects
}

func (c *cluster) recordStore() *history {
	return c.recordWith([]string{"GET", "GET", "SET"}, storeKeys, func() performer {
		objects := c.openStore()
		return func(ctx context.Context, call counterCall) (string, error) {
			name := fmt.Sprint("register-", call.key)
			if call.command == "SET" {
				return "+OK", objects.Write(ctx, name, strings.NewReader(fmt.Sprint(call.value)))
			}
			value, err := whole(ctx)(objects.Read(ctx, objects.Writer(), name))
			if errors.Is(err, store.ErrNotFound) {
				return "$-1", nil
			}
			return string(value), err
		}
	})
}

func whole(ctx context.Context) func(*store.Content, error) ([]byte, error) {
	return func(content *store.Content, err error) ([]byte, error) {
		if err != nil {
			return nil, err
		}
		return content.Bytes(ctx)
	}
}

func contentOf(size int) []byte {
	content := make([]byte, size)
	rand.NewChaCha8(wire.Hash(wire.Encode(size))).Read(content)
	return content
}

// fill writes objects that nobody touches again, so that only handovers keep them. It returns their check.
func (c *cluster) fill(sizes ...int) func() {
	objects, ctx := c.openStore(), c.t.Context()
	for size := range 100 {
		sizes = append(sizes, size)
	}
	ids := map[int]store.ID{}
	for _, size := range sizes {
		var err error
		ids[size], err = objects.Put(ctx, bytes.NewReader(contentOf(size)))
		must(c.t, err)
		must(c.t, objects.Write(ctx, fmt.Sprint("kept-", size), strings.NewReader("an old version")))
		must(c.t, objects.Write(ctx, fmt.Sprint("kept-", size), bytes.NewReader(contentOf(size))))
	}
	return func() {
		c.t.Helper()
		for size, id := range ids {
			byHash, hashErr := whole(ctx)(objects.Get(ctx, id))
			byName, nameErr := whole(ctx)(objects.Read(ctx, objects.Writer(), fmt.Sprint("kept-", size)))
			if err := errors.Join(hashErr, nameErr); err != nil || !bytes.Equal(byHash, contentOf(size)) || !bytes.Equal(byName, byHash) {
				c.t.Fatalf("the object of %d bytes is lost: %v", size, err)
			}
		}
	}
}

func (c *cluster) configuration() *membership.Signed {
	key, err := c.ClientKey()
	must(c.t, err)
	ctx, cancel := context.WithCancel(c.t.Context())
	defer cancel()
	latest, err := admin.Open(ctx, c.Site, key).Members(ctx)
	must(c.t, err)
	return latest
}

func (c *cluster) storeGeneration(host int) uint64 {
	record, _ := c.StoreBerth(host).Generation()
	return record.Generation
}

func TestTheStoreLosesNothingWithALiarInEveryGroup(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "3s", "--evict-after", "10s")
	c.ProbeLoad = 10 // so that a committee comes to probe the odd hosts
	must(t, c.SaveConfig())
	// The ring of eight is 13 10 7 12 9 6 11 8. The second liar lies only from when the first is four places away.
	c.environment = []string{storageLiarsVariable + "=7"}
	c.startAll()
	c.add(4)
	c.untilServing(4)
	check, load := c.fill(1<<20), c.recordStore()
	load.advance()
	c.add(4)
	c.untilServing(8)

	c.environment = []string{storageLiarsVariable + "=7 11"}
	c.hosts[11].Kill()
	c.start(11)
	for arc := range c.configuration().Arcs() {
		if arc.Old.Has(7) == arc.Old.Has(11) {
			t.Fatal("not one liar in the group at ", arc.First)
		}
	}
	load.advance()
	check()

	// Each of these keeps the liars four apart.
	c.add(1)
	c.untilServing(9)
	if latest := c.configuration(); len(latest.Header.Committees) != 1 || latest.Probes(0, 9) {
		t.Fatal("the group still probes host 9")
	}
	c.hosts[9].Kill()
	c.untilServing(8)
	load.advance()
	c.until("every server has been refreshed", func() bool {
		return !slices.ContainsFunc([]int{6, 7, 8, 10, 11, 12, 13, 14}, func(host int) bool { return c.storeGeneration(host) < 2 })
	})
	load.check()
	check()
	c.expectLogged("lied about keeping an object", "lied about the latest version", "lied about an object's content", "lied about its list")
}

func TestTheStoreAsItsUsersSeeIt(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "1h")
	c.startAll()
	c.members()
	expectReason(t, "needs 4 running servers")(c.command("get", "--name", "early"))
	c.add(4)
	c.untilServing(4)
	check := c.fill(8159, 8160, 8161, 512<<10-1, 512<<10, 512<<10+1, 3<<20)
	putsAndGetsFiles(c)
	refusesForgedAndReplayedCommands(c)
	refusesForgedAndStaleObjects(c)

	c.killAll()
	must(t, os.RemoveAll(filepath.Join(c.StoreBerth(6).GenerationDir(c.storeGeneration(6)), storage.ObjectsFolder)))
	c.startAll()
	for host := 6; host < 10; host++ {
		c.start(host)
	}
	c.until("the server that lost its disk has copied from its group", func() bool {
		_, err := os.Stat(filepath.Join(c.StoreBerth(6).GenerationDir(c.storeGeneration(6)), storage.ObjectsFolder, "whole"))
		return err == nil
	})
	check()

	// Only that server's copies are left to hand over.
	expectReason(t, "needs 4 running servers")(c.command("remove", "7"))
	for host := 7; host < 10; host++ {
		c.hosts[host].Kill()
	}
	if table := c.succeed("members", "--probe"); strings.Count(table, "unreachable") != 3 {
		t.Error(table)
	}
	c.add(4)
	c.until("the lost servers are given up", func() bool {
		_, err := c.command("remove", "7", "8", "9", "--lost")
		return err == nil
	})
	c.untilServing(5)
	c.succeed("remove", "6", "--wait")
	check()
	c.until("the removed server has deleted its objects", func() bool {
		_, err := os.Stat(string(c.StoreBerth(6)))
		return err != nil
	})
}

func putsAndGetsFiles(c *cluster) {
	dir, content := c.t.TempDir(), contentOf(9<<20)
	input, output := filepath.Join(dir, "in"), filepath.Join(dir, "out")
	must(c.t, os.WriteFile(input, content, 0o600))
	hash := strings.TrimSpace(c.succeed("put", input))
	c.succeed("put", input, "--name", "a name")
	c.succeed("get", "--name", "a name", "-o", output)
	expectReason(c.t, "no such object")(c.command("get", wire.Digest{}.String(), "-o", output))
	expectReason(c.t, "no such object")(c.command("get", "--name", "a name", "--writer", wire.Key{}.String()))
	expectReason(c.t, "not a hash")(c.command("get", "a name"))
	expectReason(c.t, "is a directory")(c.command("put", dir))
	if written, err := os.ReadFile(output); err != nil || !bytes.Equal(written, content) || c.succeed("get", hash) != string(content) {
		c.t.Error("the file did not come back: ", err)
	}
	shell(c.t, "%q get %q %s --progress 2>&1 >/dev/null | grep -q %%", c.layout.Self, c.Dir, hash)
}

func refusesForgedAndStaleObjects(c *cluster) {
	key, err := c.ClientKey()
	must(c.t, err)
	latest, ctx := c.configuration(), c.t.Context()
	var changed await.Signal
	server := trust.NewGroup(&c.Config).Follow(ctx, key, latest.Member(6).Place, &changed)
	must(c.t, changed.Until(ctx, server.Settled))
	put := func(layout uint64, offered *object.Object) (string, error) {
		call := object.Put{Layout: layout, ID: object.IDOf(wire.KeyOf(key), "guarded"), Object: wire.Encode(offered)}
		reason, err := trust.Ask(ctx, server, object.PutPath, call)
		if reason != "" {
			err = errors.New(reason)
		}
		return reason, err
	}
	layout, second := latest.Header.Layout, object.Sign(c.ID, key, "guarded", 2, nil)
	_, err = put(layout, second)
	must(c.t, err)
	expectReason(c.t, "replay")(put(layout, second))
	expectReason(c.t, "version 1 is stale")(put(layout, object.Sign(c.ID, key, "guarded", 1, nil)))
	expectReason(c.t, "is stale: the ring is at")(put(layout-1, object.Sign(c.ID, key, "guarded", 3, nil)))
	second.Counter++
	expectReason(c.t, "forged")(put(layout, second))
	expectReason(c.t, "may not call")(trust.Ask(ctx, server, object.ListPath, object.List{Layout: layout}))
}
