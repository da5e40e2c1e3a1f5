package service

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
)

// These bound the requests that wait to learn whether their token is new or wrong.
const (
	maxUnknownTokens    = 1024
	unknownTokenTimeout = 5 * time.Second
)

// Caller is who makes a request. A stream may keep one for as long as it likes:
// every call checks that its token still stands. The zero Caller may do nothing.
type Caller struct {
	// A known caller has a token with a scope, or may do anything.
	known bool
	token *api.Token
	// admin is the digest of the admin token, if the caller showed that.
	admin *fsm.TokenDigest
	local bool
}

// Local returns the node's own process. It needs no token, and has capacity of its own.
func Local() Caller { return Caller{known: true, local: true} }

// Name returns the name of the caller's token, or "" if it was asked for none.
func (c Caller) Name() string {
	switch {
	case c.token != nil:
		return c.token.Name
	case c.admin != nil:
		return api.AdminName
	}
	return ""
}

// IsAdmin says whether the caller may do anything.
func (c Caller) IsAdmin() bool { return c.known && c.token == nil }

// Scope returns the keys and the entity types that the caller may use.
func (c Caller) Scope() api.Scope {
	switch {
	case c.token != nil:
		return c.token.Scope
	case c.known:
		return api.Scope{Write: []string{"/"}, WriteTypes: []string{api.AllTypes}}
	}
	return api.Scope{}
}

var (
	errNoToken    = api.ErrUnauthorized.Errorf(`this node needs an API token; give it with --token, or as "Authorization: Bearer TOKEN"`)
	errWrongToken = api.ErrUnauthorized.Errorf("the API token is wrong, or has been revoked; check it, and that it is this cluster's")
)

// AsksForTokens says whether callers must show a token.
func (s *Service) AsksForTokens() bool { return s.isAdmin != nil }

// Authenticate returns the caller that shows a secret, which is "" if it shows none.
func (s *Service) Authenticate(ctx context.Context, secret string) (Caller, error) {
	switch {
	case !s.AsksForTokens():
		return Caller{known: true}, nil
	case secret == "":
		return Caller{}, errNoToken
	}
	// Only digests are compared, so the time that it takes says nothing of any secret.
	digest := fsm.DigestToken(secret)
	if s.isAdmin(digest) {
		return Caller{known: true, admin: &digest}, nil
	}
	token := s.backend.View().Token(digest)
	if token == nil && api.CheckTokenSecret(secret) == nil { // It may be newer than this node's view.
		if err := s.unknownTokens.take(ctx, 1, 0); err != nil {
			return Caller{}, err
		}
		defer s.unknownTokens.give(1)
		ctx, cancel := context.WithTimeout(ctx, unknownTokenTimeout)
		defer cancel()
		view, err := s.backend.Read(ctx)
		if err != nil {
			return Caller{}, api.ErrNoLeader.Errorf("this node does not know the API token, and cannot ask a leader whether it is new: %s", pb.AsError(err).Message)
		}
		token = view.Token(digest)
	}
	if token == nil {
		return Caller{}, errWrongToken
	}
	return Caller{known: true, token: token}, nil
}

// checkStanding returns an error if the view shows that the caller's token has been revoked.
func (s *Service) checkStanding(c Caller, view *fsm.View) error {
	switch {
	case !c.known:
		return errNoToken
	case c.token != nil && view.Revision() >= c.token.Revision:
		return view.CheckToken(c.token.Name, c.token.Revision)
	case c.admin != nil && !s.isAdmin(*c.admin):
		return api.ErrUnauthorized.Errorf("the admin token has been replaced; use the one in --admin-token-file")
	}
	return nil
}

// sign makes a command the caller's. A token's request ids and idempotency keys
// are digested with the token, so that no other caller's can equal them.
func (c Caller) sign(cmd *pb.Command, op operation) {
	if cmd.Author = c.Name(); c.token == nil {
		return
	}
	cmd.Token = c.token.Revision
	if op.actsFor != nil {
		cmd.ActsFor = op.actsFor(cmd)
	}
	if open := cmd.GetOwnership().GetOpenWorker(); open != nil {
		open.Opener = c.token.Name
	}
	for _, id := range [][]byte{cmd.Request.GetId(), cmd.IdempotencyKey.GetId()} {
		if id != nil {
			own := sha256.Sum256(append(binary.BigEndian.AppendUint64(nil, cmd.Token), id...))
			copy(id, own[:])
		}
	}
}
