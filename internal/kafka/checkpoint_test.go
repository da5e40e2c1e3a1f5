package kafka

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/tenure/tenure/api"
)

const goodCheckpoint = `{"type":"CHECKPOINT","cluster":"c","epoch":"e","revision":57,"time":"2026-01-02T03:04:05Z",` +
	`"routes":[{"prefix":"/","topic":"tenure","compact":false}],"offsets":{"tenure":[12,0]},"topic_ids":{"tenure":"x"}}`

var badCheckpoints = []string{
	``,
	`null`,
	`{"type":"PUT","key":"/a","revision":1}`,
	`{"type":"CHECKPOINT","cluster":"c"}`,
	`{"type":"CHECKPOINT","cluster":"c","epoch":"e","revision":-1}`,
	`{"type":"CHECKPOINT","cluster":"c","epoch":"e","offsets":{"t":[3,-1]}}`,
	`{"type":"CHECKPOINT","cluster":"c","epoch":"e","routes":[{"prefix":"a/"}]}`,
	goodCheckpoint[:len(goodCheckpoint)-1],
}

func TestParseCheckpoint(t *testing.T) {
	cp, err := ParseCheckpoint([]byte(goodCheckpoint))
	if err != nil || cp.Revision != 57 || cp.Offsets["tenure"][0] != 12 {
		t.Errorf("ParseCheckpoint = %+v, %v", cp, err)
	}
	for _, value := range badCheckpoints {
		if _, err := ParseCheckpoint([]byte(value)); !errors.Is(err, ErrNotCheckpoint) {
			t.Errorf("ParseCheckpoint(%s) = %v, want ErrNotCheckpoint", value, err)
		}
	}
}

// Whatever is accepted as a checkpoint is accepted again once it has been written back.
func FuzzParseCheckpoint(f *testing.F) {
	for _, value := range append(badCheckpoints, goodCheckpoint) {
		f.Add([]byte(value))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		cp, err := ParseCheckpoint(value)
		if err != nil {
			if !errors.Is(err, ErrNotCheckpoint) {
				t.Fatalf("the error %v is not ErrNotCheckpoint", err)
			}
			return
		}
		encoded, err := json.Marshal(cp)
		if err != nil {
			return // encoding/json reads some time zones that it will not write.
		}
		again, err := ParseCheckpoint(encoded)
		if err != nil || again.Revision != cp.Revision || again.Epoch != cp.Epoch || !again.Time.Equal(cp.Time) {
			t.Fatalf("%+v came back as %+v, %v", cp, again, err)
		}
	})
}

// A consumer of all the feed's topics may decode every record into one type, so no field may have two.
func TestACheckpointDecodesAsAnEvent(t *testing.T) {
	value, err := json.Marshal(api.Checkpoint{Type: api.EventCheckpoint, Revision: 57, Resync: &api.PendingResync{Cluster: "c"}})
	if err != nil {
		t.Fatal(err)
	}
	var e api.Event
	if err := json.Unmarshal(value, &e); err != nil || e.Type != api.EventCheckpoint || e.Revision != 57 {
		t.Errorf("%s decodes as %+v, %v", value, e, err)
	}
}
