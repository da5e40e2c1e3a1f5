package main

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestEveryCommandHasAnExample(t *testing.T) {
	for _, cmd := range allCommands(newRootCommand()) {
		if cmd.Short == "" || !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s lacks a summary, or an example that uses it", cmd.CommandPath())
		}
	}
}

func TestEveryExampleIsAValidCommandLine(t *testing.T) {
	call := regexp.MustCompile(`tenure ([^|<>;)\n]+)`)
	word := regexp.MustCompile(`'[^']*'|\S+`)
	for _, owner := range allCommands(newRootCommand()) {
		for _, line := range call.FindAllStringSubmatch(strings.ReplaceAll(owner.Example, "\\\n", ""), -1) {
			cmd, args, err := newRootCommand().Find(word.FindAllString(line[1], -1))
			if err == nil {
				err = errors.Join(cmd.ParseFlags(args), cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
			}
			if err != nil {
				t.Errorf("%s: %v", line[0], err)
			}
		}
	}
}

func TestKafkaVariables(t *testing.T) {
	t.Setenv("KAFKA_BROKERS", "a:1,b:2")
	t.Setenv("TENURE_KAFKA_BROKERS", "")
	t.Setenv("KAFKA_TOPIC", "outranked")
	t.Setenv("TENURE_KAFKA_TOPIC", "topic")
	t.Setenv("KAFKA_CLIENT_ID", "outranked")
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	kafka := addKafkaFlags(set, "default:1")
	if err := set.Parse([]string{"--kafka-client-id", "id"}); err != nil {
		t.Fatal(err)
	}
	if err := flagsFromEnvironment(set); err != nil {
		t.Fatal(err)
	}
	if got := strings.Join(append(kafka.connection.Brokers, kafka.topic, kafka.connection.ClientID), " "); got != "a:1 b:2 topic id" {
		t.Errorf("got %q", got)
	}
}
