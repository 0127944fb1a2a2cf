package admin

import (
	"context"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"golang.org/x/sync/errgroup"

	"mvee/cluster/internal/link"
	"mvee/cluster/internal/membership"
	"mvee/cluster/internal/wire"
)

// List is what `mvee cluster members --json` prints.
type List struct {
	Version int           `json:"version"`
	Epoch   uint64        `json:"epoch"`
	Key     wire.GroupKey `json:"group_key"`
	Members []Row         `json:"members"`
}

// Row is one member.
type Row struct {
	Host      wire.HostID `json:"host"`
	Address   string      `json:"address"`
	Store     string      `json:"store"`
	Lost      bool        `json:"lost"`
	Replica   *int        `json:"replica"`
	Committee bool        `json:"committee"`
	Problem   string      `json:"problem,omitempty"` // from a probe
}

// List describes a configuration. It asks the members themselves only if told to probe.
func (c *Console) List(ctx context.Context, latest *membership.Signed, probe bool) List {
	list := List{Version: 1, Epoch: latest.Epoch(), Key: c.Key()}
	committees := slices.Concat(latest.Header.Committees...)
	for _, member := range latest.Members {
		row := Row{Host: member.ID(), Address: c.site.HostAt(member.Place).ControllerAddress, Store: member.Stage.String(),
			Lost: member.Lost, Committee: slices.Contains(committees, member.ID())}
		if slot := latest.Seat(member.ID()); slot >= 0 {
			row.Replica = &slot
		}
		list.Members = append(list.Members, row)
	}
	if probe {
		var probes errgroup.Group
		probes.SetLimit(membership.ParallelProbes)
		for index, member := range latest.Members {
			probes.Go(func() error {
				row := &list.Members[index]
				if err := link.Probe(ctx, c.key, row.Address, member.Place.Key); err != nil {
					row.Problem = err.Error()
				}
				return nil
			})
		}
		probes.Wait()
	}
	return list
}

// Print writes a table.
func (l List) Print(out io.Writer) error {
	fmt.Fprintf(out, "epoch %d, %d members\ngroup key %s\n\n", l.Epoch, len(l.Members), l.Key)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "HOST\tADDRESS\tSTORE\tREPLICA\tNOTE")
	for _, row := range l.Members {
		replica, note := "-", "-"
		if row.Replica != nil {
			replica = fmt.Sprint(*row.Replica)
		}
		switch {
		case row.Lost:
			note = "lost"
		case row.Problem != "":
			note = "unreachable: " + row.Problem
		case row.Committee:
			note = "committee"
		}
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\n", row.Host, row.Address, row.Store, replica, note)
	}
	return table.Flush()
}
