package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// releaseVersion is set by the linker, for internal/release.
var releaseVersion string

// version is an archive's, or else the module's, as the Go toolchain stamped it.
func version() string {
	if releaseVersion != "" {
		return releaseVersion
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			return a.show(cmd, map[string]string{"version": version(), "go": runtime.Version(), "platform": platform}, func(p *page) {
				p.line("proviso %s (%s, %s)", version(), runtime.Version(), platform)
			})
		},
	}
}
