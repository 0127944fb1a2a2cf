package link

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"mvee/cluster/internal/await"
	"mvee/cluster/internal/wire"
)

const (
	maxRequestBytes = wire.MaxSealedBytes + 1024
	maxCallsPerKey  = 256
	// Clients share a key. No other key needs many connections, so a faulty replica cannot take them all.
	maxConnections       = 1024
	maxConnectionsPerKey = 16
	// Beyond this many handshakes the oldest is given up, so that idle sockets keep nobody out.
	maxHandshakes = 512
)

// Server answers calls from the keys that it knows.
type Server struct {
	own    ed25519.PrivateKey
	knows  func(wire.Key) bool
	routes map[string]func(context.Context, wire.Key, []byte) ([]byte, error)

	// Shared may be set before Serve. It tells whether many processes use a key.
	Shared func(wire.Key) bool

	calls, connections counter
}

// NewServer makes a server that shakes hands only with keys that pass knows.
func NewServer(own ed25519.PrivateKey, knows func(wire.Key) bool) *Server {
	return &Server{own: own, knows: knows, Shared: func(wire.Key) bool { return false },
		routes: map[string]func(context.Context, wire.Key, []byte) ([]byte, error){}}
}

// Route answers one path. It asks allows at every call, since a key may be retired while its connection lives.
func Route[Request, Response any](server *Server, path wire.Path[Request, Response], allows func(wire.Key) bool,
	answer func(context.Context, Request) (Response, error),
) {
	server.routes[string(path)] = func(ctx context.Context, key wire.Key, body []byte) ([]byte, error) {
		if !allows(key) {
			return nil, errors.New("this key may not call " + string(path))
		}
		request, err := wire.Decode[Request](body)
		if err != nil {
			return nil, err
		}
		response, err := answer(ctx, request)
		if err != nil {
			return nil, err
		}
		return wire.Encode(response), nil
	}
}

// Serve runs until the context ends or the listener is closed.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	config := tlsConfig(s.own, s.knows)
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	var giveUp [maxHandshakes]context.CancelFunc
	for turn := 0; ; turn = (turn + 1) % maxHandshakes {
		plain, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return errors.Join(ctx.Err(), err)
		case err != nil:
			await.Sleep(ctx, 50*time.Millisecond) // out of descriptors, most likely
		default:
			if giveUp[turn] != nil {
				giveUp[turn]()
			}
			greeting, cancel := context.WithCancel(ctx)
			giveUp[turn] = cancel
			go func() {
				// Refused handshakes are routine: a new key is refused until its controller has been heard.
				connection := tls.Server(plain, config)
				err := shakeHands(greeting, connection)
				if cancel(); err == nil {
					s.converse(ctx, connection)
				}
			}()
		}
	}
}

func (s *Server) converse(ctx context.Context, connection *tls.Conn) {
	key, _ := peerKey(connection.ConnectionState())
	stream := newStream(ctx, connection)
	defer s.connections.add(key, -1)
	if count := s.connections.add(key, 1); count > maxConnections || count > maxConnectionsPerKey && !s.Shared(key) {
		stream.fail(nil)
	}
	go func() {
		for await.Sleep(stream, pingInterval) && s.knows(key) {
		}
		stream.fail(nil)
	}()
	var cancels sync.Map
	for stream.Err() == nil {
		call, err := readFrame(stream.reader, maxRequestBytes)
		switch {
		case err != nil:
			stream.fail(err)
		case call.kind == kindCancel:
			if cancel, running := cancels.Load(call.call); running {
				cancel.(context.CancelFunc)()
			}
		case call.kind != kindCall:
		case s.calls.add(key, 1) > maxCallsPerKey:
			s.calls.add(key, -1)
			stream.send(ctx, refusal(call, "busy: too many calls at once"))
		default:
			running, cancel := context.WithCancel(stream.Context)
			cancels.Store(call.call, cancel)
			go func() {
				answer := s.answer(running, key, call)
				if stream.unsent.Load() > MaxResponseBytes {
					answer = refusal(call, "busy: earlier answers have not been read")
				}
				stream.send(running, answer)
				cancels.Delete(call.call)
				cancel()
				s.calls.add(key, -1)
			}()
		}
	}
}

func (s *Server) answer(ctx context.Context, key wire.Key, call frame) (answer frame) {
	// CometBFT's block store panics on damaged bytes, which must not end the process that a peer asks for them.
	defer func() {
		if cause := recover(); cause != nil {
			answer = refusal(call, cause)
		}
	}()
	route := s.routes[call.path]
	if route == nil {
		return refusal(call, "there is no such call here")
	}
	body, err := route(ctx, key, call.body)
	if err != nil {
		return refusal(call, err)
	}
	if len(body) > MaxResponseBytes {
		return refusal(call, "the answer is too large")
	}
	return frame{kind: kindReply, call: call.call, body: body}
}

func refusal(call frame, reason any) frame {
	return frame{kind: kindRefusal, call: call.call, body: fmt.Append(nil, reason)}
}

// counter's zero value is ready.
type counter struct {
	mutex  sync.Mutex
	counts map[wire.Key]int
}

func (c *counter) add(key wire.Key, change int) int {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.counts == nil {
		c.counts = map[wire.Key]int{}
	}
	if c.counts[key] += change; c.counts[key] == 0 {
		delete(c.counts, key)
	}
	return c.counts[key]
}
