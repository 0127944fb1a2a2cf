package cli

import (
	"fmt"
	"io"
	"log"
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"mvee/cluster/internal/confine"
	"mvee/cluster/internal/install"
	"mvee/cluster/internal/replica"
	"mvee/cluster/internal/wire"
)

// replicaCommand is run by a controller.
func replicaCommand(front Front) *cobra.Command {
	command := &cobra.Command{Use: "replica", Hidden: true, Args: operands}
	command.RunE = func(_ *cobra.Command, _ []string) error {
		input, err := io.ReadAll(os.Stdin)
		if err != nil {
			return err
		}
		assignment, err := wire.Decode[replica.Assignment](input)
		if err != nil {
			return err
		}
		log.SetPrefix(fmt.Sprintf("mvee: replica %d: ", assignment.Slot))
		layout, err := install.Find()
		if err != nil {
			return err
		}
		if err := confine.Replica(layout, assignment.Dir, assignment.Executable); err != nil {
			return err
		}
		opened, err := replica.Open(command.Context(), assignment, []string{layout.Self, "service", assignment.Executable})
		if err != nil {
			return err
		}
		return opened.Run(command.Context(), front(opened))
	}
	return command
}

// serviceCommand is run by a replica, in the state folder. It becomes the monitor.
func serviceCommand() *cobra.Command {
	command := &cobra.Command{Use: "service PROGRAM", Hidden: true, Args: operands}
	command.RunE = func(_ *cobra.Command, arguments []string) error {
		layout, err := install.Find()
		if err != nil {
			return err
		}
		if err := confine.Service(layout, ".", arguments[0]); err != nil {
			return err
		}
		// Hosts differ in their environments, and the service must behave the same on all.
		return syscall.Exec(layout.Mvee(), []string{layout.Mvee(), "run", "--", arguments[0]}, nil)
	}
	return command
}
