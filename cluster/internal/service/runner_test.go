package service

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"mvee/cluster/client"
	"mvee/cluster/internal/checkpoint"
	"mvee/cluster/internal/install"
	"mvee/cluster/internal/wire"
)

// fixture is a real service under the real monitor, with its checkpoints.
type fixture struct {
	*Runner
	t     *testing.T
	store *checkpoint.Store
	root  wire.Digest
	now   int64
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T) *fixture {
	if os.Getenv("MVEE_BIN") == "" {
		t.Setenv("MVEE_BIN", "../../../build/bin")
	}
	layout, err := install.Find()
	must(t, err)
	f, dir := &fixture{t: t, now: 1_000_000}, t.TempDir()
	f.store, err = checkpoint.Open(t.TempDir())
	must(t, err)
	f.root, err = f.store.Capture(nil, dir)
	must(t, err)
	f.Runner, err = Start(Options{Dir: dir, Timeout: time.Minute,
		Command: []string{layout.Mvee(), "run", "--", filepath.Join(layout.Prefix, "lib/mvee/test-services/vulnerable")},
		Restore: func() error {
			_, err := f.store.Restore(f.root, dir)
			return err
		}})
	must(t, err)
	t.Cleanup(f.Stop)
	return f
}

func (f *fixture) job(commands ...string) Job {
	job := Job{Time: f.now}
	for _, command := range commands {
		job.Requests = append(job.Requests, client.Words(strings.Split(command, " ")...))
	}
	return job
}

func show(replies [][]byte) string {
	return strings.TrimSpace(strings.ReplaceAll(string(bytes.Join(replies, nil)), "\r\n", " "))
}

func (f *fixture) commit(commands ...string) string {
	f.t.Helper()
	replies, err := f.Commit(wire.Random(), []Job{f.job(commands...)})
	must(f.t, err)
	return show(replies[0])
}

func (f *fixture) expect(reply string, commands ...string) {
	f.t.Helper()
	if found := f.commit(commands...); found != reply {
		f.t.Errorf("%.60q gave %.80q; expected %.80q", commands, found, reply)
	}
}

func (f *fixture) checkpoint() wire.Digest {
	made, err := f.Checkpoint(f.now, func() (err error) {
		f.root, err = f.store.Capture(nil, f.options.Dir)
		return err
	})
	if !made || err != nil {
		f.t.Fatal("no checkpoint: ", err)
	}
	return f.root
}

func TestATrialIsInvisibleAndCanBeTakenBack(t *testing.T) {
	f := start(t)
	f.expect(":1", "INCR n")
	f.checkpoint()
	f.expect(":2", "INCR n")
	must(t, f.Try(wire.Digest{1}, []Job{f.job("INCRBY n 100")}))
	impatient, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if replies, err := f.Read(impatient, f.job("GET n")); err == nil {
		t.Error("a read during the trial gave ", show(replies))
	}
	must(t, f.Try(wire.Digest{2}, []Job{f.job("INCRBY n 10")}))
	if replies, err := f.Commit(wire.Digest{2}, []Job{f.job("INCRBY n 10")}); err != nil || show(replies[0]) != ":12" {
		t.Error("the second trial gave ", replies, err)
	}
	must(t, f.Try(wire.Digest{3}, []Job{f.job("DEL n")}))
	f.expect(":13", "INCR n")
	if f.Alarms() != 0 {
		t.Error("taking back counts as an alarm")
	}
}

func TestTheRequestThatStopsTheServiceIsFound(t *testing.T) {
	for _, harmful := range []string{"LOGIN " + strings.Repeat("A", 64), "CRASH 0", "HANG"} {
		f := start(t)
		f.expect(":1", "INCR n")
		if harmful == "HANG" {
			f.options.Timeout, f.process.timeout = 2*time.Second, 2*time.Second
		}
		err := f.Try(wire.Digest{1}, []Job{f.job("INCR n"), f.job("INCR n", "INCR n", harmful, "INCR n")})
		if harm, _ := errors.AsType[*Harm](err); harm == nil || harm.Job != 1 || harm.Request != 2 || f.Alarms() == 0 {
			t.Errorf("%s: %#v", harmful, err)
		}
		f.expect(":2", "INCR n")
	}
}

func TestAFlushThatStopsTheServiceCostsOnlyTheCheckpoint(t *testing.T) {
	f := start(t)
	f.expect("+OK :1", "SET break-flush yes", "INCR n")
	if made, err := f.Checkpoint(f.now, nil); made || err != nil {
		t.Fatal(made, err)
	}
	f.expect(":1 :2", "DEL break-flush", "INCR n")
	f.checkpoint()
}

func TestAKilledServiceBlamesNobody(t *testing.T) {
	f := start(t)
	f.expect(":1", "INCR n")
	f.process.Kill()
	f.expect(":2", "INCR n")
	if f.Alarms() != 1 {
		t.Error("alarms: ", f.Alarms())
	}
}

func TestAProgramThatIsNoServiceIsNamed(t *testing.T) {
	_, err := Start(Options{Command: []string{"sh", "-c", "echo not a service; exec cat"}, Restore: func() error { return nil }})
	if err == nil || !strings.Contains(err.Error(), "service protocol") {
		t.Error(err)
	}
}

func FuzzReadAnswer(f *testing.F) {
	f.Add([]byte("\x02\x00\x00\x00\x01\x00\x00\x00a\xff\xff\xff\xff"), true)
	f.Fuzz(func(t *testing.T, answer []byte, reading bool) {
		sent := Job{Requests: make([][]byte, 2)}.message(map[bool]kind{true: read, false: execute}[reading])
		replies, err := sent.readAnswer(bufio.NewReader(bytes.NewReader(answer)))
		if err == nil && (len(replies) != 2 || !reading && (replies[0] == nil || replies[1] == nil)) {
			t.Errorf("accepted %q", replies)
		}
	})
}
