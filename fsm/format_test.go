package fsm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"testing"

	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/proto"

	"github.com/tenure/tenure/internal/pb"
)

// sample is commands that leave something in every section of a snapshot.
func sample() []*pb.Command {
	return []*pb.Command{
		feedOn(), route("/a/", "a", true), openWorker("w", "l"), register("e", "w"), putLeased("/a/1", "v", "l"),
		withID("id", 0, put("/a/2", "v")), withKey("key", del("/a/2")), published(2), withdraw("e", "w"), rollBack("/", 4),
	}
}

// sealed returns a payload with a checksum that is right.
func sealed(format byte, payload []byte) []byte {
	data := append([]byte{format}, payload...)
	return append(binary.BigEndian.AppendUint32(nil, checksum(data)), data...)
}

func TestAnEntryThatCannotBeReadStopsTheMachine(t *testing.T) {
	sound := newReplica(t).entry(put("/k", "v")).Data
	unknown, _ := proto.Marshal(&pb.Entry{Commands: []*pb.Command{put("/k", "v"), {}}})
	check := func(data []byte, want error) {
		t.Helper()
		var reported error
		r := &replica{Machine: New(func(err error) { reported = err }), t: t}
		responses := r.ApplyBatch([]*raft.Log{{Index: 1, Data: data}, {Index: 2, Data: sound}})
		_, snapshotErr := r.Snapshot()
		if !errors.Is(reported, want) || responses[1] != nil || snapshotErr == nil {
			t.Fatalf("%x: reported %v, want %v, and nothing applied or saved after it", data, reported, want)
		}
		r.holds("")
	}
	check(sealed(Format+1, sound[sealBytes:]), ErrNewer)
	check(sealed(Format, unknown), ErrNewer)
	for i := range sound {
		check(flipped(sound, i), errDamaged)
		check(sound[:i], errDamaged)
	}
}

func flipped(data []byte, i int) []byte {
	data = bytes.Clone(data)
	data[i] ^= 1 << (i % 8)
	return data
}

func TestADamagedSnapshotChangesNothing(t *testing.T) {
	source := newReplica(t)
	source.must(sample()...)
	sound := source.snapshot()
	r := newReplica(t)
	r.must(put("/mine", "v"))
	for i := range sound {
		for _, damaged := range [][]byte{flipped(sound, i), sound[:i]} {
			if err := r.restore(damaged); !errors.Is(err, errDamaged) {
				t.Fatalf("damage at byte %d: got %v", i, err)
			}
		}
	}
	if err := r.restore(append(sound, 0)); !errors.Is(err, errDamaged) {
		t.Fatalf("a trailing byte: got %v", err)
	}
	r.holds("/mine=v")

	before := r.View()
	if err := r.restore(sound); err != nil {
		t.Fatal(err)
	}
	select {
	case <-before.Superseded():
	default:
		t.Error("a restore did not wake the readers")
	}
}

// FuzzEntry seals its input, so that it gets past the checksum. Whatever a
// machine accepts must leave a state that survives a snapshot.
func FuzzEntry(f *testing.F) {
	for _, cmd := range sample() {
		f.Add(newReplica(f).entry(cmd).Data[sealBytes:])
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		r := newReplica(t)
		r.commit(sample()...)
		r.Apply(&raft.Log{Index: 2, Term: testTerm, Data: sealed(Format, payload)})
		if !bytes.Equal(r.snapshot(), r.restarted().snapshot()) {
			t.Error("the state changed on its way through a snapshot")
		}
	})
}

// FuzzSnapshot replaces one frame of a snapshot, and reads the raw bytes as one too.
func FuzzSnapshot(f *testing.F) {
	source := newReplica(f)
	source.commit(sample()...)
	var frames [][]byte
	for rest := source.snapshot()[len(snapshotMagic):]; len(rest) > 0; {
		end := lengthBytes + binary.BigEndian.Uint32(rest)
		f.Add(len(frames), rest[lengthBytes+sealBytes:end])
		frames, rest = append(frames, rest[:end]), rest[end:]
	}
	f.Add(-1, source.snapshot())
	f.Fuzz(func(t *testing.T, which int, payload []byte) {
		data := payload
		if which >= 0 {
			data = []byte(snapshotMagic)
			for i, frame := range frames {
				if i == which {
					frame = append(binary.BigEndian.AppendUint32(nil, uint32(sealBytes+len(payload))), sealed(Format, payload)...)
				}
				data = append(data, frame...)
			}
		}
		r := newReplica(t)
		if r.restore(data) == nil {
			r.commit(append(sample(), stopLease("w", "l"))...)
			r.restarted()
		} else if r.View().Index() != 0 {
			t.Error("a refused snapshot changed the state")
		}
	})
}
