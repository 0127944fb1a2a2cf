package link

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"mvee/cluster/internal/wire"
)

const (
	maxResponseBytes = 16 << 20
	maxCallsPerPeer  = 128
)

// Peer is one key at one address.
type Peer struct {
	Key       wire.Key
	address   string
	transport *http.Transport
	calls     chan struct{}
}

// NewPeer connects on the first call, and again whenever the connection has been lost.
func NewPeer(own ed25519.PrivateKey, address string, key wire.Key) *Peer {
	return &Peer{Key: key, address: address, calls: make(chan struct{}, maxCallsPerPeer), transport: &http.Transport{
		DialContext:         (&net.Dialer{Timeout: 2 * time.Second}).DialContext,
		TLSClientConfig:     tlsConfig(own, func(found wire.Key) bool { return found == key }),
		TLSHandshakeTimeout: 5 * time.Second,
		Protocols:           onlyHTTP2(),
		HTTP2:               &keepAlive,
		MaxConnsPerHost:     1,
		IdleConnTimeout:     time.Minute,
		DisableCompression:  true,
	}}
}

// Close drops the connection: now if it is idle, else a while after its last call.
func (p *Peer) Close() { p.transport.CloseIdleConnections() }

// Call makes one call. It fails at once if too many are waiting, so that a silent peer holds little memory.
func Call[Request, Response any](ctx context.Context, peer *Peer, path wire.Path[Request, Response], request Request,
) (response Response, err error) {
	select {
	case peer.calls <- struct{}{}:
		defer func() { <-peer.calls }()
	default:
		return response, errors.New("too many calls are unanswered")
	}
	target := url.URL{Scheme: "https", Host: peer.address, Path: string(path)}
	call, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(wire.Encode(request)))
	if err != nil {
		return response, err
	}
	answer, err := peer.transport.RoundTrip(call)
	if err != nil {
		return response, err
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(answer.Body, 256))
		return response, fmt.Errorf("refused: %q", bytes.TrimSpace(reason))
	}
	return readMessage[Response](answer.Body, maxResponseBytes)
}
