package controller

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"mvee/cluster/internal/checkpoint"
	"mvee/cluster/internal/child"
	"mvee/cluster/internal/install"
	"mvee/cluster/internal/replica"
	"mvee/cluster/internal/site"
	"mvee/cluster/internal/wire"
)

// host is the replica's process, folder, executable and keys.
type host struct {
	site   *site.Site
	slot   int
	layout install.Layout

	generation site.Generation
	identity   wire.Identity
	prepared   time.Time // when this generation was first started by this controller
	executable wire.Digest
	process    *child.Process // nil from a death until the restart
	since      time.Time      // of the latest start or death
}

func openHost(cluster *site.Site, slot int, layout install.Layout) (*host, error) {
	if err := child.AdoptOrphans(); err != nil {
		return nil, err
	}
	record, err := cluster.Generation(slot)
	if err != nil {
		return nil, err
	}
	h := &host{site: cluster, slot: slot, layout: layout, generation: record, identity: record.Identity(), prepared: time.Now()}
	// A key whose record of votes is lost could vote twice.
	if _, err := os.Stat(h.dir()); errors.Is(err, fs.ErrNotExist) {
		if err := h.retire(record.Generation + 1); err != nil {
			return nil, err
		}
	}
	return h, h.start()
}

func (h *host) dir() string { return h.site.ReplicaDir(h.slot, h.generation.Generation) }

// retire stops the replica and replaces its keys.
func (h *host) retire(next uint64) error {
	h.stop()
	record, err := h.site.NewGeneration(h.slot, next)
	if err != nil {
		return err
	}
	h.generation, h.identity, h.prepared = record, record.Identity(), time.Now()
	return nil
}

func (h *host) start() (err error) {
	if err := h.removeEarlierGenerations(); err != nil {
		return fmt.Errorf("cannot wipe the replica: %w", err)
	}
	if h.executable, err = Diversify(h.layout, h.site.ServiceFile(), h.site.Service, h.site.ExecutableFile(h.slot)); err != nil {
		return err
	}
	command := exec.Command(h.layout.Self, "replica")
	command.Stdin = bytes.NewReader(wire.Encode(replica.Assignment{Config: h.site.Config, Slot: h.slot,
		Secret: h.generation.Secret, Dir: h.dir(), Executable: h.site.ExecutableFile(h.slot)}))
	h.process, err = child.Start(command)
	h.since = time.Now()
	return err
}

// removeEarlierGenerations spares only the chunks, which the replica checks against the agreed root before use.
func (h *host) removeEarlierGenerations() error {
	entries, err := os.ReadDir(h.site.HostDir(h.slot))
	for _, entry := range entries {
		old := filepath.Join(h.site.HostDir(h.slot), entry.Name())
		if !site.IsReplicaDir(entry.Name()) || old == h.dir() {
			continue
		}
		unlock(old)
		chunks := filepath.Join(old, checkpoint.ChunksFolder)
		if info, err := os.Lstat(chunks); err == nil && info.IsDir() {
			os.Rename(chunks, filepath.Join(h.dir(), checkpoint.ChunksFolder)) // if not, they are fetched
		}
		if err := os.RemoveAll(old); err != nil {
			return err
		}
	}
	return err
}

// unlock keeps a replica from dodging its wipe by taking the permissions from its folders.
func unlock(dir string) {
	filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			os.Chmod(path, 0o700)
		}
		return nil
	})
}

// Diversify links a new executable from a service whose digest must be the given one, and returns the new digest.
func Diversify(layout install.Layout, service string, digest wire.Digest, output string) (wire.Digest, error) {
	original, err := os.ReadFile(service)
	if err != nil {
		return wire.Digest{}, err
	}
	if wire.Hash(original) != digest {
		return wire.Digest{}, fmt.Errorf("%s is not the service that the cluster was made with", service)
	}
	if said, err := exec.Command(layout.Mvee(), "diversify", service, "-o", output).CombinedOutput(); err != nil {
		return wire.Digest{}, fmt.Errorf("cannot diversify the service (%w): %s", err, strings.TrimSpace(string(said)))
	}
	made, err := os.ReadFile(output)
	return wire.Hash(made), errors.Join(err, os.Chmod(output, 0o700))
}

// restartIfDead reports a death at once, and after the delay starts the replica with its keys and files as they are.
func (h *host) restartIfDead(delay time.Duration, report func(string)) error {
	if h.process != nil && h.process.Ended() {
		log.Print("the replica ended: ", h.process.Ending())
		report("it crashed")
		h.stop()
		h.since = time.Now()
	}
	if h.process == nil && time.Since(h.since) > delay {
		return h.start()
	}
	return nil
}

// startAllowance is how much longer a replica that has just started may take to load its state.
func (h *host) startAllowance() time.Duration {
	if slow := time.Duration(h.site.SlowRecovery); time.Since(h.since) < slow {
		return slow
	}
	return 0
}

func (h *host) died() <-chan struct{} {
	if h.process == nil {
		return nil
	}
	return h.process.Done()
}

func (h *host) pid() int {
	if h.process == nil {
		return 0
	}
	return h.process.Pid()
}

// stop also ends whatever an intruder has started.
func (h *host) stop() {
	if h.process != nil {
		h.process.Kill()
		h.process = nil
	}
	child.KillDescendants()
}
