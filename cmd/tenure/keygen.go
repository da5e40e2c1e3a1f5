package main

import (
	"crypto/rand"
	"encoding/base64"

	"github.com/spf13/cobra"
)

func newKeygenCommand(flags *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "keygen",
		Short: "Print a new cluster secret, or admin token",
		Long: `Print 32 random bytes in base64, for --secret-file or for --admin-token-file.
Make one for each, and give every node the same two files.`,
		Example: "  (umask 077; tenure keygen > secret; tenure keygen > admin-token)",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			var random [32]byte
			_, _ = rand.Read(random[:]) // never fails
			made := struct {
				Secret string `json:"secret"`
			}{base64.StdEncoding.EncodeToString(random[:])}
			return report(flags.printer(cmd), made, made.Secret)
		},
	}
}
