package cli

import (
	"encoding/json"
	"os"

	"github.com/spf13/cobra"

	"mvee/cluster/internal/site"
	"mvee/cluster/internal/status"
)

func statusCommand() *cobra.Command {
	command := &cobra.Command{Use: "status DIR", Short: "Show the epoch, the replicas and the window of vulnerability",
		Args: operands}
	asJSON := command.Flags().Bool("json", false, "print JSON")
	command.RunE = func(_ *cobra.Command, arguments []string) error {
		cluster, err := site.Load(arguments[0])
		if err != nil {
			return err
		}
		found, err := status.Take(command.Context(), cluster)
		if err != nil {
			return err
		}
		if !*asJSON {
			return found.Print(os.Stdout)
		}
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetIndent("", "  ")
		return encoder.Encode(found)
	}
	return command
}
