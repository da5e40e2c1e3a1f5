package main

import (
	"os"
	"regexp"
	"testing"

	"github.com/spf13/pflag"
)

// A misspelt variable is no error: the command would start without it.
func TestTheDeploymentsSetOnlyVariablesThatTheirCommandsRead(t *testing.T) {
	for command, files := range map[string][]string{
		"serve":  {"Dockerfile", "compose.yml", "tenure.service", "kubernetes.yml"},
		"backup": {"tenure-backup.service", "kubernetes-backup.yml"},
	} {
		cmd, _, err := newRootCommand().Find([]string{command})
		check(t, err)
		read := map[string]bool{}
		note := func(flag *pflag.Flag) { read[variablesOf(flag)[0]] = true }
		cmd.LocalFlags().VisitAll(note)
		if command != "serve" {
			cmd.InheritedFlags().VisitAll(note)
		}
		for _, file := range files {
			text, err := os.ReadFile("../../deploy/" + file)
			variables := regexp.MustCompile(`TENURE_\w+`).FindAllString(string(text), -1)
			if len(variables) == 0 {
				t.Errorf("%s sets no variable (%v)", file, err)
			}
			for _, variable := range variables {
				if !read[variable] {
					t.Errorf("%s sets %s, which is no flag of %s", file, variable, command)
				}
			}
		}
	}
}
