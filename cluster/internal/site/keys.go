package site

import (
	"crypto/ed25519"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"mvee/cluster/internal/wire"
)

type keyFile struct {
	Versioned
	Seed wire.Digest `json:"seed"`
}

func newKey(path string) (wire.Key, error) {
	file := keyFile{currentVersion, wire.Random()}
	return wire.KeyOf(ed25519.NewKeyFromSeed(file.Seed[:])), writeJSON(path, file, 0o600)
}

func readKey(path string, listed []wire.Key) (ed25519.PrivateKey, error) {
	var file keyFile
	if err := readPrivateJSON(path, &file); err != nil {
		return nil, err
	}
	key := ed25519.NewKeyFromSeed(file.Seed[:])
	if !slices.Contains(listed, wire.KeyOf(key)) {
		return nil, fmt.Errorf("%s is not the key that cluster.json names", path)
	}
	return key, nil
}

func (s *Site) clientKeyFile() string { return filepath.Join(s.Dir, "client.key") }

func (s *Site) controllerKeyFile(slot int) string {
	return filepath.Join(s.HostDir(slot), "controller.key")
}

func (s *Site) generationFile(slot int) string { return filepath.Join(s.HostDir(slot), "replica.key") }

// ClientKey reads the key that signs requests.
func (s *Site) ClientKey() (ed25519.PrivateKey, error) { return readKey(s.clientKeyFile(), s.Clients) }

// ControllerKey reads a host's long-term key.
func (s *Site) ControllerKey(slot int) (ed25519.PrivateKey, error) {
	if slot < 0 || slot >= len(s.Hosts) {
		return nil, fmt.Errorf("there is no host %d: this cluster has hosts 0 to %d", slot, len(s.Hosts)-1)
	}
	return readKey(s.controllerKeyFile(slot), []wire.Key{s.Hosts[slot].ControllerKey})
}

// Generation is a controller's record of its replica's current keys.
type Generation struct {
	Versioned
	wire.Secret
	Born time.Time `json:"born"`
}

// Generation reads a host's record.
func (s *Site) Generation(slot int) (record Generation, err error) {
	err = readPrivateJSON(s.generationFile(slot), &record)
	return record, err
}

// NewGeneration replaces a replica's keys, and makes an empty folder for it.
func (s *Site) NewGeneration(slot int, number uint64) (Generation, error) {
	record := Generation{currentVersion, wire.NewSecret(number), time.Now()}
	if err := os.MkdirAll(s.ReplicaDir(slot, number), 0o700); err != nil {
		return record, err
	}
	return record, writeJSON(s.generationFile(slot), record, 0o600)
}
