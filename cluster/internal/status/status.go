// Package status describes a cluster to its operator.
package status

import (
	"context"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"mvee/cluster/internal/roster"
	"mvee/cluster/internal/site"
	"mvee/cluster/internal/survey"
	"mvee/cluster/internal/trust"
	"mvee/cluster/internal/wire"
)

const answerTimeout = 2 * time.Second

// Cluster is what `mvee cluster status --json` prints.
type Cluster struct {
	Version int    `json:"version"`
	Quorum  bool   `json:"quorum"`
	Epoch   uint64 `json:"epoch"`
	Height  int64  `json:"height"`
	Faults  int    `json:"tolerated_faults"`
	// The age of the oldest keys among the hosts that answer: how long an attacker has had to gather replicas.
	Window        float64   `json:"window_seconds"`
	PlannedWindow float64   `json:"planned_window_seconds"`
	Replicas      []Replica `json:"replicas"`
}

// Replica joins a controller's report with its replica's own claims: the height and the byte counts.
type Replica struct {
	Slot       int         `json:"slot"`
	Host       wire.HostID `json:"host"`
	Healthy    bool        `json:"healthy"`
	Phase      wire.Phase  `json:"phase"`
	Pid        int         `json:"pid"`
	Height     int64       `json:"height"`
	Generation uint64      `json:"generation"`
	Executable string      `json:"executable"`
	Age        float64     `json:"age_seconds"`
	Fetched    int64       `json:"fetched_bytes"`
	Reused     int64       `json:"reused_bytes"`
	Alerts     []string    `json:"alerts"`
}

// Take asks the controllers and the replicas. A cluster that is down is a result, not an error.
func Take(ctx context.Context, cluster *site.Site) (Cluster, error) {
	key, err := cluster.ClientKey()
	if err != nil {
		return Cluster{}, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	directory := trust.GroupOf(cluster).Watch(ctx, key)
	settling, settled := context.WithTimeout(ctx, answerTimeout)
	defer settled()
	if directory.Settle(settling); cluster.Group.Key == nil {
		// Seats that have moved can be followed only with the key, which a first survey brings.
		survey.Take(ctx, directory, answerTimeout/4)
		directory.Settle(settling)
	}
	view := survey.Take(ctx, directory, answerTimeout)

	result := Cluster{Version: 1, Height: view.Height, Faults: cluster.Faults(),
		PlannedWindow: time.Duration(cluster.Epoch).Seconds() * float64(len(cluster.Hosts))}
	seats, _ := directory.Seats()
	for slot, seat := range seats {
		replica := describe(directory, view, slot)
		replica.Host = seat.ID
		result.Replicas, result.Window = append(result.Replicas, replica), max(result.Window, replica.Age)
	}
	if view.Roster != nil {
		result.Epoch, result.Quorum = view.Roster.Epoch, 3*view.OthersUp(-1) > 2*view.Roster.Voters()
	}
	return result, nil
}

func describe(directory *trust.Directory, view survey.Survey, slot int) Replica {
	report, err := directory.Report(slot)
	if err != nil {
		return Replica{Slot: slot, Phase: "unreachable", Alerts: []string{err.Error()}}
	}
	claims := view.Answers[slot].Response
	replica := Replica{Slot: slot, Phase: report.Phase, Pid: report.Pid, Height: claims.Height,
		Generation: report.Identity.Generation, Executable: report.Executable.String(),
		Age:     time.Since(time.UnixMilli(report.Born)).Round(time.Millisecond).Seconds(),
		Fetched: claims.Fetched, Reused: claims.Reused, Alerts: append([]string{}, report.Alerts...)}
	if view.Roster != nil {
		member := view.Roster.Members[slot]
		replica.Healthy = report.Phase == wire.Serving && view.KeepsUp(slot) && claims.Alarms == 0 &&
			member.Standing == roster.Voting && member.Generation == replica.Generation
	}
	return replica
}

// Print writes a table.
func (c Cluster) Print(out io.Writer) error {
	if c.Quorum {
		fmt.Fprintf(out, "epoch %d, height %d; %d faulty of %d replicas tolerated\n", c.Epoch, c.Height, c.Faults, len(c.Replicas))
	} else {
		fmt.Fprintln(out, "no quorum: the cluster is stopped, starting or cut off")
	}
	fmt.Fprintf(out, "window of vulnerability: %v (planned: %v)\n\n", seconds(c.Window), seconds(c.PlannedWindow))
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "REPLICA\tHEALTHY\tPHASE\tHEIGHT\tGENERATION\tAGE\tPID\tEXECUTABLE")
	for _, r := range c.Replicas {
		healthy := map[bool]string{true: "yes", false: "no"}[r.Healthy]
		fmt.Fprintf(table, "%d\t%s\t%s\t%d\t%d\t%v\t%d\t%.12s\n",
			r.Slot, healthy, r.Phase, r.Height, r.Generation, seconds(r.Age), r.Pid, r.Executable)
	}
	err := table.Flush()
	for _, replica := range c.Replicas {
		for _, alert := range replica.Alerts {
			fmt.Fprintf(out, "alert: replica %d: %s\n", replica.Slot, alert)
		}
	}
	return err
}

func seconds(count float64) time.Duration {
	return time.Duration(count * float64(time.Second)).Round(time.Second)
}
