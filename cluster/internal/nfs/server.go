// Package nfs lets stock NFSv3 clients use the file service. It runs beside them, as it holds the client's key.
//
// It speaks ONC RPC, checks credentials and answers the mount protocol. A procedure's arguments go on to the service as
// they came: a name may be any bytes, which the library's own decoder refuses, and the parser runs under the monitor.
package nfs

import (
	"context"
	"errors"
	"io"
	"log"
	"net"

	"github.com/buildbarn/go-xdr/pkg/protocols/mount"
	"github.com/buildbarn/go-xdr/pkg/protocols/nfsv3"
	"github.com/buildbarn/go-xdr/pkg/protocols/rpcv2"
	"github.com/buildbarn/go-xdr/pkg/rpcserver"
	"golang.org/x/sync/semaphore"

	"mvee/cluster/internal/gateway"
	"mvee/cluster/internal/service"
)

const (
	// Of both protocols.
	version = 3
	// Further connections wait in the kernel's queue.
	maxConnections = 256
)

// Options chooses whom the gateway believes.
type Options struct {
	// TrustRoot lets user and group 0 through. Otherwise they become nobody.
	TrustRoot bool
}

type server struct {
	backend gateway.Backend
	// The replies of the reads under way. Any that did not fit in one answer of the service would be ordered.
	reading *semaphore.Weighted
}

// Serve answers both protocols on one port until the context ends.
func Serve(ctx context.Context, listener net.Listener, backend gateway.Backend, options Options) {
	rpc := newServer(backend, options)
	gateway.Accept(ctx, listener, maxConnections, func(socket net.Conn) {
		if err := converse(rpc, socket); err != nil && !errors.As(err, new(*net.OpError)) {
			log.Printf("dropped the NFS client at %s: %v", socket.RemoteAddr(), err)
		}
	})
}

func newServer(backend gateway.Backend, options Options) *rpcserver.Server {
	s := &server{backend, semaphore.NewWeighted(service.ReplyBudget)}
	return rpcserver.NewServer(map[uint32]rpcserver.Service{
		nfsv3.NFS_PROGRAM_PROGRAM_NUMBER:   program(s.answerNFS).serve,
		mount.MOUNT_PROGRAM_PROGRAM_NUMBER: program(s.answerMount).serve,
	}, authenticator(options))
}

// A program returns a procedure's results in XDR, or why there are none.
type program func(ctx context.Context, procedure uint32, arguments []byte) ([]byte, rpcv2.AcceptStat)

func (p program) serve(ctx context.Context, wanted, procedure uint32, input io.ReadCloser, output func(int) io.Writer,
) (rpcv2.AcceptedReplyData, error) {
	// The library ends even a whole call with an error. Close tells whether it was whole, and starts on the next.
	arguments, _ := io.ReadAll(input)
	if err := input.Close(); err != nil {
		return nil, err
	}
	if wanted != version {
		mismatch := &rpcv2.AcceptedReplyData_PROG_MISMATCH{}
		mismatch.MismatchInfo.Low, mismatch.MismatchInfo.High = version, version
		return mismatch, nil
	}
	results, outcome := p(ctx, procedure, arguments)
	if outcome != rpcv2.SUCCESS {
		return &rpcv2.AcceptedReplyData_default{Stat: outcome}, nil
	}
	_, err := output(len(results)).Write(results)
	return &rpcv2.AcceptedReplyData_SUCCESS{}, err
}
