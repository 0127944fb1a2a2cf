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

	"mvee/cluster/internal/object"
	"mvee/cluster/internal/replica"
	"mvee/cluster/internal/storage"
	"mvee/cluster/internal/wire"
)

// The status with which every mvee command fails.
const failureStatus = 125

// Fronts chooses what answers the calls to a replica and to a storage server.
type Fronts struct {
	Replica func(*replica.Replica) wire.Replica
	Storage func(*storage.Server) object.Server
}

// Direct lets them answer themselves.
var Direct = Fronts{func(r *replica.Replica) wire.Replica { return r }, func(s *storage.Server) object.Server { return s }}

// Main runs one command and returns its status.
func Main(arguments []string, fronts Fronts) int {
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
		addCommand(), removeCommand(), membersCommand(), appointCommand(), putCommand(), getCommand(), firewallCommand(),
		replicaCommand(fronts), storageCommand(fronts), serviceCommand())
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
	most := len(strings.Fields(command.Use)) - 1
	if len(given) < most-strings.Count(command.Use, "[") || len(given) > most && !strings.HasSuffix(command.Use, "...") {
		return fmt.Errorf("usage: %s", command.UseLine())
	}
	return nil
}

// untilSignal returns a context that ends at the first request to stop.
func untilSignal(command *cobra.Command) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(command.Context(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
}
