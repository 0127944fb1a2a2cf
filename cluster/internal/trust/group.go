package trust

import (
	"sync"

	"mvee/cluster/internal/await"
	"mvee/cluster/internal/site"
	"mvee/cluster/internal/threshold"
	"mvee/cluster/internal/wire"
)

// Group is what this process knows of the group's key and of who has its seats. It only moves forward.
type Group struct {
	Config  *site.Config
	Changed await.Signal
	save    func(wire.Group) error

	mutex sync.Mutex
	known wire.Group
}

// NewGroup starts from the configuration, and saves nothing.
func NewGroup(config *site.Config) *Group {
	return &Group{Config: config, known: config.Group, save: func(wire.Group) error { return nil }}
}

// GroupOf keeps the folder's group.json up to date, if it can be written.
func GroupOf(cluster *site.Site) *Group {
	group := NewGroup(&cluster.Config)
	group.save = cluster.SaveGroup
	return group
}

// Known returns the present knowledge.
func (g *Group) Known() wire.Group {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return g.known
}

// Seats returns who runs the replica of each slot, and since which epoch.
func (g *Group) Seats() ([]wire.Place, uint64) {
	if certificate := g.Known().Certificate; certificate != nil {
		return certificate.Seats, certificate.Seated
	}
	return g.Config.Founders(), 0
}

// Learn takes the key from a source that is trusted. The first one stays.
func (g *Group) Learn(key *wire.GroupKey) {
	g.update(func(known *wire.Group) bool {
		learned := known.Key == nil && key != nil
		if learned {
			known.Key = key
		}
		return learned
	})
}

// Hear takes a certificate from any source, and follows it if it is genuine and has newer seats.
func (g *Group) Hear(certificate *wire.Certificate) {
	g.update(func(known *wire.Group) bool {
		newer := certificate != nil && known.Key != nil && certificate.Seated > 0 &&
			(known.Certificate == nil || certificate.Seated > known.Certificate.Seated) &&
			threshold.VerifyCertificate(*known.Key, certificate) == nil
		if newer {
			known.Certificate = certificate
		}
		return newer
	})
}

func (g *Group) update(change func(*wire.Group) bool) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if change(&g.known) {
		g.save(g.known)
		g.Changed.Notify()
	}
}
