package fsm

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"iter"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/ownership"
)

// Hash returns a digest of the whole state, by which replicas can be compared.
func (v *View) Hash() (api.StateHash, error) {
	h := sha256.New()
	err := v.writeSnapshot(h)
	return api.StateHash{Index: v.index, Revision: v.revision, Hash: hex.EncodeToString(h.Sum(nil))}, err
}

func (v *View) writeSnapshot(w io.Writer) error {
	f := newFrameWriter(w, v.format)
	header := &pb.Header{
		Cluster: v.cluster, Index: v.index, Revision: v.revision, Time: v.now,
		Settings: v.settings, Feed: v.feed, Takeover: v.takeover, Checkpoint: v.checkpoint,
		ChangeLogFloor: v.log.floor, RequestFloor: v.requests.floor,
		Compacted: v.compacted, LastLeaseSerial: v.keyLeases.lastSerial,
	}
	if v.format > 1 {
		header.Format, header.Rules, header.ChangeLogErased = v.format, v.rules, v.log.erased
		header.HistoryFloor, header.HistoryFloorTime = v.history.floor.revision, v.history.floor.time
	}
	f.write(&pb.Frame{Piece: &pb.Frame_Header{Header: header}})
	v.tokens.byName.Scan(func(_ string, t *token) bool {
		return f.write(&pb.Frame{Piece: &pb.Frame_Token{Token: t.encode()}})
	})
	for lease := range v.KeyLeases(0) {
		f.write(&pb.Frame{Piece: &pb.Frame_KeyLease{KeyLease: lease}})
	}
	for update := range v.keyLeases.silences.updates() {
		f.write(&pb.Frame{Piece: &pb.Frame_KeyLeaseSilences{KeyLeaseSilences: RecordKeyLeaseSilences(update).GetTimeKeyLeases()}})
	}
	v.keys.Scan(func(_ string, key *version) bool {
		return f.write(&pb.Frame{Piece: &pb.Frame_Key{Key: v.encodeVersion(key)}})
	})
	v.writeHistory(f)
	v.writeChangeLog(f)
	for r := range v.requests.queue.from(0) {
		f.write(&pb.Frame{Piece: &pb.Frame_Request{Request: r.encode()}})
	}
	for r := range v.idempotencyKeys.queue.from(0) {
		f.write(&pb.Frame{Piece: &pb.Frame_IdempotencyKey{IdempotencyKey: r.encode()}})
	}
	for update := range v.silences.updates() {
		f.write(&pb.Frame{Piece: &pb.Frame_Silences{Silences: encodeSilences(update)}})
	}
	for record := range v.table.Records() {
		if !f.write(&pb.Frame{Piece: &pb.Frame_Ownership{Ownership: record}}) {
			break
		}
	}
	return f.end()
}

func readHeader(f *frameReader) (*pb.Header, error) {
	h := f.frame.GetHeader()
	if h.GetSettings() == nil {
		return nil, cmp.Or(f.err, fmt.Errorf("%w: it has no header", errDamaged))
	}
	f.advance()
	return h, nil
}

func readSnapshot(r io.Reader, strategies ...ownership.Strategy) (*state, error) {
	f := newFrameReader(r)
	h, err := readHeader(f)
	if err != nil {
		return nil, err
	}
	s := newState()
	s.format = max(h.Format, 1)
	s.cluster, s.index, s.revision, s.now = h.Cluster, h.Index, h.Revision, h.Time
	s.settings, s.feed, s.takeover, s.checkpoint = h.Settings, h.Feed, h.Takeover, h.Checkpoint
	s.log.floor, s.requests.floor = h.ChangeLogFloor, h.RequestFloor
	s.compacted, s.rules, s.log.erased = h.Compacted, h.Rules, h.ChangeLogErased
	s.history.floor = moment{h.HistoryFloor, h.HistoryFloorTime}

	for t := range section(f, (*pb.Frame).GetToken) {
		s.tokens = s.tokens.with(decodeToken(t))
	}
	for lease := range section(f, (*pb.Frame).GetKeyLease) {
		s.keyLeases.add(lease)
	}
	s.keyLeases.lastSerial = h.LastLeaseSerial
	for times := range section(f, (*pb.Frame).GetKeyLeaseSilences) {
		s.timeKeyLeases(times)
	}
	if err := s.readKeys(f); err != nil {
		return nil, cmp.Or(f.err, err)
	}
	for r := range section(f, (*pb.Frame).GetRequest) {
		s.requests.add(decodeRemembered(r))
	}
	for r := range section(f, (*pb.Frame).GetIdempotencyKey) {
		s.idempotencyKeys.add(decodeRemembered(r))
	}
	for update := range section(f, (*pb.Frame).GetSilences) {
		s.silences.apply(decodeSilences(update))
	}
	if s.table, err = ownership.Load(section(f, (*pb.Frame).GetOwnership), strategies...); err != nil {
		return nil, cmp.Or(f.err, fmt.Errorf("%w: %w", errDamaged, err))
	}
	return s, f.end()
}

// section yields pieces for as long as the frames are of one kind.
func section[T any](f *frameReader, piece func(*pb.Frame) *T) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for p := piece(f.frame); p != nil; p = piece(f.frame) {
			f.advance()
			if !yield(p) {
				return
			}
		}
	}
}

func (r *remembered) encode() *pb.Remembered {
	encoded := &pb.Remembered{Id: r.id[:], Revision: r.revision, Time: r.time, Result: r.result}
	if r.fingerprint != (digest{}) {
		encoded.Fingerprint = r.fingerprint[:]
	}
	return encoded
}

func decodeRemembered(r *pb.Remembered) remembered {
	return remembered{toDigest(r.Id), toDigest(r.Fingerprint), r.Revision, r.Time, r.Result}
}
