package nfs

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/buildbarn/go-xdr/pkg/rpcserver"

	"mvee/cluster/client"
)

const (
	// A call's own header is longer than the one that it gets as a request.
	maxCallSize = client.MaxRequestSize
	// A connection is not read while this many of its calls are unanswered.
	maxOpenCalls = 64
	replyTimeout = time.Minute

	markerSize   = 4
	lastFragment = 1 << 31
)

// connection bounds what the RPC library does not: the size of a call, and how many run at once. The library makes
// one Write for each call.
type connection struct {
	socket net.Conn
	input  *bufio.Reader
	open   chan struct{}

	fragment io.LimitedReader // with its marker
	callSize int64            // so far, or 0 between calls
	err      error
}

func converse(rpc *rpcserver.Server, socket net.Conn) error {
	c := &connection{socket: socket, input: bufio.NewReader(socket), open: make(chan struct{}, maxOpenCalls)}
	return rpc.HandleConnection(c, c)
}

func (c *connection) Read(into []byte) (int, error) {
	if c.err == nil && c.fragment.N == 0 {
		c.err = c.nextFragment()
	}
	if c.err != nil {
		return 0, c.err
	}
	return c.fragment.Read(into)
}

func (c *connection) nextFragment() error {
	if c.callSize == 0 {
		c.open <- struct{}{}
	}
	marker, err := c.input.Peek(markerSize)
	if err != nil {
		return err
	}
	header := binary.BigEndian.Uint32(marker)
	c.fragment = io.LimitedReader{R: c.input, N: markerSize + int64(header&^lastFragment)}
	if c.callSize += c.fragment.N; c.callSize > maxCallSize {
		return fmt.Errorf("a call of at least %d bytes exceeds the limit of %d", c.callSize, maxCallSize)
	}
	if header&lastFragment != 0 {
		c.callSize = 0
	}
	return nil
}

func (c *connection) Write(reply []byte) (int, error) {
	defer func() { <-c.open }()
	c.socket.SetWriteDeadline(time.Now().Add(replyTimeout))
	count, err := c.socket.Write(reply)
	if err != nil {
		c.socket.Close()
	}
	return count, err
}
