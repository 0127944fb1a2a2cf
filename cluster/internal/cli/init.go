package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"mvee/cluster/internal/controller"
	"mvee/cluster/internal/install"
	"mvee/cluster/internal/site"
)

func initCommand() *cobra.Command {
	var plan site.Plan
	var service string
	command := &cobra.Command{Use: "init DIR", Short: "Make the keys and configuration of a new cluster", Args: operands}
	flags := command.Flags()
	flags.StringVar(&service, "service", "kv", "a service's name, or the path of a program built with mvee-cc")
	flags.DurationVar(&plan.Epoch, "epoch", 30*time.Second, "the time between two refreshes")
	flags.IntVar(&plan.Replicas, "replicas", site.MinReplicas, "how many; 3t+3 tolerate t faulty ones")
	flags.StringSliceVar(&plan.Hosts, "hosts", nil, "HOST or HOST:PORT for each replica (default: all on loopback)")
	flags.StringVar((*string)(&plan.Random), "random", string(site.Collective),
		"the service's random values: collective, or coin, which no faulty replicas can bias but is slower")
	flags.DurationVar(&plan.EvictAfter, "evict-after", site.DefaultEvictAfter, "how long a host must be unreachable to be evicted")
	command.RunE = func(_ *cobra.Command, arguments []string) error {
		layout, err := install.Find()
		if err != nil {
			return err
		}
		if len(plan.Hosts) > 0 && !flags.Changed("replicas") {
			plan.Replicas = len(plan.Hosts)
		}
		plan.Mvee = layout.Mvee()
		if frontEnds[service] != nil {
			plan.Gateway = service
		}
		if plan.Service, err = readService(layout, service); err != nil {
			return err
		}
		cluster, err := site.Create(arguments[0], plan)
		if err != nil {
			return err
		}
		fmt.Printf("Made %d replicas, of which %d may be faulty. Each is refreshed every %v.\n",
			plan.Replicas, cluster.Faults(), time.Duration(plan.Replicas)*plan.Epoch)
		if len(plan.Hosts) == 0 {
			fmt.Println("Start them with: mvee cluster up", arguments[0])
		}
		return nil
	}
	return command
}

// readService also checks that the program can be diversified.
func readService(layout install.Layout, service string) ([]byte, error) {
	path := service
	if !strings.Contains(service, "/") {
		path = layout.Service(service)
		if _, err := os.Stat(path); err != nil || service == "" {
			return nil, fmt.Errorf("there is no service named %q in %s; for a program of your own, give its path, as in ./%s",
				service, layout.Service(""), service)
		}
	}
	program, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "mvee-cluster-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	_, err = controller.Diversify(layout, path, filepath.Join(scratch, "trial"))
	return program, err
}
