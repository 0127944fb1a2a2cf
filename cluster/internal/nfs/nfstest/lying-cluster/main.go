// lying-cluster is `mvee cluster` with a forger as its last replica, for the demo and the benchmark.
// MVEE_BIN must name the folder that holds mvee.
package main

import (
	"os"

	"mvee/cluster/internal/cli"
	"mvee/cluster/internal/nfs/nfstest"
	"mvee/cluster/internal/replica"
	"mvee/cluster/internal/wire"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], func(honest *replica.Replica) wire.Replica {
		if honest.Slot == len(honest.Config.Hosts)-1 {
			return &nfstest.Forger{Replica: honest}
		}
		return honest
	}))
}
