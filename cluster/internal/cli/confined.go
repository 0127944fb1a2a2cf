package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"mvee/cluster/internal/child"
	"mvee/cluster/internal/confine"
	"mvee/cluster/internal/install"
	"mvee/cluster/internal/replica"
	"mvee/cluster/internal/storage"
	"mvee/cluster/internal/wire"
)

// replicaCommand is run by a controller.
func replicaCommand(fronts Fronts) *cobra.Command {
	return tenantCommand("replica", func(ctx context.Context, assignment replica.Assignment) error {
		log.SetPrefix(fmt.Sprintf("mvee: replica %d: ", assignment.Slot))
		service, err := enter(assignment.Dir, assignment.Executable)
		if err != nil {
			return err
		}
		opened, err := replica.Open(ctx, assignment, service)
		if err != nil {
			return err
		}
		return opened.Run(ctx, fronts.Replica(opened))
	})
}

// storageCommand is run by a controller.
func storageCommand(fronts Fronts) *cobra.Command {
	return tenantCommand("storage", func(ctx context.Context, assignment storage.Assignment) error {
		log.SetPrefix(fmt.Sprintf("mvee: server %d: ", assignment.Place.ID))
		service, err := enter(assignment.Dir, assignment.Executable)
		if err != nil {
			return err
		}
		debug.SetGCPercent(400) // the heap is small, and chunks pass through it fast
		opened, err := storage.Open(assignment, service)
		if err != nil {
			return err
		}
		return opened.Run(ctx, fronts.Storage(opened))
	})
}

func tenantCommand[Assignment any](name string, run func(context.Context, Assignment) error) *cobra.Command {
	command := &cobra.Command{Use: name, Hidden: true, Args: operands}
	command.RunE = func(_ *cobra.Command, _ []string) error {
		input, err := io.ReadAll(os.Stdin)
		if err != nil {
			return err
		}
		assignment, err := wire.Decode[Assignment](input)
		if err != nil {
			return err
		}
		return run(command.Context(), assignment)
	}
	return command
}

// enter confines this process to a folder, and returns the command that starts its service.
func enter(dir, executable string) ([]string, error) {
	layout, err := install.Find()
	if err != nil {
		return nil, err
	}
	return []string{layout.Self, "service", executable}, errors.Join(child.AdoptOrphans(), confine.Replica(layout, dir, executable))
}

// serviceCommand is run by a replica or a storage server, in the service's folder. It becomes the monitor.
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
