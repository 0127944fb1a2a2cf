package cli

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"mvee/cluster/client"
	"mvee/cluster/internal/firewall"
	"mvee/cluster/internal/firewall/rules"
	"mvee/cluster/internal/site"
)

func init() { frontEnds[site.FirewallGateway] = new(firewallFrontEnd) }

type firewallFrontEnd struct {
	rules string
	queue uint16
}

func (f *firewallFrontEnd) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.rules, "rules", "", "firewall: load this `file` first (default: keep the cluster's rules)")
	flags.Uint16Var(&f.queue, "queue", 0, "firewall: the `number` of the NFQUEUE that brings the packets")
}

func (f *firewallFrontEnd) open(flags gatewayFlags, cluster *client.Client) (_ func(context.Context) error, err error) {
	if flags.listen != "" {
		return nil, errors.New("a firewall has no --listen: it takes packets from the queue that --queue names")
	}
	var set rules.Set
	if f.rules != "" {
		if set, err = rules.Read(f.rules); err != nil {
			return nil, err
		}
	}
	queue, err := firewall.OpenQueue(f.queue)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		// No packet may pass by the rules that these replace.
		for f.rules != "" {
			err := firewall.Load(ctx, cluster, set.Compiled)
			if err == nil || ctx.Err() != nil {
				break
			}
			if !errors.Is(err, client.ErrUnknown) {
				return err
			}
			log.Print(err)
		}
		return firewall.Forward(ctx, queue, cluster, cluster.Querier())
	}, nil
}

func firewallCommand() *cobra.Command {
	command := &cobra.Command{Use: "firewall", Short: "Check and change a firewall's rules, and count its connections",
		Args: cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error { return command.Help() }}
	command.AddCommand(
		&cobra.Command{Use: "check FILE", Short: "Report the errors in a rules file", Args: operands, RunE: checkRules},
		&cobra.Command{Use: "load DIR FILE", Short: "Replace a running firewall's rules", Args: operands, RunE: loadRules},
		&cobra.Command{Use: "count DIR", Short: "Count the rules and the connections", Args: operands, RunE: countConnections})
	return command
}

func checkRules(_ *cobra.Command, arguments []string) error {
	set, err := rules.Read(arguments[0])
	if err == nil {
		fmt.Println("No errors. Rules:", set.Count)
	}
	return err
}

func openFirewall(dir string) (*client.Client, error) {
	cluster, err := site.Load(dir)
	if err != nil {
		return nil, err
	}
	if cluster.Gateway != site.FirewallGateway {
		return nil, fmt.Errorf("%s was not made with --service firewall", dir)
	}
	return client.Open(dir)
}

func loadRules(command *cobra.Command, arguments []string) error {
	set, err := rules.Read(arguments[1])
	if err != nil {
		return err
	}
	cluster, err := openFirewall(arguments[0])
	if err != nil {
		return err
	}
	if err := firewall.Load(command.Context(), cluster, set.Compiled); err != nil {
		return err
	}
	fmt.Println("Loaded. Rules:", set.Count)
	return nil
}

func countConnections(command *cobra.Command, arguments []string) error {
	cluster, err := openFirewall(arguments[0])
	if err != nil {
		return err
	}
	counts, err := firewall.Count(command.Context(), cluster)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "rules\t%d\n", counts.Rules)
	fmt.Fprintf(table, "opening\t%d\nestablished\t%d\nhalf-closed\t%d\nclosed\t%d\nreset\t%d\nexchange\t%d\nstream\t%d\n",
		counts.Opening, counts.Established, counts.HalfClosed, counts.Closed, counts.Reset, counts.Exchanges, counts.Streams)
	return table.Flush()
}
