package cli

import (
	"cmp"
	"context"
	"fmt"
	"log"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"mvee/cluster/client"
	"mvee/cluster/internal/gateway"
	"mvee/cluster/internal/site"
)

// A frontEnd lets a service's ordinary clients use the cluster.
type frontEnd interface {
	addFlags(*pflag.FlagSet)
	// open does all that can fail for a bad option, and returns the function that serves until its context ends.
	open(gatewayFlags, *client.Client) (func(context.Context) error, error)
}

// frontEnds is indexed by site.Config.Gateway. Each one registers itself.
var frontEnds = map[string]frontEnd{"": redisFrontEnd{}}

type gatewayFlags struct {
	listen      string // empty for the front end's default
	allowRemote bool
}

func (g *gatewayFlags) addTo(command *cobra.Command) {
	command.Flags().StringVar(&g.listen, "listen", "", "where clients connect (default: a port on loopback)")
	command.Flags().BoolVar(&g.allowRemote, "allow-remote", false, "let --listen be an address that other machines reach")
	for _, front := range frontEnds {
		front.addFlags(command.Flags())
	}
}

func (g gatewayFlags) open(cluster *site.Site) (func(context.Context) error, error) {
	front, known := frontEnds[cluster.Gateway]
	if !known {
		return nil, fmt.Errorf("cluster.json names the gateway %q, which this program does not have", cluster.Gateway)
	}
	connection, err := client.Open(cluster.Dir)
	if err != nil {
		return nil, err
	}
	return front.open(g, connection)
}

type redisFrontEnd struct{}

func (redisFrontEnd) addFlags(*pflag.FlagSet) {}

func (redisFrontEnd) open(flags gatewayFlags, cluster *client.Client) (func(context.Context) error, error) {
	listener, err := gateway.Listen(cmp.Or(flags.listen, "127.0.0.1:6380"), flags.allowRemote)
	if err != nil {
		return nil, err
	}
	log.Print("Redis clients can connect to ", listener.Addr())
	return func(ctx context.Context) error {
		gateway.Serve(ctx, listener, cluster)
		return nil
	}, nil
}

func gatewayCommand() *cobra.Command {
	var flags gatewayFlags
	command := &cobra.Command{Use: "gateway DIR", Short: "Serve the service's clients from a running cluster", Args: operands}
	flags.addTo(command)
	command.RunE = func(_ *cobra.Command, arguments []string) error {
		ctx, stop := untilSignal(command)
		defer stop()
		cluster, err := site.Load(arguments[0])
		if err != nil {
			return err
		}
		serve, err := flags.open(cluster)
		if err != nil {
			return err
		}
		return serve(ctx)
	}
	return command
}
