package fsm

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// How long results are remembered. Replicas forget by these, so they are part of the format.
var (
	requestLimits        = limits{count: 200_000, bytes: 32 << 20, age: 10 * time.Minute}
	idempotencyKeyLimits = limits{count: 100_000, bytes: 32 << 20, age: 24 * time.Hour}
)

type limits struct {
	count, bytes int
	age          time.Duration
}

// applyOnce applies a command, unless its request id or its idempotency key has
// a result already. Refusals are remembered too: otherwise a delayed first
// attempt could succeed after its retry had been reported as refused.
func (s *state) applyOnce(cmd *pb.Command) *pb.Result {
	id := cmd.Request
	if id == nil {
		return s.applyUnderKey(cmd)
	}
	if known, ok := s.requests.find(id.Id); ok {
		return known.decode()
	}
	// An attempt is recorded at or after the revision that its id had seen. So
	// if nothing from that revision on has been forgotten, this one is the first.
	if id.Seen < s.requests.floor || id.Seen > s.revision {
		return s.refuse(api.ErrRequestExpired.Errorf(
			"the request id names revision %d, and ids are remembered from %d to %d; this attempt was not applied",
			id.Seen, s.requests.floor, s.revision))
	}
	result := s.applyUnderKey(cmd)
	s.requests.add(s.remember(id.Id, nil, result))
	s.requests.forget(requestLimits, s.now)
	// A long run of requests that change nothing would leave no revision for a new id to name.
	s.revision = max(s.revision, s.requests.floor)
	return result
}

func (s *state) applyUnderKey(cmd *pb.Command) *pb.Result {
	key := cmd.IdempotencyKey
	if key == nil {
		return s.apply(cmd)
	}
	s.idempotencyKeys.forget(idempotencyKeyLimits, s.now)
	if known, ok := s.idempotencyKeys.find(key.Id); ok {
		if known.fingerprint != toDigest(key.Fingerprint) {
			return s.refuse(api.ErrConflict.Errorf("this %s was used for a different request; give each request its own", api.HeaderIdempotencyKey))
		}
		return known.decode()
	}
	result := s.apply(cmd)
	s.idempotencyKeys.add(s.remember(key.Id, key.Fingerprint, result))
	return result
}

type digest [16]byte

func toDigest(b []byte) (d digest) {
	copy(d[:], b)
	return d
}

// remembered is a request's result, kept encoded because that is far smaller.
type remembered struct {
	id, fingerprint digest
	revision        uint64
	time            int64
	result          []byte
}

// slabBytes is the size of the blocks that small results share.
const slabBytes = 16 << 10

func (s *state) remember(id, fingerprint []byte, result *pb.Result) remembered {
	size := proto.Size(result)
	if size > cap(s.slab) {
		s.slab = make([]byte, 0, max(size, slabBytes))
	}
	// Only a string that is not UTF-8 fails to encode, and a result's strings come from decoded entries.
	encoded, _ := proto.MarshalOptions{Deterministic: true, UseCachedSize: true}.MarshalAppend(s.slab, result)
	s.slab = encoded[len(encoded):]
	return remembered{toDigest(id), toDigest(fingerprint), s.revision, s.now, encoded}
}

func (r *remembered) decode() *pb.Result {
	result := new(pb.Result)
	if err := proto.Unmarshal(r.result, result); err != nil {
		return &pb.Result{Refusal: pb.NewRefusal(err), Revision: r.revision}
	}
	return result
}

// window is the results of recent requests, oldest first.
type window struct {
	queue   fifo[remembered]
	byID    map[digest]int // each one's place in the queue, counted from its beginning; nil in a view
	dropped int
	bytes   int
	floor   uint64 // nothing that was recorded at this revision or later has been forgotten
}

func newWindow() window { return window{byID: map[digest]int{}} }

func (w *window) freeze() window { return window{queue: w.queue, floor: w.floor} }

func (w *window) find(id []byte) (*remembered, bool) {
	place, ok := w.byID[toDigest(id)]
	if !ok {
		return nil, false
	}
	return w.queue.at(place - w.dropped), true
}

func (w *window) add(r remembered) {
	w.byID[r.id] = w.dropped + w.queue.len
	w.queue.push(r)
	w.bytes += len(r.result)
}

func (w *window) forget(keep limits, now int64) {
	for w.queue.len > 0 {
		oldest := w.queue.at(0)
		if w.queue.len <= keep.count && w.bytes <= keep.bytes && now-oldest.time <= int64(keep.age) {
			return
		}
		delete(w.byID, oldest.id)
		w.bytes -= len(oldest.result)
		w.floor = oldest.revision + 1
		w.queue.drop(int64(len(oldest.result)))
		w.dropped++
	}
}
