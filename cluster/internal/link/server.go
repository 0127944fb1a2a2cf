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

	"golang.org/x/net/netutil"

	"mvee/cluster/internal/await"
	"mvee/cluster/internal/wire"
)

const (
	maxRequestBytes = wire.MaxSealedBytes + 1024
	maxConnections  = 1024
	maxCallsPerKey  = 256
)

// Server answers calls from the keys that it knows.
type Server struct {
	own    ed25519.PrivateKey
	knows  func(wire.Key) bool
	routes map[string]func(context.Context, wire.Key, []byte) ([]byte, error)

	mutex sync.Mutex
	calls map[wire.Key]int
}

// NewServer makes a server that shakes hands only with keys that pass knows.
func NewServer(own ed25519.PrivateKey, knows func(wire.Key) bool) *Server {
	return &Server{own: own, knows: knows, calls: map[wire.Key]int{},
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
	listener = netutil.LimitListener(listener, maxConnections)
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	for {
		plain, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return errors.Join(ctx.Err(), err)
		case err != nil:
			await.Sleep(ctx, 50*time.Millisecond) // out of descriptors, most likely
		default:
			go s.converse(ctx, tls.Server(plain, config))
		}
	}
}

func (s *Server) converse(ctx context.Context, connection *tls.Conn) {
	// Refused handshakes are routine: a new key is refused until its controller has been heard.
	if shakeHands(ctx, connection) != nil {
		return
	}
	key, _ := peerKey(connection.ConnectionState())
	stream := newStream(ctx, connection)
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
		case s.count(key, 1) > maxCallsPerKey:
			s.count(key, -1)
			stream.send(ctx, frame{kind: kindRefusal, call: call.call, body: []byte("busy: too many calls at once")})
		default:
			running, cancel := context.WithCancel(stream.Context)
			cancels.Store(call.call, cancel)
			go func() {
				stream.send(running, s.answer(running, key, call))
				cancels.Delete(call.call)
				cancel()
				s.count(key, -1)
			}()
		}
	}
}

func (s *Server) answer(ctx context.Context, key wire.Key, call frame) (answer frame) {
	refusal := func(reason any) frame {
		return frame{kind: kindRefusal, call: call.call, body: fmt.Append(nil, reason)}
	}
	// CometBFT's block store panics on damaged bytes, which must not end the process that a peer asks for them.
	defer func() {
		if cause := recover(); cause != nil {
			answer = refusal(cause)
		}
	}()
	route := s.routes[call.path]
	if route == nil {
		return refusal("there is no such call here")
	}
	body, err := route(ctx, key, call.body)
	if err != nil {
		return refusal(err)
	}
	if len(body) > MaxResponseBytes {
		return refusal("the answer is too large")
	}
	return frame{kind: kindReply, call: call.call, body: body}
}

func (s *Server) count(key wire.Key, change int) int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.calls[key] += change
	if s.calls[key] == 0 {
		delete(s.calls, key)
	}
	return s.calls[key]
}
