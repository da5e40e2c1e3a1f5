package main

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func TestEveryCommandHasAnExample(t *testing.T) {
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		if cmd.Short == "" || !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s lacks a summary, or an example that uses it", cmd.CommandPath())
		}
		for _, sub := range cmd.Commands() {
			check(sub)
		}
	}
	check(newRootCommand())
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

func TestEscapes(t *testing.T) {
	const hostile = "é\uFFFD\x1b[2J\u009b\u202e\xff\r\n\t"
	for _, tc := range []struct{ got, want string }{
		{escapeLine(hostile), "é\uFFFD" + `\x1b[2J\u009b\u202e\xff\r\n\t`},
		{escapeText(hostile), "é\uFFFD" + `\x1b[2J\u009b\u202e\xff\r` + "\n\t"},
		{showValue([]byte(`{"a":"\n"}`)), `{"a":"\n"}`},
		{showValue([]byte(`""`)), `"\"\""`},
		{showValue([]byte("a ")), `"a "`},
	} {
		if tc.got != tc.want {
			t.Errorf("got %q, want %q", tc.got, tc.want)
		}
	}
}
