package main

import (
	"context"
	"errors"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
)

// momentHelp ends the usage of a [moment] flag.
const momentHelp = "a revision, an age such as 10m, or an RFC 3339 time"

// moment is a flag's value that names a revision, an age or a time. It is "" unless the flag is given.
type moment api.Moment

func (moment) Type() string { return "WHEN" }

func (m moment) String() string { return string(m) }

func (m *moment) Set(s string) error {
	if _, _, err := api.Moment(s).Parse(time.Now()); err != nil {
		return errors.New("give " + momentHelp)
	}
	*m = moment(s)
	return nil
}

// revision returns the revision at which a key or, if that is "", a prefix was as
// at the moment. It is 0 for a flag that was not given.
func (m moment) revision(ctx context.Context, c *client.Client, key, prefix string, opts ...client.ReadOption) (uint64, error) {
	if m == "" {
		return 0, nil
	}
	return c.RevisionAt(ctx, client.RevisionRequest{Key: key, Prefix: prefix, At: api.Moment(m)}, opts...)
}
