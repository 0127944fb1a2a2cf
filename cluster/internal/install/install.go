// Package install finds the project's other programs, by this one's place in PREFIX/lib/mvee.
package install

import (
	"fmt"
	"os"
	"path/filepath"
)

// Layout is a build tree or an installed one: both have the same shape.
type Layout struct {
	Self   string // this program
	Prefix string
}

// Find uses MVEE_BIN, the folder that holds mvee, if that is set.
func Find() (Layout, error) {
	self, err := os.Executable()
	if err != nil {
		return Layout{}, err
	}
	layout := Layout{self, filepath.Join(filepath.Dir(self), "..", "..")}
	if bin := os.Getenv("MVEE_BIN"); bin != "" {
		if layout.Prefix, err = filepath.Abs(filepath.Join(bin, "..")); err != nil {
			return layout, err
		}
		// Replicas inherit the variable, and run in other folders.
		os.Setenv("MVEE_BIN", filepath.Join(layout.Prefix, "bin"))
	}
	if _, err := os.Stat(layout.Mvee()); err != nil {
		return layout, fmt.Errorf("cannot find mvee; build it, or name its folder in MVEE_BIN: %w", err)
	}
	return layout, nil
}

func (l Layout) Mvee() string { return filepath.Join(l.Prefix, "bin", "mvee") }

// Service returns the path of a service that comes with the project.
func (l Layout) Service(name string) string {
	return filepath.Join(l.Prefix, "lib", "mvee", "services", name)
}
