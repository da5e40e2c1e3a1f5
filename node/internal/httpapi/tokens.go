package httpapi

import (
	"cmp"
	"context"
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/names"
	"github.com/tenure/tenure/internal/pb"
)

// maxScopeEntries bounds the work of judging one key.
const maxScopeEntries = 100

func createToken(ctx context.Context, c *call) error {
	request, err := decode[api.TokenRequest](c.body)
	if err != nil {
		return err
	}
	// A repeat is answered from the recorded result, which holds no secret.
	if request.Secret == "" && (c.r.Header.Get(api.HeaderIdempotencyKey) != "" || c.r.Header.Get(api.HeaderRequestID) != "") {
		return api.ErrInvalid.Errorf(`a request for a token can be repeated only if it brings its own "secret"; give one, or leave out %s`, api.HeaderIdempotencyKey)
	}
	secret := cmp.Or(request.Secret, api.NewTokenSecret())
	scope, err := parseTokenScope(request.Scope)
	if err := cmp.Or(names.Check(request.Name), api.CheckTokenSecret(secret), err); err != nil {
		return err
	}
	if request.Name == api.AdminName {
		return api.ErrInvalid.Errorf("the name %q is the admin token's; choose another", api.AdminName)
	}
	digest := fsm.DigestToken(secret)
	result, err := c.write(ctx, &pb.Command{Op: &pb.Command_CreateToken{CreateToken: pb.NewToken(request.Name, digest[:], scope)}})
	if err != nil {
		return err
	}
	c.w.Header().Set("Cache-Control", "no-store")
	return reply(c, api.CreatedToken{Name: request.Name, Secret: secret, Revision: result.Revision})
}

func parseTokenScope(s api.Scope) (api.Scope, error) {
	if entries := len(s.Read) + len(s.Write) + len(s.ReadTypes) + len(s.WriteTypes); entries > maxScopeEntries {
		return s, api.ErrTooLarge.Errorf("the scope has %d prefixes and types; the limit is %d, so use shorter prefixes", entries, maxScopeEntries)
	}
	checkType := func(entityType string) error {
		if entityType == api.AllTypes {
			return nil
		}
		return names.CheckType(entityType)
	}
	var readErr, writeErr error
	s.Read, readErr = parseEach("read", s.Read, api.ParseFolder)
	s.Write, writeErr = parseEach("write", s.Write, api.ParseFolder)
	return s, cmp.Or(readErr, writeErr, checkEach("read_types", s.ReadTypes, checkType), checkEach("write_types", s.WriteTypes, checkType))
}

func listTokens(ctx context.Context, c *call) error {
	view, err := c.read(ctx)
	if err != nil {
		return err
	}
	return reply(c, api.TokenList{Revision: view.Revision(), Tokens: slices.AppendSeq([]api.Token{}, view.Tokens())})
}

func revokeToken(ctx context.Context, c *call) error {
	return c.commit(ctx, &pb.Command{Op: &pb.Command_RevokeToken{RevokeToken: c.path.name}})
}
