package clustertest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

type pair struct{ key, value string }

func awkwardPairs() []pair {
	var everyByte []byte
	for b := range 256 {
		everyByte = append(everyByte, byte(b))
	}
	return []pair{
		{"/a", "plain"},
		{"/a/", "a slash at the end"},
		{"/a//b", "two slashes"},
		{"/a/../b", "dots"},
		{"/100%", "%41"},
		{"/a%2Fb", "not a slash"},
		{"/a+b c?d#e", "a+b c&d=e"},
		{"/路由/é", "значение <&> \u2028"},
		{"/empty", ""},
		{"/lines", " one\r\n\ttwo\n"},
		{"/binary", string(everyByte)},
		{"/" + strings.Repeat("k", api.MaxKeyBytes-1), strings.Repeat(string(everyByte), api.MaxValueBytes/len(everyByte))},
	}
}

// wantChanges wants the lines to be the records of these puts, and nothing else.
func wantChanges(t *testing.T, lines string, want []pair) {
	t.Helper()
	var got []pair
	for line := range strings.Lines(lines) {
		var e api.Event
		check(t, json.Unmarshal([]byte(line), &e))
		got = append(got, pair{e.Key, string(e.Value)})
	}
	if len(got) != len(want) {
		t.Fatalf("got %d changes; want %d", len(got), len(want))
	}
	for i := range want {
		if got[i] != want[i] {
			t.Errorf("change %d is %.40q; want %.40q", i, got[i], want[i])
		}
	}
}

func TestAwkwardKeysAndValuesComeBackByteForByte(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	broker := sharedKafka.Broker(t).Addr()
	c := rig.Start(t, rig.Config{Kafka: broker})
	// Through followers, so that the bytes cross from node to node as well.
	followers := c.Except(c.Leader())
	path := func(key string) string { return "/v1/kv" + (&url.URL{Path: key}).EscapedPath() }

	var written []pair
	for _, p := range awkwardPairs() {
		_, err := followers[0].Do(http.MethodPut, path(p.key), p.value)
		check(t, err)
		written = append(written, p)
	}
	for _, p := range awkwardPairs() {
		if got := rig.Output(t, "", c.CLI("get", p.key)...); got != p.value {
			t.Errorf("put %.40q by HTTP, and the CLI gets %.40q", p, got)
		}
		rig.Output(t, p.value, c.CLI("put", p.key, "-")...)
		written = append(written, p)
		for _, path := range []string{path(p.key), "/v1/kv?key=" + url.QueryEscape(p.key)} {
			if reply, err := followers[1].Do(http.MethodGet, path, ""); err != nil || string(reply.Body) != p.value {
				t.Errorf("put %.40q by the CLI, and GET %.60s gives %.40q, %v", p, path, reply.Body, err)
			}
		}
	}

	records := rig.Consume(t, broker, c.Topic).Await("every change", func(records []rig.Record) error {
		return wait.Equal(len(records), len(written))
	})
	t.Run("a plain consumer", func(t *testing.T) {
		var lines strings.Builder
		for i, r := range records {
			if r.Key != written[i].key {
				t.Errorf("record %d has the key %.40q; want %.40q", i, r.Key, written[i].key)
			}
			fmt.Fprintf(&lines, "%s\n", r.Value)
		}
		wantChanges(t, lines.String(), written)
	})
	t.Run("tenure tail", func(t *testing.T) {
		last := records[len(records)-1].Event.Revision
		rig.Consume(t, broker, api.CheckpointTopic(c.Topic)).AwaitEvent("their checkpoint", func(e api.Event) bool { return e.Revision >= last })
		wantChanges(t, rig.Output(t, "", rig.Tenure(t), "tail", "--kafka-brokers", broker, "--kafka-topic", c.Topic, "--until-end", "--json"), written)
	})
	t.Run("kcat", func(t *testing.T) { wantChanges(t, kcat(t, broker, c.Topic), written) })
}

// kcat returns a topic's committed records, one a line.
func kcat(t *testing.T, broker, topic string) string {
	t.Helper()
	rig.Need(t, "kcat")
	return rig.Output(t, "", "kcat", "-C", "-b", broker, "-t", topic, "-e", "-q")
}
