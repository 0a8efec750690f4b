package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func (s *session) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) { s.printf("recrawl %s", version()) },
	}
}

// version is the tag or commit that Go stamps into the binary.
func version() string {
	stamp := "(devel)"
	if build, ok := debug.ReadBuildInfo(); ok {
		stamp = build.Main.Version
	}
	return fmt.Sprintf("%s %s %s/%s", stamp, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
