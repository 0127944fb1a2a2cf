// Package gateway lets stock Redis clients use the cluster. It runs beside them, as it holds the client's key.
package gateway

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"golang.org/x/net/netutil"

	"mvee/cluster/client"
	"mvee/cluster/internal/await"
)

const (
	// Further connections wait in the kernel's queue.
	maxConnections = 4096
	bufferSize     = 16 << 10
	// A connection is not read again until this much of its pipeline has been answered.
	maxPipelineCommands = 1024
	maxPipelineBytes    = 256 << 10
)

// Backend is the part of client.Client that the gateway uses.
type Backend interface {
	Execute(context.Context, ...[]byte) ([]client.Result, error)
	Read(context.Context, ...[]byte) ([]client.Result, error)
}

// Listen refuses an address that other machines can reach unless told to: a gateway's clients use no password
// and no encryption.
func Listen(address string, allowRemote bool) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %q: %w", address, err)
	}
	if !resolved.IP.IsLoopback() && !allowRemote {
		return nil, fmt.Errorf("%s is not a loopback address, and whoever reaches the gateway can use the service; "+
			"run it beside the clients, or add --allow-remote", address)
	}
	return net.ListenTCP("tcp", resolved)
}

// Serve runs until the context ends.
func Serve(ctx context.Context, listener net.Listener, backend Backend) {
	Accept(ctx, listener, maxConnections, func(connection net.Conn) { converse(ctx, connection, backend) })
}

// Accept serves at most limit connections at once, until the context ends.
func Accept(ctx context.Context, listener net.Listener, limit int, serve func(net.Conn)) {
	listener = netutil.LimitListener(listener, limit)
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	for ctx.Err() == nil {
		connection, err := listener.Accept()
		if err != nil {
			await.Sleep(ctx, 50*time.Millisecond) // out of descriptors, most likely
			continue
		}
		go func() {
			defer context.AfterFunc(ctx, func() { connection.Close() })()
			defer connection.Close()
			serve(connection)
			// Closing with input unread would reset the connection, and could destroy the last reply.
			connection.SetReadDeadline(time.Now().Add(200 * time.Millisecond))
			io.Copy(io.Discard, connection)
		}()
	}
}

// pipeline is the commands that arrived together. They reach the cluster as one call, which keeps their order.
type pipeline struct {
	replies  [][]byte // nil where the next of requests belongs
	requests [][]byte
	writes   bool
	last     bool
}

func converse(ctx context.Context, connection io.ReadWriter, backend Backend) {
	reader, writer := bufio.NewReaderSize(connection, bufferSize), bufio.NewWriter(connection)
	for {
		commands := readPipeline(reader)
		commands.answer(ctx, backend, writer)
		if writer.Flush() != nil || commands.last {
			return
		}
	}
}

func readPipeline(reader *bufio.Reader) (p pipeline) {
	for size := 0; !p.last && len(p.replies) < maxPipelineCommands && size < maxPipelineBytes; {
		words, err := readCommand(reader)
		if p.last = err != nil; errors.As(err, new(protocolError)) {
			p.replies = append(p.replies, errorReply(err.Error()))
		}
		if len(words) > 0 {
			size += p.add(words)
		}
		if reader.Buffered() == 0 {
			break
		}
	}
	return p
}

// add returns the memory that the command takes.
func (p *pipeline) add(words [][]byte) int {
	name := strings.ToUpper(string(words[0]))
	reply := answerLocally(name, words[1:])
	p.replies, p.last = append(p.replies, reply), closes(name)
	if reply != nil {
		return len(reply)
	}
	request := client.Words(words...)
	p.requests, p.writes = append(p.requests, request), p.writes || !reads[name]
	return len(request)
}

func (p *pipeline) answer(ctx context.Context, backend Backend, writer *bufio.Writer) {
	var results []client.Result
	var err error
	if p.writes {
		results, err = backend.Execute(ctx, p.requests...)
	} else if len(p.requests) > 0 {
		results, err = backend.Read(ctx, p.requests...)
	}
	for _, reply := range p.replies {
		if reply == nil {
			result := client.Result{Err: err}
			if err == nil {
				result, results = results[0], results[1:]
			}
			if reply = result.Reply; result.Err != nil {
				reply = errorReply(result.Err.Error())
			}
		}
		writer.Write(reply)
	}
}
