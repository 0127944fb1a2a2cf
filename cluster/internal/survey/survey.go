// Package survey asks every replica how it is, and concludes only what t liars could not have made up.
package survey

import (
	"context"
	"slices"
	"time"

	"mvee/cluster/internal/roster"
	"mvee/cluster/internal/trust"
	"mvee/cluster/internal/wire"
)

// Answers are taken at slightly different moments, and a busy cluster decides a block every few milliseconds.
const lagTolerance = 10

// Survey is one round of answers.
type Survey struct {
	Answers []trust.Answer[wire.Status] // by slot
	// An honest replica has reached Height, and one has held Roster. Roster is nil if no t+1 replicas agree.
	Height int64
	Roster *roster.Roster
	Key    *wire.GroupKey // nil unless t+1 replicas give it
}

// Take asks all replicas, and waits only so long for the slow ones.
func Take(ctx context.Context, directory *trust.Directory, timeout time.Duration) Survey {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	answers := make([]trust.Answer[wire.Status], len(directory.Config.Hosts))
	incoming := trust.CallAll(ctx, directory, wire.StatusPath, struct{}{})
	for range answers {
		answer := <-incoming
		answers[answer.Slot] = answer
	}
	survey := Conclude(answers, directory.Config.Faults())
	directory.Learn(survey.Key)
	return survey
}

// Conclude finds what the answers establish.
func Conclude(answers []trust.Answer[wire.Status], faults int) Survey {
	survey := Survey{Answers: answers}
	var all []int64
	heightsByRoster, keys := map[string][]int64{}, map[wire.GroupKey]int{}
	for _, answer := range answers {
		if key := answer.Response.Key; key != nil {
			if keys[*key]++; keys[*key] > faults {
				survey.Key = key
			}
		}
		if status := answer.Response; status.Running {
			all = append(all, status.Height)
			heightsByRoster[string(status.Roster)] = append(heightsByRoster[string(status.Roster)], status.Height)
		}
	}
	survey.Height = max(0, vouched(all, faults))
	newest := int64(-1)
	for encoded, heights := range heightsByRoster {
		if height := vouched(heights, faults); height > newest {
			if decoded, err := wire.Decode[roster.Roster]([]byte(encoded)); err == nil && len(decoded.Members) == len(answers) {
				newest, survey.Roster = height, &decoded
			}
		}
	}
	return survey
}

// vouched returns the greatest height that more than faults replicas claim, or -1.
func vouched(heights []int64, faults int) int64 {
	if len(heights) <= faults {
		return -1
	}
	slices.Sort(heights)
	return heights[len(heights)-1-faults]
}

// KeepsUp tells whether a replica answers, and claims to be at the cluster's height.
func (s Survey) KeepsUp(slot int) bool {
	status := s.Answers[slot].Response
	return status.Running && status.Height > 0 && status.Height >= s.Height-lagTolerance
}

// OthersUp counts the voters, but for the given one, that keep up.
func (s Survey) OthersUp(slot int) (count int) {
	for other, member := range s.Roster.Members {
		if other != slot && member.Standing == roster.Voting && s.KeepsUp(other) {
			count++
		}
	}
	return count
}
