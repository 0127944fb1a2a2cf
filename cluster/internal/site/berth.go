package site

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"mvee/cluster/internal/wire"
)

// A Berth is the folder of a process that is wiped again and again: a replica or a storage server.
type Berth string

// ReplicaBerth is the host's own folder.
func (s *Site) ReplicaBerth(host int) Berth { return Berth(s.HostDir(host)) }

// StoreBerth lies in the host's folder.
func (s *Site) StoreBerth(host int) Berth { return Berth(filepath.Join(s.HostDir(host), "store")) }

const generationPrefix = "generation-"

// GenerationDir is the only folder that the process may write.
func (b Berth) GenerationDir(generation uint64) string {
	return filepath.Join(string(b), fmt.Sprint(generationPrefix, generation))
}

// IsGenerationDir recognises the names that GenerationDir gives.
func IsGenerationDir(name string) bool { return strings.HasPrefix(name, generationPrefix) }

// ExecutableFile is the diversified service that the process runs.
func (b Berth) ExecutableFile() string { return filepath.Join(string(b), "executable") }

// KeyFile holds the Generation.
func (b Berth) KeyFile() string { return filepath.Join(string(b), "replica.key") }

// Generation is a controller's record of the process's current keys.
type Generation struct {
	Versioned
	wire.Secret
	Born time.Time `json:"born"`
}

// Generation reads the record.
func (b Berth) Generation() (record Generation, err error) {
	err = readPrivateJSON(b.KeyFile(), &record)
	return record, err
}

// NewGeneration replaces the keys, and makes an empty folder.
func (b Berth) NewGeneration(number uint64) (Generation, error) {
	record := Generation{currentVersion, wire.NewSecret(number), time.Now()}
	if err := os.MkdirAll(b.GenerationDir(number), 0o700); err != nil {
		return record, err
	}
	return record, writeJSON(b.KeyFile(), record, 0o600)
}
