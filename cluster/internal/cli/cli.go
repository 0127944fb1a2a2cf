// Package cli is the command line of `mvee cluster`.
package cli

import (
	"context"
	"fmt"
	"log"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"mvee/cluster/internal/replica"
	"mvee/cluster/internal/wire"
)

// The status with which every mvee command fails.
const failureStatus = 125

// Front chooses what answers a replica's calls.
type Front func(*replica.Replica) wire.Replica

// Direct is the replica itself.
func Direct(r *replica.Replica) wire.Replica { return r }

// Main runs one command and returns its status.
func Main(arguments []string, front Front) int {
	log.SetFlags(0)
	log.SetPrefix("mvee: ")
	root := &cobra.Command{
		Use:               "cluster",
		Annotations:       map[string]string{cobra.CommandDisplayNameAnnotation: "mvee cluster"},
		Short:             "Run a service on monitored replicas that are regularly wiped and rebuilt",
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.AddCommand(initCommand(), upCommand(), statusCommand(), hostCommand(), gatewayCommand(),
		replicaCommand(front), serviceCommand())
	root.SetArgs(arguments)
	if err := root.ExecuteContext(context.Background()); err != nil {
		for line := range strings.Lines(strings.TrimSpace(err.Error())) {
			log.Print(line)
		}
		return failureStatus
	}
	return 0
}

// operands checks their number against the command's usage line.
func operands(command *cobra.Command, given []string) error {
	if len(given) != len(strings.Fields(command.Use))-1 {
		return fmt.Errorf("usage: %s", command.UseLine())
	}
	return nil
}

// untilSignal returns a context that ends at the first request to stop.
func untilSignal(command *cobra.Command) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(command.Context(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
}
