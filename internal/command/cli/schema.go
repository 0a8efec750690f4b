package cli

import (
	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl/internal/command/config/schema"
)

// schemaFile is the name under which init writes the schema beside the config.
const schemaFile = "recrawl.schema.json"

func (s *session) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the config's JSON Schema, for an editor", Args: cobra.NoArgs,
		Long: "Print the config's JSON Schema. An editor completes and checks the keys of a file that starts with\n" +
			"#:schema ./" + schemaFile,
		Example: "  recrawl schema > " + schemaFile,
		RunE: func(*cobra.Command, []string) error {
			_, err := s.out.Write(schema.JSON())
			return err
		},
	}
}
