package link

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"mvee/cluster/internal/wire"
)

const (
	maxRequestBytes = wire.MaxSealedBytes + 1024
	maxConnections  = 1024
	maxCallsPerKey  = 256
)

// Server answers calls from the keys that it knows.
type Server struct {
	own   ed25519.PrivateKey
	knows func(wire.Key) bool
	mux   http.ServeMux

	mutex sync.Mutex
	calls map[wire.Key]int
}

// NewServer makes a server that shakes hands only with keys that pass knows.
func NewServer(own ed25519.PrivateKey, knows func(wire.Key) bool) *Server {
	return &Server{own: own, knows: knows, calls: map[wire.Key]int{}}
}

// Route answers one path. It asks allows at every call, since a key may be retired while its connection lives.
func Route[Request, Response any](server *Server, path wire.Path[Request, Response], allows func(wire.Key) bool,
	answer func(context.Context, Request) (Response, error),
) {
	server.mux.HandleFunc("POST "+string(path), func(writer http.ResponseWriter, call *http.Request) {
		key, err := peerKey(call.TLS)
		if err != nil || !allows(key) {
			http.Error(writer, "this key may not call "+string(path), http.StatusForbidden)
			return
		}
		defer server.count(key, -1)
		if server.count(key, 1) > maxCallsPerKey {
			http.Error(writer, "busy: too many calls at once", http.StatusTooManyRequests)
			return
		}
		request, err := readMessage[Request](call.Body, maxRequestBytes)
		if err != nil {
			http.Error(writer, err.Error(), http.StatusBadRequest)
			return
		}
		response, err := answer(call.Context(), request)
		if err != nil {
			http.Error(writer, err.Error(), http.StatusUnprocessableEntity)
			return
		}
		writer.Header().Set("Content-Type", "application/cbor")
		writer.Write(wire.Encode(response))
	})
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

// Serve runs until the context ends or the listener fails.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler:           &s.mux,
		TLSConfig:         tlsConfig(s.own, s.knows),
		Protocols:         onlyHTTP2(),
		HTTP2:             &keepAlive,
		ReadHeaderTimeout: 5 * time.Second,
		MaxHeaderBytes:    4096,
		// Refused handshakes are routine: a new key is refused until its controller has been heard.
		ErrorLog: log.New(io.Discard, "", 0),
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	return server.ServeTLS(netutil.LimitListener(listener, maxConnections), "", "")
}

func readMessage[T any](body io.Reader, limit int) (message T, err error) {
	data, err := io.ReadAll(io.LimitReader(body, int64(limit)+1))
	if err != nil {
		return message, err
	}
	if len(data) > limit {
		return message, fmt.Errorf("the message exceeds %d bytes", limit)
	}
	return wire.Decode[T](data)
}
