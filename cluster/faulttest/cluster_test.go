package faulttest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"mvee/cluster/client"
	"mvee/cluster/internal/child"
	"mvee/cluster/internal/install"
	"mvee/cluster/internal/site"
	"mvee/cluster/internal/status"
)

// Only a failing test waits this long.
const patience = 90 * time.Second

type cluster struct {
	*site.Site
	t      *testing.T
	layout install.Layout
	log    *os.File
	hosts  map[int]*child.Process
	client *client.Client

	environment []string                // for the hosts
	wrap        func(slot int) []string // a command that each host runs under
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newCluster runs `init` for the service with deliberate bugs. Nothing is started yet.
func newCluster(t *testing.T, epoch string, options ...string) *cluster {
	layout, err := install.Find()
	must(t, err)
	dir := filepath.Join(t.TempDir(), "site")
	service := filepath.Join(layout.Prefix, "lib/mvee/test-services/vulnerable")
	arguments := append([]string{"init", dir, "--service", service, "--epoch", epoch}, options...)
	if said, err := exec.Command(layout.Self, arguments...).CombinedOutput(); err != nil {
		t.Fatalf("init: %v: %s", err, said)
	}
	c := &cluster{t: t, layout: layout, hosts: map[int]*child.Process{}}
	c.Site, err = site.Load(dir)
	must(t, err)
	c.log, err = os.OpenFile(dir+".log", os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	must(t, err)
	c.client, err = client.Open(dir)
	must(t, err)
	t.Cleanup(func() {
		c.client.Close()
		c.killAll()
		if t.Failed() || os.Getenv("MVEE_SHOW_LOG") != "" {
			t.Log("the cluster's log:\n" + c.logged())
		}
		// The replicas follow their controllers in a moment, and until then may add files.
		c.until("the folder is removed", func() bool { return os.RemoveAll(dir) == nil })
	})
	return c
}

// running returns a healthy cluster.
func running(t *testing.T, epoch string) *cluster {
	c := newCluster(t, epoch)
	c.startAll()
	c.untilHealthy()
	return c
}

func (c *cluster) spawn(arguments ...string) *child.Process {
	command := exec.Command(arguments[0], arguments[1:]...)
	command.Env, command.Stderr = append(os.Environ(), c.environment...), c.log
	process, err := child.Start(command)
	must(c.t, err)
	return process
}

func (c *cluster) start(slot int) {
	arguments := []string{c.layout.Self, "host", c.Dir, strconv.Itoa(slot)}
	if c.wrap != nil {
		arguments = append(c.wrap(slot), arguments...)
	}
	c.hosts[slot] = c.spawn(arguments...)
}

func (c *cluster) startAll() {
	for slot := range c.Hosts {
		c.start(slot)
	}
}

func (c *cluster) killAll() {
	for _, host := range c.hosts {
		host.Kill()
	}
}

// signal sends to a replica, and returns its state before that.
func (c *cluster) signal(slot int, signal syscall.Signal) (before status.Replica) {
	c.until("the replica has a process", func() bool {
		before = c.status().Replicas[slot]
		return before.Pid > 0
	})
	must(c.t, syscall.Kill(before.Pid, signal))
	return before
}

func (c *cluster) status() status.Cluster {
	current, err := site.Load(c.Dir) // for group.json
	must(c.t, err)
	found, err := status.Take(context.Background(), current)
	must(c.t, err)
	return found
}

func (c *cluster) logged() string {
	text, _ := os.ReadFile(c.log.Name())
	return string(text)
}

func (c *cluster) until(what string, holds func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatalf("waited in vain until %s: %+v", what, c.status())
		}
	}
}

func (c *cluster) untilAll(what string, holds func(status.Replica) bool) {
	c.t.Helper()
	c.until(what, func() bool {
		return !slices.ContainsFunc(c.status().Replicas, func(r status.Replica) bool { return !holds(r) })
	})
}

func (c *cluster) untilHealthy() {
	c.t.Helper()
	c.untilAll("all replicas are healthy", func(r status.Replica) bool { return r.Healthy })
}

func (c *cluster) untilQuorate() {
	c.t.Helper()
	c.until("there is a quorum", func() bool { return c.status().Quorum })
}

// untilReplaced waits for a healthy successor with new keys and a new executable.
func (c *cluster) untilReplaced(old status.Replica) (successor status.Replica) {
	c.t.Helper()
	c.until(fmt.Sprint("a successor replaces replica ", old.Slot), func() bool {
		successor = c.status().Replicas[old.Slot]
		return successor.Healthy && successor.Generation > old.Generation
	})
	if successor.Executable == old.Executable {
		c.t.Errorf("replica %d kept its executable", old.Slot)
	}
	return successor
}

func (c *cluster) untilAlert(slot int, text string) {
	c.t.Helper()
	c.until("an alert says "+text, func() bool {
		return strings.Contains(strings.Join(c.status().Replicas[slot].Alerts, "\n"), text)
	})
}

func (c *cluster) execute(words ...string) client.Result {
	c.t.Helper()
	results, err := c.client.Execute(c.t.Context(), client.Words(words...))
	must(c.t, err)
	return results[0]
}

func (c *cluster) expect(reply string, words ...string) {
	c.t.Helper()
	if result := c.execute(words...); result.Err != nil || string(result.Reply) != reply+"\r\n" {
		c.t.Fatalf("%.40q gave %.40q, %v; expected %.40q", words, result.Reply, result.Err, reply)
	}
}
