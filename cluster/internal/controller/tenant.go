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

	"mvee/cluster/internal/child"
	"mvee/cluster/internal/durable"
	"mvee/cluster/internal/install"
	"mvee/cluster/internal/site"
	"mvee/cluster/internal/wire"
)

// tenant is a replica or a storage server: its process, folder, executable and keys.
type tenant struct {
	*controller
	berth      site.Berth
	command    string
	assignment func() any
	service    string       // the program that is diversified
	digest     *wire.Digest // that it must have, if the cluster has fixed one
	inherited  string       // the folder that outlives a wipe, as its contents are verified before use

	generation site.Generation
	identity   wire.Identity
	prepared   time.Time // when this generation was first started by this controller
	executable wire.Digest
	process    *child.Process // nil from a death until the restart
	since      time.Time      // of the latest start or death
}

func (t *tenant) open() error {
	record, err := t.berth.Generation()
	if errors.Is(err, fs.ErrNotExist) {
		return t.retire(1)
	}
	if err != nil {
		return err
	}
	t.generation, t.identity, t.prepared = record, record.Identity(), time.Now()
	// A key whose record of votes is lost could vote twice.
	if _, err := os.Stat(t.dir()); errors.Is(err, fs.ErrNotExist) {
		return t.retire(record.Generation + 1)
	}
	return nil
}

func (t *tenant) dir() string { return t.berth.GenerationDir(t.generation.Generation) }

func (t *tenant) report(phase wire.Phase, alerts []string) wire.Report {
	return wire.Report{Identity: t.identity, Born: t.generation.Born.UnixMilli(), Phase: phase,
		Pid: t.pid(), Executable: t.executable, Alerts: alerts}
}

// retire stops the process and replaces its keys.
func (t *tenant) retire(next uint64) error {
	t.stop()
	record, err := t.berth.NewGeneration(next)
	if err != nil {
		return err
	}
	t.generation, t.identity, t.prepared = record, record.Identity(), time.Now()
	return nil
}

func (t *tenant) start() (err error) {
	err = removeGenerations(t.berth, t.dir(), func(old string) {
		kept := filepath.Join(old, t.inherited)
		if info, err := os.Lstat(kept); err == nil && info.IsDir() {
			os.Rename(kept, filepath.Join(t.dir(), t.inherited)) // if not, its contents are fetched
			durable.SyncDir(t.dir())
			durable.SyncDir(string(t.berth))
		}
	})
	if err == nil && t.digest != nil {
		err = checkDigest(t.service, *t.digest)
	}
	if err == nil {
		t.executable, err = Diversify(t.layout, t.service, t.berth.ExecutableFile())
	}
	if err != nil {
		return err
	}
	command := exec.Command(t.layout.Self, t.command)
	command.Stdin = bytes.NewReader(wire.Encode(t.assignment()))
	t.process, err = child.Start(command)
	t.since = time.Now()
	return err
}

func removeGenerations(berth site.Berth, spared string, salvage func(dir string)) error {
	entries, err := os.ReadDir(string(berth))
	for _, entry := range entries {
		old := filepath.Join(string(berth), entry.Name())
		if !site.IsGenerationDir(entry.Name()) || old == spared {
			continue
		}
		unlock(old)
		salvage(old)
		if err := os.RemoveAll(old); err != nil {
			return fmt.Errorf("cannot wipe a generation: %w", err)
		}
	}
	return err
}

func vacate(berth site.Berth) error {
	return errors.Join(removeGenerations(berth, "", func(string) {}), os.RemoveAll(berth.KeyFile()), os.RemoveAll(berth.ExecutableFile()))
}

// unlock keeps a tenant from dodging its wipe by taking the permissions from its folders.
func unlock(dir string) {
	filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			os.Chmod(path, 0o700)
		}
		return nil
	})
}

func checkDigest(service string, digest wire.Digest) error {
	original, err := os.ReadFile(service)
	if err == nil && wire.Hash(original) != digest {
		err = fmt.Errorf("%s is not the service that the cluster was made with", service)
	}
	return err
}

// Diversify links a new executable from a service, and returns its digest.
func Diversify(layout install.Layout, service, output string) (wire.Digest, error) {
	var said strings.Builder
	command := exec.Command(layout.Mvee(), "diversify", service, "-o", output)
	command.Stderr = &said
	process, err := child.Start(command)
	if err != nil {
		return wire.Digest{}, err
	}
	if <-process.Done(); process.Status() != 0 {
		return wire.Digest{}, fmt.Errorf("cannot diversify the service (%s): %s", process.Ending(), strings.TrimSpace(said.String()))
	}
	made, err := os.ReadFile(output)
	return wire.Hash(made), errors.Join(err, os.Chmod(output, 0o700))
}

// restartIfDead reports a death at once, and after the delay starts the replica with its keys and files as they are.
func (t *tenant) restartIfDead(delay time.Duration, report func(string)) error {
	if t.process != nil && t.process.Ended() {
		log.Print("the replica ended: ", t.process.Ending())
		report("it crashed")
		t.stop()
		t.since = time.Now()
	}
	if t.process == nil && time.Since(t.since) > delay {
		return t.start()
	}
	return nil
}

// startAllowance is how much longer a replica that has just started may take to load its state.
func (t *tenant) startAllowance() time.Duration {
	if slow := time.Duration(t.site.SlowRecovery); time.Since(t.since) < slow {
		return slow
	}
	return 0
}

func (t *tenant) died() <-chan struct{} {
	if t.process == nil {
		return nil
	}
	return t.process.Done()
}

func (t *tenant) pid() int {
	if t.process == nil {
		return 0
	}
	return t.process.Pid()
}

// stop also ends whatever an intruder has started.
func (t *tenant) stop() {
	if t.process != nil {
		t.process.Kill()
		t.process = nil
	}
	child.KillStrays()
}
