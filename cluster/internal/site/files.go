package site

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"mvee/cluster/internal/durable"
)

const formatVersion = 1

// Versioned starts every JSON file in the folder.
type Versioned struct {
	Version int `json:"version"`
}

var currentVersion = Versioned{formatVersion}

// ReadJSON reads a versioned file, and refuses fields that it does not know.
func ReadJSON(path string, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := parseJSON(data, into); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func parseJSON(data []byte, into any) error {
	data = bytes.TrimPrefix(data, []byte("\ufeff")) // as some editors save it
	var found Versioned
	if err := json.Unmarshal(data, &found); err != nil {
		return err
	}
	if found != currentVersion {
		return fmt.Errorf("its format has version %d, and this program reads version %d", found.Version, formatVersion)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

func readPrivateJSON(path string, into any) error {
	if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o077 != 0 {
		return fmt.Errorf("%s holds a key, but other users can reach it: run chmod 600 on it", path)
	}
	return ReadJSON(path, into)
}

func writeJSON(path string, value any, mode fs.FileMode) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return durable.WriteFile(path, append(data, '\n'), mode)
}

// SaveConfig writes the configuration back.
func (s *Site) SaveConfig() error { return writeJSON(s.configFile(), s.Config, 0o644) }

// Lock takes a folder for this process. It waits a little, for a predecessor that is ending.
func Lock(ctx context.Context, dir, complaint string) (*flock.Flock, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	lock := flock.New(filepath.Join(dir, "lock"))
	_, err := lock.TryLockContext(ctx, 20*time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%s in %s", complaint, dir)
	}
	return lock, err
}
