// mvee-cluster is what `mvee cluster` runs.
package main

import (
	"os"

	"mvee/cluster/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], cli.Direct)) }
