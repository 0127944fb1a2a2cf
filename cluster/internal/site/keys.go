package site

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"path/filepath"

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

func readKey(path string, listed func(wire.Key) bool) (ed25519.PrivateKey, error) {
	var file keyFile
	if err := readPrivateJSON(path, &file); err != nil {
		return nil, err
	}
	key := ed25519.NewKeyFromSeed(file.Seed[:])
	if !listed(wire.KeyOf(key)) {
		return nil, fmt.Errorf("%s is not the key that cluster.json names", path)
	}
	return key, nil
}

func (s *Site) clientKeyFile() string { return filepath.Join(s.Dir, "client.key") }
func (s *Site) adminKeyFile() string  { return filepath.Join(s.Dir, "admin.key") }

func (s *Site) controllerKeyFile(host int) string {
	return filepath.Join(s.HostDir(host), "controller.key")
}

// ClientKey reads the key that signs requests.
func (s *Site) ClientKey() (ed25519.PrivateKey, error) { return readKey(s.clientKeyFile(), s.IsClient) }

// AdminKey reads the key that adds and removes hosts.
func (s *Site) AdminKey() (ed25519.PrivateKey, error) {
	if len(s.Admins) == 0 {
		return nil, fmt.Errorf("this cluster has no administrator: run mvee cluster appoint %s", s.Dir)
	}
	return readKey(s.adminKeyFile(), s.IsAdmin)
}

// Appoint makes the administrator's key. It cannot be replaced, as the log may hold its commands.
func (s *Site) Appoint() error {
	if len(s.Admins) > 0 {
		return errors.New("this cluster has an administrator")
	}
	key, err := newKey(s.adminKeyFile())
	s.Admins = []wire.Key{key}
	return err
}

// ControllerKey reads a host's long-term key.
func (s *Site) ControllerKey(host int) (ed25519.PrivateKey, error) {
	place, err := s.Place(host)
	if err != nil {
		return nil, err
	}
	return readKey(s.controllerKeyFile(host), func(key wire.Key) bool { return key == place.Key })
}
