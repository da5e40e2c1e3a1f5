package fsm

import (
	"crypto/sha256"
	"iter"
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/internal/tree"
	"github.com/tenure/tenure/ownership"
)

// maxTokens is part of the format, since replicas refuse by it.
const maxTokens = 10_000

// TokenDigest is all that the state keeps of a token's secret. Secrets are long
// and random, so a fast hash hides them as well as a slow one would.
type TokenDigest [sha256.Size]byte

// DigestToken returns the digest of a secret.
func DigestToken(secret string) TokenDigest { return sha256.Sum256([]byte(secret)) }

type token struct {
	api.Token
	digest TokenDigest
}

func decodeToken(t *pb.Token) *token {
	decoded := &token{Token: t.API()}
	copy(decoded.digest[:], t.Digest)
	return decoded
}

func (t *token) encode() *pb.Token {
	encoded := pb.NewToken(t.Name, t.digest[:], t.Scope)
	encoded.Revision, encoded.Time = t.Revision, t.Time.UnixNano()
	return encoded
}

// tokens is the API tokens. They seldom change, so each change copies the trees, and a view does not.
type tokens struct{ byName, byDigest tree.Map[string, *token] }

func newTokens() tokens {
	return tokens{tree.NewMap[string, *token](), tree.NewMap[string, *token]()}
}

func (ts tokens) with(t *token) tokens {
	next := tokens{ts.byName.Copy(), ts.byDigest.Copy()}
	next.byName.Set(t.Name, t)
	next.byDigest.Set(string(t.digest[:]), t)
	return next
}

func (ts tokens) without(t *token) tokens {
	next := tokens{ts.byName.Copy(), ts.byDigest.Copy()}
	next.byName.Delete(t.Name)
	next.byDigest.Delete(string(t.digest[:]))
	return next
}

// Token returns the token whose secret has that digest, or nil.
func (v *View) Token(digest TokenDigest) *api.Token {
	if t, ok := v.tokens.byDigest.Get(string(digest[:])); ok {
		return &t.Token
	}
	return nil
}

// Tokens yields the tokens in the order of their names.
func (v *View) Tokens() iter.Seq[api.Token] {
	return func(yield func(api.Token) bool) {
		v.tokens.byName.Scan(func(_ string, t *token) bool { return yield(t.Token) })
	}
}

// SameTokens says that no token has been created or revoked between two views.
func (v *View) SameTokens(other *View) bool { return v.tokens == other.tokens }

func (s *state) createToken(cmd *pb.Token) error {
	t := decodeToken(cmd)
	if _, taken := s.tokens.byName.Get(t.Name); taken {
		return api.ErrConflict.Errorf("a token is named %q already; revoke it, or choose another name", t.Name)
	}
	if _, taken := s.tokens.byDigest.Get(string(t.digest[:])); taken {
		return api.ErrConflict.Errorf("another token has that secret; make a new one")
	}
	if s.tokens.byName.Len() >= maxTokens {
		return api.ErrTooLarge.Errorf("there are %d tokens, which is the limit; revoke one first", maxTokens)
	}
	s.revision++
	t.Revision, t.Time = s.revision, timeOf(s.now)
	s.tokens = s.tokens.with(t)
	return nil
}

func (s *state) revokeToken(name string) error {
	t, ok := s.tokens.byName.Get(name)
	if !ok {
		return api.ErrNotFound.Errorf("no token is named %.100q; list the tokens to see their names", name)
	}
	s.revision++
	s.tokens = s.tokens.without(t)
	return nil
}

// CheckToken returns api.ErrUnauthorized if the token of that name, created at that revision, has been revoked.
func (v *View) CheckToken(name string, created uint64) error {
	_, err := v.standingToken(name, created)
	return err
}

func (c *contents) standingToken(name string, created uint64) (*token, error) {
	if t, ok := c.tokens.byName.Get(name); ok && t.Revision == created {
		return t, nil
	}
	return nil, api.ErrUnauthorized.Errorf("the API token %q has been revoked; ask the admin for another", name)
}

// admit notes a command's author for the history. The node that took the request
// has checked the token's scope, which never changes. What can change is checked
// here, in the log's order: that the token still stands, and whose the worker is.
func (s *state) admit(cmd *pb.Command) error {
	if s.scoped = cmd.Token != 0; !s.scoped {
		if cmd.Author != s.author { // Otherwise versions go on sharing one string.
			s.author = cmd.Author
		}
		return nil
	}
	t, err := s.standingToken(cmd.Author, cmd.Token)
	if err != nil {
		return err
	}
	s.author = t.Name
	if cmd.ActsFor == "" {
		return nil
	}
	if opener, isWorker := s.table.Opener(cmd.ActsFor); isWorker && opener != t.Name {
		return api.ErrForbidden.Errorf("the worker %q was not opened with the token %q; use that worker's token, or have the admin remove it", cmd.ActsFor, t.Name)
	}
	if s.hasMember(cmd.ActsFor) {
		return api.ErrForbidden.Errorf("%q is a member, and only the admin token acts for one", cmd.ActsFor)
	}
	return nil
}

func (c *contents) hasMember(name string) bool {
	return slices.ContainsFunc(c.table.Members(), func(m ownership.Member) bool { return m.Name == name && m.Status != api.Removed })
}
