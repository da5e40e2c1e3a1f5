package main

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/tenure/tenure/client"
)

// readFlags is the flags that stand for a [client.ReadOption].
type readFlags struct {
	stale bool
	at    moment
}

func (f *readFlags) addStale(set *pflag.FlagSet) {
	set.BoolVar(&f.stale, "stale", false, "read one node's own state, which may lag but needs no leader")
}

func (f *readFlags) addRevision(set *pflag.FlagSet) {
	set.Var(&f.at, "revision", "read the store as it was then: "+momentHelp)
}

func (f *readFlags) options() (opts []client.ReadOption) {
	if f.stale {
		opts = append(opts, client.Stale())
	}
	return opts
}

// optionsAt is options with --revision, for reading a key or, if that is "", a prefix.
func (f *readFlags) optionsAt(ctx context.Context, c *client.Client, key, prefix string) ([]client.ReadOption, error) {
	opts := f.options()
	if f.at == "" {
		return opts, nil
	}
	revision, err := f.at.revision(ctx, c, key, prefix, opts...)
	return append(opts, client.AtRevision(revision)), err
}

// writeFlags is the flags that stand for a [client.WriteOption].
type writeFlags struct {
	set            *pflag.FlagSet
	idempotencyKey string
	ifRevision     uint64
	ifAbsent       bool
	lease          string
	message        string
}

func (f *writeFlags) addIdempotencyKey(set *pflag.FlagSet) {
	f.set = set
	set.StringVar(&f.idempotencyKey, "idempotency-key", "", "a `NAME` for this write: repeated under it, the write is not applied again")
}

func (f *writeFlags) addMessage(set *pflag.FlagSet) {
	f.set = set
	set.StringVarP(&f.message, "message", "m", "", "a `TEXT` for the history that says why, such as a commit's id")
}

func (f *writeFlags) addIfRevision(set *pflag.FlagSet) {
	f.set = set
	set.Uint64Var(&f.ifRevision, "if-revision", 0, "fail unless the key was last written at this `REVISION`")
}

func (f *writeFlags) options() (opts []client.WriteOption) {
	if f.set.Changed("idempotency-key") {
		opts = append(opts, client.IdempotencyKey(f.idempotencyKey))
	}
	if f.set.Changed("if-revision") {
		opts = append(opts, client.IfRevision(f.ifRevision))
	}
	if f.message != "" {
		opts = append(opts, client.WithMessage(f.message))
	}
	if f.ifAbsent {
		opts = append(opts, client.IfAbsent())
	}
	if f.set.Changed("lease") {
		opts = append(opts, client.WithLease(f.lease))
	}
	return opts
}
