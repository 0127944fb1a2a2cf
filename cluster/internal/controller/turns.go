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
func (s *seat) step(ctx context.Context) error {
	if err := s.replica.restartIfDead(restartDelay, s.suspect); err != nil {
		return err
	}
	view := survey.Take(ctx, s.directory, surveyTimeout)
	phase, alerts, err := s.move(ctx, view)
	if err != nil {
		return err
	}
	for _, alert := range alerts {
		if !slices.Contains(s.report(s.slot).Alerts, alert) {
			log.Print("alert: ", alert)
		}
	}
	s.publish(phase, alerts)

	pause := busyInterval
	if phase == wire.Serving && (view.Roster.Next != s.slot || time.Until(time.UnixMilli(view.Roster.NextAt)) > calmInterval) {
		pause = calmInterval
	}
	select {
	case <-time.After(pause):
	case <-s.replica.died():
	case <-ctx.Done():
	}
	return nil
}

func (s *seat) move(ctx context.Context, view survey.Survey) (wire.Phase, []string, error) {
	if view.Roster == nil {
		s.lastKeptUp, s.lastQuorate = time.Now(), time.Now()
		return wire.Starting, nil, nil
	}
	member, own := view.Roster.Members[s.slot], s.replica.identity
	switch {
	case member.Generation < own.Generation:
		return s.bringBack(ctx, view)
	// A key that is out never votes again, so this is right even if the roster is stale. A key that is not
	// this host's means that the folder was restored from a backup.
	case member.Standing == roster.Out || member.Key != own.Voting:
		return wire.Recovering, nil, s.wipe(member.Generation + 1)
	case member.Standing == roster.Leaving:
		return wire.Leaving, nil, nil
	case member.Standing == roster.Joining:
		return wire.Recovering, nil, nil
	}
	s.restartedRecoveries = 0
	phase, alerts := s.serve(ctx, view)
	return phase, alerts, nil
}

func (s *seat) serve(ctx context.Context, view survey.Survey) (phase wire.Phase, alerts []string) {
	quorate := view.OthersUp(s.slot) >= s.site.CommitQuorum()
	if quorate {
		s.lastQuorate = time.Now()
	}
	if view.KeepsUp(s.slot) || !quorate {
		s.lastKeptUp = time.Now()
	}
	if view.Answers[s.slot].Response.Alarms > 0 {
		s.suspect("its service raised an alarm or crashed")
	}
	if time.Since(s.lastKeptUp) > max(silenceLimit, s.replica.startAllowance()) {
		s.suspect("it is silent or far behind")
	}
	early := s.suspicion != ""
	if early {
		alerts = append(alerts, s.suspicion)
	}
	if view.Roster.MayLeave(s.slot, early, time.Now().UnixMilli()) == nil {
		if quorate {
			s.send(ctx, roster.Command{Generation: s.replica.identity.Generation, Early: early})
			return wire.Leaving, alerts
		}
		if time.Since(s.lastQuorate) > quorumAlertDelay {
			alerts = append(alerts, "its refresh waits: without it, too few replicas would be left for a quorum")
		}
	}
	switch {
	case early:
		return wire.Suspect, alerts
	case !view.KeepsUp(s.slot):
		return wire.Starting, alerts
	}
	return wire.Serving, alerts
}

func (s *seat) bringBack(ctx context.Context, view survey.Survey) (wire.Phase, []string, error) {
	own, slow := s.replica.identity, time.Duration(s.site.SlowRecovery)
	if view.KeepsUp(s.slot) {
		s.send(ctx, roster.Command{Generation: own.Generation, Join: &own.Voting})
	}
	switch age := time.Since(s.replica.prepared); {
	case age > recoveryPatience*slow<<s.restartedRecoveries:
		s.restartedRecoveries++
		return wire.Recovering, nil, s.wipe(own.Generation + 1)
	case age > slow || s.restartedRecoveries > 0:
		return wire.Recovering, []string{fmt.Sprintf("its recovery has taken more than %v", slow)}, nil
	}
	return wire.Recovering, nil, nil
}

func (s *seat) suspect(reason string) {
	if s.suspicion == "" {
		s.suspicion = reason
	}
}

func (s *seat) wipe(generation uint64) error {
	s.suspicion, s.lastKeptUp = "", time.Now()
	// The keys are retired before anything slow is done.
	if err := s.replica.retire(generation); err != nil {
		return err
	}
	s.publish(wire.Recovering, nil)
	if err := s.replica.start(); err != nil {
		return err
	}
	log.Printf("wiped: generation %d runs executable %.12s", generation, s.replica.executable)
	return nil
}

// send orders a command unless one is under way. It ignores the reply: the next survey shows what came of it.
func (s *seat) send(ctx context.Context, command roster.Command) {
	if s.commandEnded != nil {
		select {
		case <-s.commandEnded:
		default:
			return
		}
	}
	ended := make(chan struct{})
	s.commandEnded = ended
	go func() {
		defer close(ended)
		s.cluster.Execute(ctx, wire.Encode(command))
	}()
}
