// Package site reads and creates a cluster's folder: its configuration and its long-term keys.
package site

import (
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mvee/cluster/internal/wire"
)

const (
	MinReplicas = 6
	MaxReplicas = 64
	MinEpoch    = time.Second
)

// Config is the public description of a cluster, the same on every host.
type Config struct {
	Versioned
	ID      wire.Digest `json:"id"`
	Service wire.Digest `json:"service"`
	// Gateway names the protocol that the service's clients speak. Empty means Redis.
	Gateway string `json:"gateway,omitempty"`
	// The replicas compute with Epoch, so every host must have the same value.
	Epoch        Duration   `json:"epoch"`
	SlowRecovery Duration   `json:"slow_recovery"`
	Clients      []wire.Key `json:"clients"`
	Hosts        []Host     `json:"hosts"`
}

// Host is the place of one replica. Its index in Config.Hosts is the replica's slot.
type Host struct {
	ControllerKey     wire.Key      `json:"controller_key"`
	ControllerAddress string        `json:"controller_address"`
	ReplicaAddress    string        `json:"replica_address"`
	EngineAddress     string        `json:"engine_address"`
	First             wire.Identity `json:"first_identity"`
}

// Site is a cluster's folder.
type Site struct {
	Config
	Dir string
}

// Load reads and checks a folder's configuration.
func Load(dir string) (*Site, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	site := &Site{Dir: absolute}
	if err := ReadJSON(site.configFile(), &site.Config); err != nil {
		return nil, fmt.Errorf("%s is not a usable cluster folder: %w", dir, err)
	}
	if err := site.check(); err != nil {
		return nil, fmt.Errorf("%s: %w", site.configFile(), err)
	}
	return site, nil
}

func (c *Config) check() error {
	if err := checkShape(len(c.Hosts), time.Duration(c.Epoch)); err != nil {
		return err
	}
	if c.SlowRecovery <= 0 {
		return errors.New("slow_recovery must be positive")
	}
	used := map[string]bool{}
	for slot, host := range c.Hosts {
		for _, address := range []string{host.ControllerAddress, host.ReplicaAddress, host.EngineAddress} {
			if name, _, err := net.SplitHostPort(address); err != nil || name == "" {
				return fmt.Errorf("host %d: %q is not HOST:PORT", slot, address)
			}
			if used[address] {
				return fmt.Errorf("host %d: %s is used twice", slot, address)
			}
			used[address] = true
		}
		if first, _ := c.ControllerSlot(host.ControllerKey); first != slot {
			return fmt.Errorf("hosts %d and %d have the same controller key", first, slot)
		}
	}
	return nil
}

func checkShape(replicas int, epoch time.Duration) error {
	if replicas < MinReplicas || replicas > MaxReplicas {
		return fmt.Errorf("a cluster has %d to %d replicas, not %d", MinReplicas, MaxReplicas, replicas)
	}
	if epoch < MinEpoch {
		return fmt.Errorf("an epoch lasts at least %v, not %v", MinEpoch, epoch)
	}
	return nil
}

// Faults is t: how many replicas may be faulty while another is being refreshed.
func (c *Config) Faults() int { return (len(c.Hosts) - 3) / 3 }

// CommitQuorum is how many votes commit a block while one replica is out.
func (c *Config) CommitQuorum() int { return 2*(len(c.Hosts)-1)/3 + 1 }

// ReadQuorum is how many replicas must agree on an unordered read: so many that an honest one of them has voted
// for any committed block.
func (c *Config) ReadQuorum() int { return len(c.Hosts) - c.CommitQuorum() + c.Faults() + 1 }

// ControllerSlot finds the controller that has this key.
func (c *Config) ControllerSlot(key wire.Key) (int, bool) {
	slot := slices.IndexFunc(c.Hosts, func(host Host) bool { return host.ControllerKey == key })
	return slot, slot >= 0
}

// MaySend tells whether the key belongs to a client or a controller.
func (c *Config) MaySend(key wire.Key) bool {
	_, isController := c.ControllerSlot(key)
	return isController || slices.Contains(c.Clients, key)
}

func (s *Site) configFile() string { return filepath.Join(s.Dir, "cluster.json") }

// ServiceFile is the program that each controller diversifies. It never runs itself.
func (s *Site) ServiceFile() string { return filepath.Join(s.Dir, "service") }

// HostDir holds what is private to one host.
func (s *Site) HostDir(slot int) string { return filepath.Join(s.Dir, fmt.Sprint("host-", slot)) }

// ExecutableFile is the diversified service that the host's replica runs.
func (s *Site) ExecutableFile(slot int) string { return filepath.Join(s.HostDir(slot), "executable") }

// ReplicaDir is the only folder that a replica may write.
func (s *Site) ReplicaDir(slot int, generation uint64) string {
	return filepath.Join(s.HostDir(slot), fmt.Sprint(replicaDirPrefix, generation))
}

const replicaDirPrefix = "generation-"

// IsReplicaDir recognises the names that ReplicaDir gives.
func IsReplicaDir(name string) bool { return strings.HasPrefix(name, replicaDirPrefix) }

// Duration is written as in "30s".
type Duration time.Duration

func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}
