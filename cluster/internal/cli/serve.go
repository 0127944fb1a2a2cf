package cli

import (
	"context"
	"fmt"
	"log"
	"os"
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
	command := &cobra.Command{Use: "host DIR NUMBER", Short: "Run one host's controller, replica and storage server", Args: operands}
	command.RunE = func(_ *cobra.Command, arguments []string) error {
		slot, err := hostNumber(arguments[1])
		if err != nil {
			return err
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
		hosts.Go(func() error { return serve(ctx) })
		// Servers that are added later get their folders here.
		for started := map[int]bool{}; ctx.Err() == nil; await.Sleep(ctx, 200*time.Millisecond) {
			for _, host := range cluster.LocalHosts(started) {
				started[host] = true
				hosts.Go(func() error { return keepHost(ctx, layout, cluster, host) })
			}
			if len(started) == 0 {
				return fmt.Errorf("%s has no host's folder", cluster.Dir)
			}
		}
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

// keepHost restarts a controller, unless its folder is gone or it gives up so soon that the cause will still be there.
// A server that cannot run does not stop the others.
func keepHost(ctx context.Context, layout install.Layout, cluster *site.Site, slot int) error {
	const earlyFailure = 10 * time.Second
	for {
		started := time.Now()
		process, err := child.Start(exec.Command(layout.Self, "host", cluster.Dir, strconv.Itoa(slot)))
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			process.Kill()
			return nil
		case <-process.Done():
		}
		_, missing := os.Stat(cluster.HostDir(slot))
		switch hopeless := process.Status() == failureStatus && time.Since(started) < earlyFailure; {
		case missing != nil || hopeless && slot >= len(cluster.Hosts):
			log.Printf("going on without host %d", slot)
			return nil
		case hopeless:
			return fmt.Errorf("host %d cannot run", slot)
		}
		log.Printf("restarting the controller of host %d, which ended: %s", slot, process.Ending())
		await.Sleep(ctx, 200*time.Millisecond)
	}
}
