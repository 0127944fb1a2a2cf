package cli

import (
	"cmp"
	"context"
	"log"

	"github.com/spf13/pflag"

	"mvee/cluster/client"
	"mvee/cluster/internal/gateway"
	"mvee/cluster/internal/nfs"
)

func init() { frontEnds["files"] = &filesFrontEnd{} }

type filesFrontEnd struct{ options nfs.Options }

func (f *filesFrontEnd) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&f.options.TrustRoot, "no-root-squash", false, "files: let an NFS client act as root, not as nobody")
}

func (f *filesFrontEnd) open(flags gatewayFlags, cluster *client.Client) (func(context.Context) error, error) {
	listener, err := gateway.Listen(cmp.Or(flags.listen, "127.0.0.1:2049"), flags.allowRemote)
	if err != nil {
		return nil, err
	}
	log.Print("NFS clients can connect to ", listener.Addr())
	return func(ctx context.Context) error {
		nfs.Serve(ctx, listener, cluster, f.options)
		return nil
	}, nil
}
