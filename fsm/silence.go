package fsm

import (
	"cmp"
	"iter"
	"time"

	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/internal/tree"
)

// Silences is what leaders have committed about leases that they did not hear
// from, so that the next leader counts on and does not start again.
//
// Its times are on the leader clock, which runs only while some node leads.
// Advancing that one clock lengthens every silence, so a lease is written once
// when it falls silent, and once when it is heard from or gone.
type Silences[ID cmp.Ordered] struct {
	clock time.Duration
	since tree.Map[ID, time.Duration]
}

// SilenceUpdate is one change to [Silences]. Applying it twice does no harm.
type SilenceUpdate[ID cmp.Ordered] struct {
	// Clock is the leader clock's new reading.
	Clock time.Duration
	// Ended is the leases that were renewed, or are gone. It is applied before Begun.
	Ended []ID
	Begun []Silence[ID]
}

// Silence says that no renewal of a lease that arrived after Since has been answered.
type Silence[ID cmp.Ordered] struct {
	ID    ID
	Since time.Duration
}

func newSilences[ID cmp.Ordered]() Silences[ID] {
	return Silences[ID]{since: tree.NewMap[ID, time.Duration]()}
}

func (s Silences[ID]) freeze() Silences[ID] { return Silences[ID]{s.clock, s.since.Copy()} }

// Clock returns the last committed reading of the leader clock.
func (s Silences[ID]) Clock() time.Duration { return s.clock }

// All yields each silent lease, with the time at which it was last heard from.
func (s Silences[ID]) All() iter.Seq2[ID, time.Duration] { return s.since.Scan }

func (s *Silences[ID]) apply(update SilenceUpdate[ID]) {
	s.clock = max(s.clock, update.Clock)
	for _, id := range update.Ended {
		s.since.Delete(id)
	}
	for _, silence := range update.Begun {
		s.since.Set(silence.ID, silence.Since)
	}
}

// updates yields what builds s from nothing, in pieces that fit a snapshot's frames.
func (s Silences[ID]) updates() iter.Seq[SilenceUpdate[ID]] {
	const perPiece = 1024
	return func(yield func(SilenceUpdate[ID]) bool) {
		piece := SilenceUpdate[ID]{Clock: s.clock}
		for id, since := range s.All() {
			if len(piece.Begun) == perPiece {
				if !yield(piece) {
					return
				}
				piece.Begun = nil
			}
			piece.Begun = append(piece.Begun, Silence[ID]{id, since})
		}
		if piece.Clock != 0 || piece.Begun != nil {
			yield(piece)
		}
	}
}

// OwnershipSilences returns the silences of the ownership table's timers, by their keys.
func (v *View) OwnershipSilences() Silences[string] { return v.silences }

// RecordOwnershipSilences returns the command that applies the update. It needs format 2.
func RecordOwnershipSilences(update SilenceUpdate[string]) *pb.Command {
	return &pb.Command{Op: &pb.Command_RecordSilences{RecordSilences: encodeSilences(update)}}
}

func encodeSilences(update SilenceUpdate[string]) *pb.Silences {
	encoded := &pb.Silences{Clock: int64(update.Clock), Ended: update.Ended}
	for _, silence := range update.Begun {
		encoded.Begun = append(encoded.Begun, &pb.Silences_Silence{Timer: silence.ID, Since: int64(silence.Since)})
	}
	return encoded
}

func decodeSilences(encoded *pb.Silences) SilenceUpdate[string] {
	update := SilenceUpdate[string]{Clock: time.Duration(encoded.Clock), Ended: encoded.Ended}
	for _, silence := range encoded.Begun {
		update.Begun = append(update.Begun, Silence[string]{silence.Timer, time.Duration(silence.Since)})
	}
	return update
}
