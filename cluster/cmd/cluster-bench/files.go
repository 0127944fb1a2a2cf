package main

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"io"
	"io/fs"
	mathrand "math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"mvee/cluster/internal/checkpoint"
	"mvee/cluster/internal/gateway"
	"mvee/cluster/internal/nfs"
	"mvee/cluster/internal/nfs/nfstest"
	"mvee/cluster/internal/single"
	"mvee/cluster/internal/status"
)

const (
	largeFileSize = 64 << 20
	parallelJobs  = 32
)

var storedMegabytes = flag.Int64("stored", 1000, "the megabytes with which the recovery of files is measured")

func init() {
	parts["files"] = bench.files
	parts["files-recovery"] = bench.filesRecovery
}

// share is a gateway, and libnfs as its client.
type share struct {
	tree    nfstest.Tree
	address string
}

func (b bench) share(backend gateway.Backend) (share, context.CancelFunc) {
	ctx, stop := context.WithCancel(context.Background())
	return share{must(nfstest.BuildTree(b.scratch)), must(nfstest.Serve(ctx, backend, nfs.Options{}))}, stop
}

func timed(work func()) time.Duration {
	started := time.Now()
	work()
	return time.Since(started)
}

func (s share) copy(direction, from, to string, jobs int) time.Duration {
	return timed(func() { must(0, s.tree.Run(context.Background(), s.address, direction, from, to, fmt.Sprint(jobs))) })
}

type copying struct {
	source string
	jobs   int
}

// roundTrips returns the times of each copy in and back out, and checks what comes back.
func (b bench) roundTrips(backend gateway.Backend, works []copying) (times []time.Duration) {
	s, stop := b.share(backend)
	defer stop()
	for index, work := range works {
		name, back := fmt.Sprint("/", index), filepath.Join(b.scratch, "back")
		times = append(times, s.copy("put", work.source, name, work.jobs), s.copy("get", name, back, work.jobs))
		must(0, nfstest.Compare(work.source, back))
		must(0, os.RemoveAll(back))
	}
	return times
}

func (b bench) randomFile(size int64) string {
	file := must(os.CreateTemp(b.scratch, "random-"))
	must(io.CopyN(file, rand.Reader, size))
	must(0, file.Close())
	return file.Name()
}

func (c copying) String() string {
	var files, size int64
	must(0, filepath.WalkDir(c.source, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files, size = files+1, size+must(entry.Info()).Size()
		}
		return err
	}))
	return fmt.Sprintf("%d files, %.0f MB, %d at a time", files, float64(size)/1e6, c.jobs)
}

// files copies parts of Go's own source, and one large file.
func (b bench) files() {
	source := filepath.Join(strings.TrimSpace(string(must(exec.Command("go", "env", "GOROOT").Output()))), "src")
	works := []copying{{source + "/net/http", 1}, {source + "/crypto", parallelJobs}, {b.randomFile(largeFileSize), 1}}

	alone := must(single.Start(b.layout, b.layout.Service("files"), must(os.MkdirTemp(b.scratch, "single-"))))
	baseline := b.roundTrips(alone, works)
	alone.Close()
	compare := func(name string, live liveCluster) {
		defer live.stop()
		times := b.roundTrips(live.client, works)
		fmt.Printf("%s: %d refreshes, %d reads ordered\n", name, live.status().Epoch, live.client.OrderedReads())
		for index, took := range times {
			fmt.Printf("=> %-3s %-36s one instance %6.2f s   cluster %6.2f s   ratio %5.1f\n", []string{"in", "out"}[index%2],
				works[index/2], baseline[index].Seconds(), took.Seconds(), float64(took)/float64(baseline[index]))
		}
		fmt.Println()
	}
	compare("calm", b.startFiles(never, b.layout.Mvee(), "cluster"))
	liar := filepath.Join(b.scratch, "lying-cluster")
	must(exec.Command("go", "build", "-o", liar, "mvee/cluster/internal/nfs/nfstest/lying-cluster").Output())
	compare(fmt.Sprintf("one replica lies, epoch %v", *epoch), b.startFiles(*epoch, liar))
}

func (b bench) startFiles(epoch time.Duration, program ...string) liveCluster {
	live := up(b.newSite(epoch, "--service", "files"), program...)
	must(0, firstError(live.client.Execute(context.Background(), nil)))
	return live
}

// filesRecovery times the refresh of a replica that has missed more and more of a large store.
func (b bench) filesRecovery() {
	const fileSize, writers, writesEach, writeSize = 50_000_000, 50, 40, 4096
	live := b.startFiles(never, b.layout.Mvee(), "cluster")
	defer live.stop()
	replicated, stop := b.share(live.client)
	defer stop()
	files := int(*storedMegabytes * 1e6 / fileSize)
	var filling time.Duration
	for index := range files {
		source := b.randomFile(fileSize)
		filling += replicated.copy("put", source, fmt.Sprint("/", index), 1)
		must(0, os.Remove(source))
	}
	fmt.Printf("=> stored %d MB in %.0f s\n", *storedMegabytes, filling.Seconds())

	live.timeRefresh("after the last writes", func(status.Replica) {})
	live.timeRefresh("nothing changed", func(status.Replica) {})
	live.timeRefresh(fmt.Sprintf("%d scattered writes of 4 KiB missed", writers*writesEach), func(status.Replica) {
		var group sync.WaitGroup
		for range writers {
			group.Go(func() {
				writer, data := must(nfstest.Dial(replicated.address)), make([]byte, writeSize)
				defer writer.Close()
				writer.User.Uid = uint32(os.Getuid())
				for range writesEach {
					rand.Read(data)
					file := must(writer.Lookup(nfstest.In(nfstest.Handle{}, fmt.Sprint(mathrand.IntN(files)))))
					must(0, writer.WriteAt(file, writeSize*mathrand.Uint64N(fileSize/writeSize), data))
				}
			})
		}
		group.Wait()
	})
	live.timeRefresh("its chunks lost", func(victim status.Replica) {
		must(0, os.RemoveAll(filepath.Join(live.ReplicaBerth(victim.Slot).GenerationDir(victim.Generation), checkpoint.ChunksFolder)))
	})
	fmt.Println()
}

// timeRefresh stops a replica for a while, and measures from its death until its successor is healthy.
func (l liveCluster) timeRefresh(name string, meanwhile func(status.Replica)) {
	victim := l.awaitHealthy(0)
	must(0, syscall.Kill(victim.Pid, syscall.SIGSTOP))
	meanwhile(victim)
	must(0, syscall.Kill(victim.Pid, syscall.SIGKILL))
	var successor status.Replica
	took := timed(func() { successor = l.awaitHealthy(victim.Generation + 1) })
	fmt.Printf("=> refresh, %-40s %5.1f s; fetched %7.2f MB, verified %6.1f MB of its own\n",
		name+":", took.Seconds(), float64(successor.Fetched)/1e6, float64(successor.Reused)/1e6)
}

func (l liveCluster) awaitHealthy(generation uint64) status.Replica {
	for ; ; time.Sleep(100 * time.Millisecond) {
		if first := l.status().Replicas[0]; first.Healthy && first.Generation >= generation {
			return first
		}
	}
}
