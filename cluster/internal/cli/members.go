package cli

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"mvee/cluster/internal/admin"
	"mvee/cluster/internal/membership"
	"mvee/cluster/internal/site"
	"mvee/cluster/internal/wire"
)

const maxAddedAtOnce = 1000

func openConsole(ctx context.Context, dir string, keyOf func(*site.Site) (ed25519.PrivateKey, error)) (*admin.Console, error) {
	cluster, err := site.Load(dir)
	if err != nil {
		return nil, err
	}
	key, err := keyOf(cluster)
	if err != nil {
		return nil, err
	}
	return admin.Open(ctx, cluster, key), nil
}

func addCommand() *cobra.Command {
	command := &cobra.Command{Use: "add DIR", Short: "Add storage servers to a running cluster", Args: operands}
	hosts := command.Flags().StringSlice("hosts", nil, "HOST or HOST:PORT for each server (default: on loopback)")
	count := command.Flags().Int("count", 1, "how many to add on loopback")
	wait := command.Flags().Bool("wait", false, "wait until they have started and hold their objects")
	command.MarkFlagsMutuallyExclusive("hosts", "count")
	command.RunE = func(_ *cobra.Command, arguments []string) error {
		if *count < 1 || len(*hosts) == 0 && command.Flags().Changed("hosts") || max(*count, len(*hosts)) > maxAddedAtOnce {
			return fmt.Errorf("one command adds 1 to %d servers", maxAddedAtOnce)
		}
		console, err := openConsole(command.Context(), arguments[0], (*site.Site).AdminKey)
		if err != nil {
			return err
		}
		added, err := console.Add(command.Context(), *hosts, *count)
		if err != nil {
			return err
		}
		var ids []wire.HostID
		for _, place := range added {
			ids = append(ids, place.ID)
			fmt.Printf("Added host %d at %s.\n", place.ID, place.Address)
		}
		if len(*hosts) > 0 {
			fmt.Println("Copy each its host-N folder with cluster.json, group.json and service, and run: mvee cluster host DIR N")
		}
		if *wait {
			return waitFor(command.Context(), console, ids, func(member *membership.Member) bool { return member.Stage != membership.Serving })
		}
		return nil
	}
	return command
}

func removeCommand() *cobra.Command {
	var removal membership.Removal
	command := &cobra.Command{Use: "remove DIR NUMBER...", Short: "Hand over hosts' objects and replicas, and remove them", Args: operands}
	command.Flags().BoolVar(&removal.Lost, "lost", false, "give up what only these hosts hold, as they will never answer again")
	wait := command.Flags().Bool("wait", false, "wait until they may be switched off")
	command.RunE = func(_ *cobra.Command, arguments []string) error {
		for _, argument := range arguments[1:] {
			host, err := hostNumber(argument)
			if err != nil {
				return err
			}
			removal.Hosts = append(removal.Hosts, wire.HostID(host))
		}
		ctx := command.Context()
		console, err := openConsole(ctx, arguments[0], (*site.Site).AdminKey)
		if err == nil {
			_, err = console.Members(ctx)
		}
		if err == nil {
			err = console.Order(ctx, membership.Command{Remove: &removal})
		}
		if err != nil {
			return err
		}
		if !*wait {
			fmt.Println("Keep them running until they are gone from: mvee cluster members", arguments[0])
			return nil
		}
		return waitFor(ctx, console, removal.Hosts, func(*membership.Member) bool { return true })
	}
	return command
}

// waitFor returns when none of the hosts is a member that is pending. It says how far they are whenever that changes.
func waitFor(ctx context.Context, console *admin.Console, hosts []wire.HostID, pending func(*membership.Member) bool) error {
	var said string
	_, err := console.Until(ctx, func(latest *membership.Signed) bool {
		counts := map[string]int{}
		for _, id := range hosts {
			switch member := latest.Member(id); {
			case member == nil || !pending(member):
			case member.Stage == membership.None:
				counts["with a seat"]++
			default:
				counts[member.Stage.String()]++
			}
		}
		var parts []string
		for _, stage := range slices.Sorted(maps.Keys(counts)) {
			parts = append(parts, fmt.Sprint(counts[stage], " ", stage))
		}
		if line := strings.Join(parts, ", "); line != said && line != "" {
			said = line
			log.Printf("epoch %d: %s", latest.Epoch(), line)
		}
		return len(parts) == 0
	})
	return err
}

func hostNumber(text string) (int, error) {
	number, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("%q is not a host's number", text)
	}
	return int(number), nil
}

func membersCommand() *cobra.Command {
	command := &cobra.Command{Use: "members DIR", Short: "Show the hosts, their parts and the group's key", Args: operands}
	show, probe := outputFlag(command), command.Flags().Bool("probe", false, "also ask each host whether it is up")
	command.RunE = func(_ *cobra.Command, arguments []string) error {
		console, err := openConsole(command.Context(), arguments[0], func(cluster *site.Site) (ed25519.PrivateKey, error) {
			key, err := cluster.ClientKey()
			if errors.Is(err, fs.ErrNotExist) {
				return cluster.AdminKey()
			}
			return key, err
		})
		if err != nil {
			return err
		}
		latest, err := console.Members(command.Context())
		if err != nil {
			return err
		}
		return show(console.List(command.Context(), latest, *probe))
	}
	return command
}

func appointCommand() *cobra.Command {
	command := &cobra.Command{Use: "appoint DIR", Short: "Make an administrator's key for a cluster that has none", Args: operands}
	command.RunE = func(_ *cobra.Command, arguments []string) error {
		cluster, err := site.Load(arguments[0])
		if err == nil {
			err = cluster.Appoint()
		}
		if err == nil {
			err = cluster.SaveConfig()
		}
		if err == nil {
			fmt.Println("Made admin.key. Copy cluster.json to every host, and restart them all before you use it.")
		}
		return err
	}
	return command
}
