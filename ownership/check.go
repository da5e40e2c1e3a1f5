package ownership

import (
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/names"
	"github.com/tenure/tenure/internal/pb"
)

// These limits decide what Apply refuses, so replicas must agree on them.
const (
	maxTextBytes = 1024 // of a version or an endpoint
	maxIDBytes   = 128  // of a Raft id

	minTTL            = time.Second
	maxDelay          = 10 * time.Minute
	maxRebalanceAfter = 24 * time.Hour

	maxWeight     = 1_000_000
	maxCapacity   = 1_000_000_000
	maxPoolSize   = 2000
	maxStrategies = 64 // of one member's own

	defaultMaxMoves = 100
	maxMaxMoves     = 1000

	maxCandidates     = 10_000 // in one queue
	maxRemovedMembers = 64     // that stay listed
)

// MaxTTL is the longest TTL that a cluster can allow.
const MaxTTL = 10 * time.Minute

// CheckDeclaration returns an [*api.Error] unless one command can declare these entities.
func CheckDeclaration(typ string, ids []string) error {
	if len(ids) > api.MaxDeclared {
		return api.ErrTooLarge.Errorf("%d entities are too many for one request; declare %d at a time", len(ids), api.MaxDeclared)
	}
	if len(ids) == 0 {
		return api.ErrInvalid.Errorf("there is nothing to declare; give the ids of the entities")
	}
	for _, id := range ids {
		if err := names.CheckEntity(api.EntityID{Type: typ, ID: id}); err != nil {
			return err
		}
	}
	return nil
}

func parseEntity(ref *pb.EntityRef) (api.EntityID, error) {
	id := api.EntityID{Type: ref.GetType(), ID: ref.GetId()}
	return id, names.CheckEntity(id)
}

func checkOptionalText(what, text string) error {
	if text == "" {
		return nil
	}
	return names.CheckText(what, text, maxTextBytes)
}

func checkRaftID(id string) error { return names.CheckText("Raft id", id, maxIDBytes) }

func checkTTL(ttl time.Duration) error {
	if ttl < minTTL || ttl > MaxTTL {
		return api.ErrInvalid.Errorf("the TTL %v is out of range; choose one from %v to %.0fs", ttl, minTTL, MaxTTL.Seconds())
	}
	return nil
}
