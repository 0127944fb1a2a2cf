// Package faulttest runs whole clusters, with real processes under the real monitor, and breaks them.
// MVEE_BIN names the folder that holds mvee; the default is the build tree.
package faulttest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mvee/cluster/internal/cli"
)

// The test program doubles as mvee-cluster, so that it can put a liar in front of a real replica.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-") {
		os.Exit(cli.Main(os.Args[1:], cli.Fronts{Replica: chooseFront, Storage: chooseStorage}))
	}
	if os.Getenv("MVEE_BIN") == "" {
		bin, _ := filepath.Abs("../../build/bin")
		os.Setenv("MVEE_BIN", bin)
	}
	os.Exit(m.Run())
}
