package ownership

import (
	"cmp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// These limits decide what Apply refuses, so replicas must agree on them.
const (
	maxNameBytes = 253 // any host name fits
	maxTypeBytes = 256
	maxTextBytes = 1024 // of an entity's id, a version or an endpoint
	maxIDBytes   = 128  // of a lease's id or a Raft id

	minTTL            = time.Second
	maxDelay          = 10 * time.Minute
	maxRebalanceAfter = 24 * time.Hour

	maxWeight     = 1_000_000
	maxCapacity   = 1_000_000_000
	maxSeats      = 2000 // in one pool
	maxStrategies = 64   // of one member's own

	defaultMaxMoves = 100
	maxMaxMoves     = 1000

	maxCandidates     = 10_000 // in one queue
	maxRemovedMembers = 64     // that stay listed
)

// MaxTTL is the longest TTL that a cluster can allow.
const MaxTTL = 10 * time.Minute

// CheckName returns an [*api.Error] unless a member or a worker can have this name.
func CheckName(name string) error {
	alphanumeric := func(r rune) bool { return r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) }
	forbidden := func(r rune) bool { return !alphanumeric(r) && !strings.ContainsRune("._-:@", r) }
	if err := checkText("name", name, maxNameBytes); err != nil {
		return err
	}
	if !alphanumeric(rune(name[0])) || strings.ContainsFunc(name, forbidden) {
		return api.ErrInvalid.Errorf("the name %q must start with an ASCII letter or digit, and hold only those and . _ - : @", name)
	}
	return nil
}

// CheckType returns an [*api.Error] unless entities can have this type.
func CheckType(typ string) error {
	if err := checkText("entity type", typ, maxTypeBytes); err != nil {
		return err
	}
	if strings.Contains(typ, "/") {
		return api.ErrInvalid.Errorf("the entity type %q holds a slash; only the id may", typ)
	}
	return nil
}

// CheckEntity returns an [*api.Error] unless an entity can have this type and id.
func CheckEntity(id api.EntityID) error {
	return cmp.Or(CheckType(id.Type), checkText("entity id", id.ID, maxTextBytes))
}

// CheckDeclaration returns an [*api.Error] unless one command can declare these entities.
func CheckDeclaration(typ string, ids []string) error {
	if len(ids) > api.MaxDeclared {
		return api.ErrTooLarge.Errorf("%d entities are too many for one request; declare %d at a time", len(ids), api.MaxDeclared)
	}
	if len(ids) == 0 {
		return api.ErrInvalid.Errorf("there is nothing to declare; give the ids of the entities")
	}
	for _, id := range ids {
		if err := CheckEntity(api.EntityID{Type: typ, ID: id}); err != nil {
			return err
		}
	}
	return nil
}

func parseEntity(ref *pb.EntityRef) (*api.EntityID, error) {
	id := api.EntityID{Type: ref.GetType(), ID: ref.GetId()}
	return &id, CheckEntity(id)
}

func checkText(what, text string, limit int) error {
	switch {
	case text == "":
		return api.ErrInvalid.Errorf("the %s is empty; give one", what)
	case len(text) > limit:
		return api.ErrInvalid.Errorf("the %s %.20q… is %d bytes long; shorten it to %d", what, text, len(text), limit)
	case !utf8.ValidString(text):
		return api.ErrInvalid.Errorf("the %s %q is not valid UTF-8", what, text)
	case strings.ContainsFunc(text, unicode.IsControl):
		return api.ErrInvalid.Errorf("the %s %q holds a control character; remove it", what, text)
	}
	return nil
}

func checkOptionalText(what, text string) error {
	if text == "" {
		return nil
	}
	return checkText(what, text, maxTextBytes)
}

func checkRaftID(id string) error { return checkText("Raft id", id, maxIDBytes) }

// checkLeaseID does not quote the id, which is a secret.
func checkLeaseID(id string) error {
	if checkText("lease", id, maxIDBytes) != nil {
		return api.ErrInvalid.Errorf("the lease is missing or malformed; give the id with which it was opened")
	}
	return nil
}

func checkTTL(ttl time.Duration) error {
	if ttl < minTTL || ttl > MaxTTL {
		return api.ErrInvalid.Errorf("the TTL %v is out of range; choose one from %v to %.0fs", ttl, minTTL, MaxTTL.Seconds())
	}
	return nil
}
