package cli

import (
	"context"
	"fmt"
	"log"
	"os/exec"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"mvee/cluster/internal/await"
	"mvee/cluster/internal/child"
	"mvee/cluster/internal/controller"
	"mvee/cluster/internal/install"
	"mvee/cluster/internal/site"
)

func hostCommand() *cobra.Command {
	command := &cobra.Command{Use: "host DIR NUMBER", Short: "Run one host's controller and replica", Args: operands}
	command.RunE = func(_ *cobra.Command, arguments []string) error {
		slot, err := strconv.Atoi(arguments[1])
		if err != nil {
			return fmt.Errorf("%q is not a host's number", arguments[1])
		}
		log.SetPrefix(fmt.Sprintf("mvee: host %d: ", slot))
		cluster, layout, err := locate(arguments[0])
		if err != nil {
			return err
		}
		ctx, stop := untilSignal(command)
		defer stop()
		return controller.Run(ctx, cluster, slot, layout)
	}
	return command
}

func upCommand() *cobra.Command {
	var flags gatewayFlags
	command := &cobra.Command{Use: "up DIR", Short: "Run every host and a gateway on this machine", Args: operands}
	flags.addTo(command)
	command.RunE = func(_ *cobra.Command, arguments []string) error {
		ctx, stop := untilSignal(command)
		defer stop()
		cluster, layout, err := locate(arguments[0])
		if err != nil {
			return err
		}
		serve, err := flags.open(cluster)
		if err != nil {
			return err
		}
		hosts, ctx := errgroup.WithContext(ctx)
		for slot := range cluster.Hosts {
			hosts.Go(func() error { return keepHost(ctx, layout, cluster.Dir, slot) })
		}
		hosts.Go(func() error { return serve(ctx) })
		return hosts.Wait()
	}
	return command
}

func locate(dir string) (*site.Site, install.Layout, error) {
	cluster, err := site.Load(dir)
	if err != nil {
		return nil, install.Layout{}, err
	}
	layout, err := install.Find()
	return cluster, layout, err
}

// keepHost restarts a controller, unless it gives up so soon that the cause will still be there.
func keepHost(ctx context.Context, layout install.Layout, dir string, slot int) error {
	const earlyFailure = 10 * time.Second
	for {
		started := time.Now()
		process, err := child.Start(exec.Command(layout.Self, "host", dir, strconv.Itoa(slot)))
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			process.Kill()
			return nil
		case <-process.Done():
		}
		if process.Status() == failureStatus && time.Since(started) < earlyFailure {
			return fmt.Errorf("host %d cannot run", slot)
		}
		log.Printf("restarting the controller of host %d, which ended: %s", slot, process.Ending())
		await.Sleep(ctx, 200*time.Millisecond)
	}
}
