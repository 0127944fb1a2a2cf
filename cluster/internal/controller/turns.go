package controller

import (
	"context"
	"fmt"
	"log"
	"slices"
	"time"

	"mvee/cluster/internal/roster"
	"mvee/cluster/internal/survey"
	"mvee/cluster/internal/wire"
)

const (
	surveyTimeout = time.Second
	calmInterval  = 500 * time.Millisecond
	busyInterval  = 50 * time.Millisecond
	// A dead replica's turn is usually granted within this time. If not, the cluster may need it back as it is.
	restartDelay = 1500 * time.Millisecond
	// A replica that is silent or behind for this long, while the others go on, counts as having crashed.
	silenceLimit = 10 * time.Second
	// Hosts that start together are not all up at once.
	quorumAlertDelay = 3 * time.Second
	// A recovery starts afresh after this many times the configured slow_recovery, and twice as late each
	// time. It keeps its chunks.
	recoveryPatience = 4
)

// step compares the host with the agreed roster and makes one move, so a controller can be killed at any point.
func (c *controller) step(ctx context.Context) error {
	if err := c.host.restartIfDead(restartDelay, c.suspect); err != nil {
		return err
	}
	view := survey.Take(ctx, c.directory, surveyTimeout)
	phase, alerts, err := c.move(ctx, view)
	if err != nil {
		return err
	}
	for _, alert := range alerts {
		if !slices.Contains(c.report.Load().Alerts, alert) {
			log.Print("alert: ", alert)
		}
	}
	c.publish(phase, alerts)

	pause := busyInterval
	if phase == wire.Serving && (view.Roster.Next != c.slot || time.Until(time.UnixMilli(view.Roster.NextAt)) > calmInterval) {
		pause = calmInterval
	}
	select {
	case <-time.After(pause):
	case <-c.host.died():
	case <-ctx.Done():
	}
	return nil
}

func (c *controller) move(ctx context.Context, view survey.Survey) (wire.Phase, []string, error) {
	if view.Roster == nil {
		c.lastKeptUp, c.lastQuorate = time.Now(), time.Now()
		return wire.Starting, nil, nil
	}
	member, own := view.Roster.Members[c.slot], c.host.identity
	switch {
	case member.Generation < own.Generation:
		return c.bringBack(ctx, view)
	// A key that is out never votes again, so this is right even if the roster is stale. A key that is not
	// this host's means that the folder was restored from a backup.
	case member.Standing == roster.Out || member.Key != own.Voting:
		return wire.Recovering, nil, c.wipe(member.Generation + 1)
	case member.Standing == roster.Leaving:
		return wire.Leaving, nil, nil
	case member.Standing == roster.Joining:
		return wire.Recovering, nil, nil
	}
	c.restartedRecoveries = 0
	phase, alerts := c.serve(ctx, view)
	return phase, alerts, nil
}

func (c *controller) serve(ctx context.Context, view survey.Survey) (phase wire.Phase, alerts []string) {
	quorate := view.OthersUp(c.slot) >= c.site.CommitQuorum()
	if quorate {
		c.lastQuorate = time.Now()
	}
	if view.KeepsUp(c.slot) || !quorate {
		c.lastKeptUp = time.Now()
	}
	if view.Answers[c.slot].Response.Alarms > 0 {
		c.suspect("its service raised an alarm or crashed")
	}
	if time.Since(c.lastKeptUp) > max(silenceLimit, c.host.startAllowance()) {
		c.suspect("it is silent or far behind")
	}
	early := c.suspicion != ""
	if early {
		alerts = append(alerts, c.suspicion)
	}
	if view.Roster.MayLeave(c.slot, early, time.Now().UnixMilli()) == nil {
		if quorate {
			c.send(ctx, roster.Command{Generation: c.host.identity.Generation, Early: early})
			return wire.Leaving, alerts
		}
		if time.Since(c.lastQuorate) > quorumAlertDelay {
			alerts = append(alerts, "its refresh waits: without it, too few replicas would be left for a quorum")
		}
	}
	switch {
	case early:
		return wire.Suspect, alerts
	case !view.KeepsUp(c.slot):
		return wire.Starting, alerts
	}
	return wire.Serving, alerts
}

func (c *controller) bringBack(ctx context.Context, view survey.Survey) (wire.Phase, []string, error) {
	own, slow := c.host.identity, time.Duration(c.site.SlowRecovery)
	if view.KeepsUp(c.slot) {
		c.send(ctx, roster.Command{Generation: own.Generation, Join: &own.Voting})
	}
	switch age := time.Since(c.host.prepared); {
	case age > recoveryPatience*slow<<c.restartedRecoveries:
		c.restartedRecoveries++
		return wire.Recovering, nil, c.wipe(own.Generation + 1)
	case age > slow || c.restartedRecoveries > 0:
		return wire.Recovering, []string{fmt.Sprintf("its recovery has taken more than %v", slow)}, nil
	}
	return wire.Recovering, nil, nil
}

func (c *controller) suspect(reason string) {
	if c.suspicion == "" {
		c.suspicion = reason
	}
}

func (c *controller) wipe(generation uint64) error {
	c.suspicion, c.lastKeptUp = "", time.Now()
	// The keys are retired before anything slow is done.
	if err := c.host.retire(generation); err != nil {
		return err
	}
	c.publish(wire.Recovering, nil)
	if err := c.host.start(); err != nil {
		return err
	}
	log.Printf("wiped: generation %d runs executable %.12s", generation, c.host.executable)
	return nil
}

// send orders a command unless one is under way. It ignores the reply: the next survey shows what came of it.
func (c *controller) send(ctx context.Context, command roster.Command) {
	if c.commandEnded != nil {
		select {
		case <-c.commandEnded:
		default:
			return
		}
	}
	ended := make(chan struct{})
	c.commandEnded = ended
	go func() {
		defer close(ended)
		c.cluster.Execute(ctx, wire.Encode(command))
	}()
}
