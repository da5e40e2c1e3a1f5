package fsm

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/internal/tree"
)

// keyLeaseOverhead is what a lease for keys counts for against the quota. It is part of the format.
const keyLeaseOverhead = 192

// keyLeases holds the leases that only keys are tied to: those of the etcd API,
// and those behind a put with a TTL. A lease is replaced, never changed.
type keyLeases struct {
	byID       tree.Map[int64, *pb.KeyLease]
	bySerial   tree.Map[uint64, *pb.KeyLease]
	lastSerial uint64
	silences   Silences[uint64] // by serial
}

func newKeyLeases() keyLeases {
	return keyLeases{
		byID:     tree.NewMap[int64, *pb.KeyLease](),
		bySerial: tree.NewMap[uint64, *pb.KeyLease](),
		silences: newSilences[uint64](),
	}
}

func (ls *keyLeases) freeze() keyLeases {
	return keyLeases{ls.byID.Copy(), ls.bySerial.Copy(), ls.lastSerial, ls.silences.freeze()}
}

func (ls *keyLeases) bytes() int64 { return int64(ls.byID.Len()) * keyLeaseOverhead }

// get returns nil for a lease that does not exist.
func (ls *keyLeases) get(id int64) *pb.KeyLease {
	lease, _ := ls.byID.Get(id)
	return lease
}

// named is get for the name that a key has for its lease.
func (ls *keyLeases) named(name string) *pb.KeyLease {
	if id := pb.KeyLeaseID(name); id != 0 && name == pb.KeyLeaseName(id) {
		return ls.get(id)
	}
	return nil
}

func (ls *keyLeases) add(lease *pb.KeyLease) {
	ls.byID.Set(lease.Id, lease)
	ls.bySerial.Set(lease.Serial, lease)
	ls.lastSerial = max(ls.lastSerial, lease.Serial)
}

func (ls *keyLeases) remove(lease *pb.KeyLease) {
	ls.byID.Delete(lease.Id)
	ls.bySerial.Delete(lease.Serial)
}

// newKeyLease returns the lease that would be granted after so many others. A
// chosen id is a digest, so that a client of another cluster cannot hold it by chance.
func (c *contents) newKeyLease(id, ttl int64, owner string, others int) *pb.KeyLease {
	serial := c.keyLeases.lastSerial + 1 + uint64(others)
	for try := 0; id == 0; try++ {
		digest := sha256.Sum256(fmt.Append(nil, c.cluster, serial, try))
		if id = int64(binary.BigEndian.Uint64(digest[:]) >> 1); c.keyLeases.get(id) != nil {
			id = 0
		}
	}
	return &pb.KeyLease{Id: id, Ttl: ttl, Serial: serial, Owner: owner}
}

// scopedAuthor returns the author of the command being applied, or "" if it may use any lease.
func (s *state) scopedAuthor() string {
	if s.scoped {
		return s.author
	}
	return ""
}

func (s *state) grantKeyLease(wanted *pb.KeyLease) (id int64, err error) {
	if s.keyLeases.get(wanted.Id) != nil {
		return 0, api.ErrConflict.Errorf("the lease %x exists already", wanted.Id)
	}
	if err := s.checkQuota(keyLeaseOverhead); err != nil {
		return 0, err
	}
	lease := s.newKeyLease(wanted.Id, wanted.Ttl, s.scopedAuthor(), 0)
	s.keyLeases.add(lease)
	return lease.Id, nil
}

func (s *state) revokeKeyLease(id int64) error {
	lease := s.keyLeases.get(id)
	if lease == nil {
		return api.ErrLeaseLost.Errorf("the lease %x does not exist", id)
	}
	if err := CheckLeaseOwner(lease, s.scopedAuthor()); err != nil {
		return err
	}
	s.endKeyLease(lease)
	return nil
}

func (s *state) endKeyLease(lease *pb.KeyLease) {
	s.keyLeases.remove(lease)
	s.deleteAll(slices.SortedFunc(s.tiedTo(pb.KeyLeaseName(lease.Id)), func(a, b *version) int {
		return strings.Compare(spell(a.key, a.spelling), spell(b.key, b.spelling)) // as etcd does
	}))
}

// RecordKeyLeaseSilences returns the command that applies the update, whose ids are serials.
func RecordKeyLeaseSilences(update SilenceUpdate[uint64]) *pb.Command {
	times := &pb.KeyLeaseTimes{Clock: int64(update.Clock), Ended: update.Ended}
	for _, silence := range update.Begun {
		times.Begun = append(times.Begun, &pb.KeyLeaseTimes_Silence{Serial: silence.ID, Since: int64(silence.Since)})
	}
	return &pb.Command{Op: &pb.Command_TimeKeyLeases{TimeKeyLeases: times}}
}

func (s *state) timeKeyLeases(times *pb.KeyLeaseTimes) {
	update := SilenceUpdate[uint64]{Clock: time.Duration(times.Clock), Ended: times.Ended}
	for _, silence := range times.Begun {
		update.Begun = append(update.Begun, Silence[uint64]{silence.Serial, time.Duration(silence.Since)})
	}
	s.keyLeases.silences.apply(update)
	for _, serial := range times.Expired {
		if lease, ok := s.keyLeases.bySerial.Get(serial); ok {
			s.endKeyLease(lease)
		}
	}
}

// dropUnusedLease ends the lease behind a TTL once its key has been written again or deleted.
func (s *state) dropUnusedLease(name string) {
	lease := s.keyLeases.named(name)
	if !lease.GetImplicit() {
		return
	}
	for range s.tiedTo(name) {
		return
	}
	s.keyLeases.remove(lease)
}

// CheckLeaseOwner returns api.ErrForbidden unless the token of that name may
// renew or revoke the lease, or tie keys to it. The name of an admin is "".
func CheckLeaseOwner(lease *pb.KeyLease, token string) error {
	if token != "" && token != lease.Owner {
		return api.ErrForbidden.Errorf("the lease %x was not granted to the token %q", lease.Id, token)
	}
	return nil
}

// KeyLease returns a lease for keys, or nil if it does not exist.
func (v *View) KeyLease(id int64) *pb.KeyLease { return v.keyLeases.get(id) }

// KeyLeaseSilences returns the silences of the leases for keys, by their serials.
func (v *View) KeyLeaseSilences() Silences[uint64] { return v.keyLeases.silences }

// KeyLeaseCount returns the number of leases for keys.
func (v *View) KeyLeaseCount() int { return v.keyLeases.byID.Len() }

// KeyLeases yields the leases for keys whose serial is above the given one, oldest first.
func (v *View) KeyLeases(after uint64) iter.Seq[*pb.KeyLease] {
	return func(yield func(*pb.KeyLease) bool) {
		v.keyLeases.bySerial.Ascend(after+1, func(_ uint64, lease *pb.KeyLease) bool { return yield(lease) })
	}
}

// LeasedKeys yields the keys of a lease for keys.
func (v *View) LeasedKeys(id int64) iter.Seq[api.Item] {
	return func(yield func(api.Item) bool) {
		for key := range v.tiedTo(pb.KeyLeaseName(id)) {
			if !yield(key.item()) {
				return
			}
		}
	}
}
