package tail

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/testutil/feedtest"
)

const mainTopic = feedtest.Topic

// transcript is what a running tail emits and notes, a line each.
type transcript struct {
	t     *testing.T
	lines chan string
}

func start(t *testing.T, feed *feedtest.Feed, config Config) transcript {
	out := transcript{t, make(chan string, 100)}
	config.Kafka, config.Topic = feed.Kafka(), mainTopic
	config.Notef = func(format string, args ...any) { out.lines <- fmt.Sprintf(format, args...) }
	config.Emit = func(e api.Event, _ []byte) error {
		if e.RecordKey() != "" {
			out.lines <- fmt.Sprint(e.Revision, " ", e.Type, " ", e.RecordKey())
		}
		return nil
	}
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		out.lines <- fmt.Sprint("ended: ", Run(ctx, config))
	}()
	t.Cleanup(func() { stop(); <-done })
	return out
}

// expect checks that the next lines begin as given.
func (tr transcript) expect(lines ...string) {
	tr.t.Helper()
	for _, want := range lines {
		select {
		case got := <-tr.lines:
			if !strings.HasPrefix(got, want) {
				tr.t.Fatalf("got %q, want %q", got, want)
			}
		case <-time.After(time.Minute):
			tr.t.Fatalf("got nothing, want %q", want)
		}
	}
}

func TestOrderAcrossPartitionsAndTopics(t *testing.T) {
	feed := feedtest.New(t)
	feed.Route(api.Route{Prefix: "/", Topic: mainTopic}, api.Route{Prefix: "/x/", Topic: "x", Compact: true})
	feed.Write("/d=1", "/x/1=1", "/c=1", "/b=1", "/a=1")
	feed.WriteOwnership(api.Event{Type: api.EventMemberChanged, Name: "n1"})
	feed.Write("/x/1", "/a")
	feed.Checkpoint()
	feed.Write("/past-the-checkpoint=1")

	keys := []string{"2 PUT /d", "2 PUT /x/1", "2 PUT /c", "2 PUT /b", "2 PUT /a", "4 DELETE /x/1", "4 DELETE /a", "ended: <nil>"}
	start(t, feed, Config{UntilEnd: true, Prefix: "/"}).expect(keys...)
	start(t, feed, Config{UntilEnd: true, Prefix: "/", Ownership: true}).expect(slices.Insert(keys, 5, "3 MEMBER_CHANGED n1")...)
	start(t, feed, Config{UntilEnd: true, Prefix: "/a"}).expect("2 PUT /a", "4 DELETE /a", "ended: <nil>")
	start(t, feed, Config{UntilEnd: true, Ownership: true}).expect("3 MEMBER_CHANGED n1", "ended: <nil>")
}

func TestFollowsRoutes(t *testing.T) {
	feed := feedtest.New(t)
	feed.Write("/a=1")
	feed.Checkpoint()
	out := start(t, feed, Config{Prefix: "/"})
	out.expect("1 PUT /a")

	feed.Write("/last-on-the-old-topic=1")
	feed.Route(api.Route{Prefix: "/", Topic: "new"})
	feed.Write("/b=1")
	feed.Checkpoint()
	out.expect("2 PUT /last-on-the-old-topic", "4 PUT /b")
}

func TestSaysWhatItCouldNotShow(t *testing.T) {
	feed := feedtest.New(t)
	feed.SendRaw(mainTopic, 0, "k", []byte("hello"))
	feed.Write("/a=1")
	feed.Checkpoint()
	out := start(t, feed, Config{Prefix: "/"})
	out.expect("skipped the record at offset 0 of tenure[0]", "1 PUT /a")

	feed.Write("/a=2")
	feed.Expire(mainTopic)
	feed.Write("/a=3")
	feed.Checkpoint()
	out.expect("offsets ", "3 PUT /a")

	feed.CreateTopic(mainTopic)
	feed.Write("/a=4")
	feed.Checkpoint()
	out.expect("the topic tenure was recreated")
	for line := range out.lines { // The new topic may have other leaders.
		if !strings.HasPrefix(line, "waiting") {
			if line != "4 PUT /a" {
				t.Errorf("got %q from the new topic", line)
			}
			break
		}
	}
}

func TestATopicThatIsLeftOut(t *testing.T) {
	feed := feedtest.New(t)
	feed.Route(api.Route{Prefix: "/", Topic: mainTopic}, api.Route{Prefix: "/o/", Topic: "o"})
	feed.Write("/o/a=1")
	feed.Checkpoint()
	out := start(t, feed, Config{Prefix: "/"})
	out.expect("2 PUT /o/a")

	const note = "the topic o is left out"
	offsets, id := feed.Next.Offsets["o"], feed.Next.TopicIDs["o"]
	delete(feed.Next.Offsets, "o")
	delete(feed.Next.TopicIDs, "o")
	feed.Checkpoint()
	out.expect(note)
	start(t, feed, Config{UntilEnd: true, Prefix: "/o/"}).expect(note, "ended: <nil>")
	feed.Write("/b=1")
	feed.Checkpoint()
	out.expect("3 PUT /b")

	feed.Next.Offsets["o"], feed.Next.TopicIDs["o"] = offsets, id
	feed.Write("/o/c=1")
	feed.Checkpoint()
	out.expect("4 PUT /o/c")
}

func TestOnlyNew(t *testing.T) {
	feed := feedtest.New(t)
	feed.Write("/old=1")
	feed.Checkpoint()
	out := start(t, feed, Config{Prefix: "/", OnlyNew: true})
	for len(out.lines) == 0 { // Nothing says when it has found the end.
		feed.Write("/new=1")
		feed.Checkpoint()
	}
	if first := <-out.lines; !strings.HasSuffix(first, "PUT /new") {
		t.Errorf("the first line is %q", first)
	}
}

func TestFailures(t *testing.T) {
	feed := feedtest.New(t)
	feed.Write("/a=1")
	feed.Checkpoint()
	full := errors.New("the disk is full")
	config := Config{Kafka: feed.Kafka(), Topic: mainTopic, Prefix: "/", Emit: func(api.Event, []byte) error { return full }}
	if err := Run(t.Context(), config); !errors.Is(err, full) {
		t.Errorf("with nowhere to emit, Run = %v", err)
	}
	config.Topic, config.UntilEnd = "other", true
	if err := Run(t.Context(), config); err == nil || !strings.Contains(err.Error(), "other.checkpoint does not exist") {
		t.Errorf("with no feed, Run = %v", err)
	}
	feed.Broker.Close()
	config.UntilEnd = false
	if err := Run(t.Context(), config); err == nil || !strings.Contains(err.Error(), "no Kafka broker answers at") {
		t.Errorf("with no broker, Run = %v", err)
	}
}

func TestEarlierRecordsOfAnUnpublishedPrefix(t *testing.T) {
	feed := feedtest.New(t)
	feed.Write("/secret/a=1", "/other=1")
	feed.Route(api.Route{Prefix: "/", Topic: mainTopic}, api.Route{Prefix: "/secret/"})
	feed.Write("/secret/b=2")
	feed.Checkpoint()
	start(t, feed, Config{UntilEnd: true, Prefix: "/secret/"}).expect("no route publishes /secret/ now", "1 PUT /secret/a", "ended: <nil>")
}
