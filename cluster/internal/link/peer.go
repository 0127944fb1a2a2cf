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

	"mvee/cluster/internal/wire"
)

const (
	// MaxResponseBytes bounds the answer to a call.
	MaxResponseBytes = 16 << 20

	maxCallsPerPeer = 128
	maxReasonBytes  = 256
	dialTimeout     = 2 * time.Second
	probeTimeout    = 3 * time.Second
)

// Peer is one key at one address.
type Peer struct {
	Key      wire.Key
	own      ed25519.PrivateKey
	address  string
	lifetime context.Context
	close    context.CancelCauseFunc

	mutex    sync.Mutex
	attempt  *attempt
	lastCall uint32
	waiting  map[uint32]chan<- frame
}

// attempt is a connection, or the making of one that all callers wait for.
type attempt struct {
	done   chan struct{}
	stream *stream
	err    error
}

// NewPeer connects on the first call, and again whenever the connection has been lost.
func NewPeer(own ed25519.PrivateKey, address string, key wire.Key) *Peer {
	peer := &Peer{Key: key, own: own, address: address, waiting: map[uint32]chan<- frame{}}
	peer.lifetime, peer.close = context.WithCancelCause(context.Background())
	return peer
}

// Close drops the connection and ends its calls.
func (p *Peer) Close() { p.close(net.ErrClosed) }

// Call makes one call. It fails at once if too many are waiting, so that a silent peer holds little memory.
func Call[Request, Response any](ctx context.Context, peer *Peer, path wire.Path[Request, Response], request Request,
) (response Response, err error) {
	answer, err := peer.exchange(ctx, frame{kind: kindCall, path: string(path), body: wire.Encode(request)})
	if err != nil {
		return response, err
	}
	if answer.kind != kindReply {
		return response, fmt.Errorf("refused: %q", answer.body[:min(len(answer.body), maxReasonBytes)])
	}
	return wire.Decode[Response](answer.body)
}

// Probe asks a controller how it is, on a connection that is made for that alone.
func Probe(ctx context.Context, own ed25519.PrivateKey, address string, key wire.Key) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	peer := NewPeer(own, address, key)
	defer peer.Close()
	_, err := Call(ctx, peer, wire.ProbePath, struct{}{})
	return err
}

func (p *Peer) exchange(ctx context.Context, call frame) (frame, error) {
	if len(call.body) > maxRequestBytes {
		return frame{}, fmt.Errorf("a call of %d bytes exceeds the limit of %d", len(call.body), maxRequestBytes)
	}
	answers := make(chan frame, 1)
	connection, err := p.begin(&call, answers)
	if err != nil {
		return frame{}, err
	}
	defer p.end(call.call)
	select {
	case <-connection.done:
	case <-ctx.Done():
		return frame{}, ctx.Err()
	}
	if connection.err != nil {
		return frame{}, connection.err
	}
	if err := connection.stream.send(ctx, call); err != nil {
		return frame{}, err
	}
	select {
	case answer := <-answers:
		return answer, nil
	case <-connection.stream.Done():
		return frame{}, context.Cause(connection.stream)
	case <-ctx.Done():
		go connection.stream.send(p.lifetime, frame{kind: kindCancel, call: call.call})
		return frame{}, ctx.Err()
	}
}

// begin numbers the call.
func (p *Peer) begin(call *frame, answers chan<- frame) (*attempt, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if len(p.waiting) >= maxCallsPerPeer {
		return nil, errors.New("too many calls are unanswered")
	}
	p.lastCall++
	call.call, p.waiting[p.lastCall] = p.lastCall, answers
	if p.attempt == nil {
		p.attempt = &attempt{done: make(chan struct{})}
		go p.connect(p.attempt)
	}
	return p.attempt, nil
}

func (p *Peer) end(call uint32) chan<- frame {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	answers := p.waiting[call]
	delete(p.waiting, call)
	return answers
}

func (p *Peer) connect(made *attempt) {
	if made.stream, made.err = p.dial(); made.err != nil {
		p.forgetAttempt()
		close(made.done)
		return
	}
	close(made.done)
	err := p.receive(made.stream)
	p.forgetAttempt()
	made.stream.fail(fmt.Errorf("the connection to %s was lost: %w", p.address, err))
}

// forgetAttempt comes before the callers hear of a failure, so that their next call tries again.
func (p *Peer) forgetAttempt() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.attempt = nil
}

func (p *Peer) receive(stream *stream) error {
	for {
		answer, err := readFrame(stream.reader, MaxResponseBytes)
		if err != nil {
			return err
		}
		if answer.kind == kindPing {
			continue
		}
		if answers := p.end(answer.call); answers != nil {
			answers <- answer
		}
	}
}

func (p *Peer) dial() (*stream, error) {
	plain, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(p.lifetime, "tcp", p.address)
	if err != nil {
		return nil, err
	}
	connection := tls.Client(plain, tlsConfig(p.own, func(found wire.Key) bool { return found == p.Key }))
	if err := shakeHands(p.lifetime, connection); err != nil {
		return nil, err
	}
	return newStream(p.lifetime, connection), nil
}
