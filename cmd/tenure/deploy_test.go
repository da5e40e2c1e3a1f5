package main

import (
	"os"
	"regexp"
	"testing"

	"github.com/spf13/pflag"
)

// A misspelt variable is no error: the node would start without it.
func TestTheDeploymentsSetOnlyVariablesThatServeReads(t *testing.T) {
	read := map[string]bool{}
	newServeCommand().Flags().VisitAll(func(flag *pflag.Flag) { read[variablesOf(flag)[0]] = true })
	for _, file := range []string{"Dockerfile", "compose.yml", "tenure.service", "kubernetes.yml"} {
		text, err := os.ReadFile("../../deploy/" + file)
		variables := regexp.MustCompile(`TENURE_\w+`).FindAllString(string(text), -1)
		if len(variables) == 0 {
			t.Errorf("%s sets no variable (%v)", file, err)
		}
		for _, variable := range variables {
			if !read[variable] {
				t.Errorf("%s sets %s, which is no flag of serve", file, variable)
			}
		}
	}
}
