// lying-cluster is `mvee cluster` with a forger as its sixth replica, for the demo and the benchmark.
// MVEE_BIN must name the folder that holds mvee.
package main

import (
	"os"

	"mvee/cluster/internal/cli"
	"mvee/cluster/internal/nfs/nfstest"
	"mvee/cluster/internal/replica"
	"mvee/cluster/internal/site"
	"mvee/cluster/internal/wire"
)

func main() {
	fronts := cli.Direct
	fronts.Replica = func(honest *replica.Replica) wire.Replica {
		if honest.Slot == site.MinReplicas-1 {
			return &nfstest.Forger{Replica: honest}
		}
		return honest
	}
	os.Exit(cli.Main(os.Args[1:], fronts))
}
