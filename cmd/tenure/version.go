package main

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/internal/version"
)

func newVersionCommand(flags *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version of this program",
		Example: "  tenure version",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			build := struct {
				Version  string `json:"version"`
				Go       string `json:"go"`
				Platform string `json:"platform"`
			}{version.String(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			p := flags.printer(cmd)
			if p.json {
				return printJSON(p, build)
			}
			return p.linef("tenure %s (%s, %s)", build.Version, build.Go, build.Platform)
		},
	}
}
