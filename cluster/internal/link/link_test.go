package link

import (
	"bytes"
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"mvee/cluster/internal/wire"
)

const (
	echoPath   wire.Path[[]byte, []byte]     = "/echo"
	waitPath   wire.Path[struct{}, struct{}] = "/wait"
	closedPath wire.Path[struct{}, struct{}] = "/closed"
)

var serverKey, clientKey = wire.NewSecret(1).LinkKey(), wire.NewSecret(1).LinkKey()

// serve returns its address. A call of waitPath sends to events when it begins and when it ends.
func serve(ctx context.Context, t *testing.T, address string, events chan<- bool) string {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	known := func(key wire.Key) bool { return key == wire.KeyOf(clientKey) }
	wait := func(ctx context.Context, none struct{}) (struct{}, error) {
		events <- true
		<-ctx.Done()
		events <- false
		return none, nil
	}
	server := NewServer(serverKey, known)
	Route(server, echoPath, known, func(_ context.Context, data []byte) ([]byte, error) { return data, nil })
	Route(server, waitPath, known, wait)
	Route(server, closedPath, func(wire.Key) bool { return false }, wait)
	go func() {
		server.Serve(ctx, listener)
		if events != nil {
			close(events)
		}
	}()
	return listener.Addr().String()
}

func TestConcurrentCallsGetTheirOwnAnswers(t *testing.T) {
	peer := NewPeer(clientKey, serve(t.Context(), t, "127.0.0.1:0", nil), wire.KeyOf(serverKey))
	defer peer.Close()
	var calls sync.WaitGroup
	for index := range 100 {
		calls.Go(func() {
			sent := bytes.Repeat([]byte{byte(index)}, index*index*100)
			if got, err := Call(t.Context(), peer, echoPath, sent); err != nil || !bytes.Equal(got, sent) {
				t.Errorf("call %d got %d bytes, %v", index, len(got), err)
			}
		})
	}
	calls.Wait()
}

func TestRefusalsNameTheirCause(t *testing.T) {
	address := serve(t.Context(), t, "127.0.0.1:0", nil)
	peer := NewPeer(clientKey, address, wire.KeyOf(serverKey))
	defer peer.Close()
	failure := func(_ any, err error) error { return err }
	for reason, err := range map[string]error{
		"may not call":      failure(Call(t.Context(), peer, closedPath, struct{}{})),
		"no such call":      failure(Call(t.Context(), peer, wire.Path[int, int]("/other"), 1)),
		"malformed":         failure(Call(t.Context(), peer, wire.Path[int, int](echoPath), 1)),
		"exceeds the limit": failure(Call(t.Context(), peer, echoPath, make([]byte, maxRequestBytes))),
		"not a current one": failure(Call(t.Context(), NewPeer(clientKey, address, wire.Key{1}), echoPath, nil)),
		"was lost":          failure(Call(t.Context(), NewPeer(serverKey, address, peer.Key), echoPath, nil)),
	} {
		// A stranger may see the reset before the alert.
		if err == nil || reason != "was lost" && !strings.Contains(err.Error(), reason) {
			t.Errorf("expected %q, got %v", reason, err)
		}
	}
}

func TestACancelledCallEndsAtTheServerAndAPeerReconnects(t *testing.T) {
	serving, stopServing := context.WithCancel(t.Context())
	events := make(chan bool)
	address := serve(serving, t, "127.0.0.1:0", events)
	peer := NewPeer(clientKey, address, wire.KeyOf(serverKey))
	defer peer.Close()
	calling, cancel := context.WithCancel(t.Context())
	go func() {
		<-events
		cancel()
	}()
	if _, err := Call(calling, peer, waitPath, struct{}{}); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	<-events
	stopServing()
	<-events
	serve(t.Context(), t, address, nil)
	for deadline := time.Now().Add(time.Minute); ; {
		if _, err := Call(t.Context(), peer, echoPath, nil); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func TestNeitherIdleSocketsNorOneKeyTakeEveryConnection(t *testing.T) {
	address := serve(t.Context(), t, "127.0.0.1:0", nil)
	for range maxHandshakes + 100 {
		idle, err := net.Dial("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		defer idle.Close()
	}
	for count := range maxConnectionsPerKey + 1 {
		peer := NewPeer(clientKey, address, wire.KeyOf(serverKey))
		defer peer.Close()
		if _, err := Call(t.Context(), peer, echoPath, nil); (err == nil) != (count < maxConnectionsPerKey) {
			t.Fatalf("connection %d: %v", count, err)
		}
	}
}

func FuzzFrame(f *testing.F) {
	f.Add([]byte("\x01\x02\x00\x00\x00\x07\x00\x00\x00\x01/px"))
	f.Fuzz(func(t *testing.T, data []byte) {
		read, err := readFrame(bytes.NewReader(data), 64)
		if err == nil && (len(read.body) > 64 || !bytes.HasPrefix(data[headerSize:], append([]byte(read.path), read.body...))) {
			t.Errorf("read %+v", read)
		}
	})
}
