package cli

import (
	"encoding/json"
	"io"
	"os"

	"github.com/spf13/cobra"

	"mvee/cluster/internal/site"
	"mvee/cluster/internal/status"
)

func statusCommand() *cobra.Command {
	command := &cobra.Command{Use: "status DIR", Short: "Show the epoch, the replicas and the window of vulnerability",
		Args: operands}
	show := outputFlag(command)
	command.RunE = func(_ *cobra.Command, arguments []string) error {
		cluster, err := site.Load(arguments[0])
		if err != nil {
			return err
		}
		found, err := status.Take(command.Context(), cluster)
		if err != nil {
			return err
		}
		return show(found)
	}
	return command
}

type table interface{ Print(io.Writer) error }

// outputFlag returns a function that prints a table, or JSON if that was asked for.
func outputFlag(command *cobra.Command) func(table) error {
	asJSON := command.Flags().Bool("json", false, "print JSON")
	return func(found table) error {
		if !*asJSON {
			return found.Print(os.Stdout)
		}
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetIndent("", "  ")
		return encoder.Encode(found)
	}
}
