package faulttest

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"mvee/cluster/client"
)

const (
	historyClients = 3
	historyWorkers = 6
	historyKeys    = 3
)

type counterCall struct {
	command string // GET, SET or INCR
	key     int
	value   int64
}

// counters is the specification. An increment that is lost or repeated breaks it, and so does a stale read.
var counters = porcupine.Model{
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		byKey := map[int][]porcupine.Operation{}
		for _, operation := range history {
			key := operation.Input.(counterCall).key
			byKey[key] = append(byKey[key], operation)
		}
		return slices.Collect(maps.Values(byKey))
	},
	Init: func() any { return int64(0) },
	Step: func(state, input, output any) (bool, any) {
		value, call := state.(int64), input.(counterCall)
		switch call.command {
		case "SET":
			return output == "+OK", call.value
		case "INCR":
			return output == fmt.Sprint(":", value+1), value + 1
		}
		return output == strconv.FormatInt(value, 10) || value == 0 && output == "$-1", value
	},
}

// history is load from several clients, recorded.
type history struct {
	cluster    *cluster
	started    time.Time
	stopping   atomic.Bool
	workers    sync.WaitGroup
	mutex      sync.Mutex
	operations []porcupine.Operation
}

func (c *cluster) record() *history {
	return c.recordWith([]string{"GET", "GET", "GET", "INCR", "INCR", "SET"}, historyKeys, func() performer {
		connection, err := client.Open(c.Dir)
		must(c.t, err)
		c.t.Cleanup(connection.Close)
		return func(ctx context.Context, call counterCall) (string, error) {
			return performOrdered(ctx, connection, call)
		}
	})
}

// performer returns a call's output in the words of the specification.
type performer func(context.Context, counterCall) (string, error)

func (c *cluster) recordWith(mix []string, keys int, connect func() performer) *history {
	h := &history{cluster: c, started: time.Now()}
	for range historyClients {
		perform := connect()
		for range historyWorkers / historyClients {
			h.workers.Go(func() { h.work(perform, mix, keys) })
		}
	}
	c.t.Cleanup(h.stop)
	return h
}

func performOrdered(ctx context.Context, connection *client.Client, call counterCall) (string, error) {
	words, send := []string{call.command, fmt.Sprint("counter-", call.key)}, connection.Execute
	switch call.command {
	case "SET":
		words = append(words, fmt.Sprint(call.value))
	case "GET":
		send = connection.Read
	}
	results, err := send(ctx, client.Words(words...))
	if err != nil {
		return "", err
	}
	lines := strings.Split(strings.TrimSpace(string(results[0].Reply)), "\r\n")
	return lines[len(lines)-1], results[0].Err
}

func (h *history) work(perform performer, mix []string, keys int) {
	ctx := h.cluster.t.Context()
	for !h.stopping.Load() {
		call, sent := counterCall{mix[rand.IntN(len(mix))], rand.IntN(keys), rand.Int64N(1 << 40)}, time.Since(h.started)
		output, err := perform(ctx, call)
		if err != nil {
			if ctx.Err() == nil {
				h.cluster.t.Errorf("%+v failed: %v", call, err)
			}
			return
		}
		h.mutex.Lock()
		h.operations = append(h.operations, porcupine.Operation{
			Input: call, Output: output, Call: int64(sent), Return: int64(time.Since(h.started))})
		h.mutex.Unlock()
		time.Sleep(rand.N(40 * time.Millisecond))
	}
}

func (h *history) length() int {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return len(h.operations)
}

// advance waits until the cluster has answered some more.
func (h *history) advance() {
	h.cluster.t.Helper()
	goal := h.length() + 10*historyWorkers
	h.cluster.until("more requests are answered", func() bool { return h.length() >= goal })
}

func (h *history) stop() {
	h.stopping.Store(true)
	h.workers.Wait()
}

func (h *history) check() {
	t := h.cluster.t
	t.Helper()
	h.advance()
	h.stop()
	if verdict := porcupine.CheckOperationsTimeout(counters, h.operations, patience); verdict != porcupine.Ok {
		t.Fatalf("the history of %d requests is not linearizable: %v", len(h.operations), verdict)
	}
	t.Logf("%d requests are linearizable", len(h.operations))
}

func TestTheSpecificationRejectsWhatItShould(t *testing.T) {
	increment := porcupine.Operation{Input: counterCall{command: "INCR"}, Output: ":1", Call: 0, Return: 1}
	for name, later := range map[string]porcupine.Operation{
		"a stale read":         {Input: counterCall{command: "GET"}, Output: "$-1", Call: 2, Return: 3},
		"a lost increment":     {Input: counterCall{command: "INCR"}, Output: ":1", Call: 2, Return: 3},
		"a repeated increment": {Input: counterCall{command: "GET"}, Output: "2", Call: 2, Return: 3},
	} {
		if porcupine.CheckOperations(counters, []porcupine.Operation{increment, later}) {
			t.Error("accepted ", name)
		}
	}
}
