package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/cmd/tenure/internal/dump"
	"github.com/tenure/tenure/cmd/tenure/internal/rollout"
)

// exitUnconfirmed is a write that was committed, but that a gateway refused or did not confirm in time.
const exitUnconfirmed = exitStatus(4)

const defaultWait = time.Minute

// waitFlags is apply's --wait and --revert.
type waitFlags struct {
	// patience is 0 without --wait.
	patience time.Duration
	revert   bool
}

func addWaitFlags(cmd *cobra.Command) *waitFlags {
	f, set := new(waitFlags), cmd.Flags()
	set.DurationVar(&f.patience, "wait", 0, "wait this long at most until the gateways have applied the change, or exit with status 4")
	set.Lookup("wait").NoOptDefVal = "60s"
	set.BoolVar(&f.revert, "revert", false, "with --wait, undo the change if a gateway refuses it or does not confirm it")
	return f
}

func (f *waitFlags) check(cmd *cobra.Command, paths []string) error {
	for _, path := range paths {
		_, notDuration := time.ParseDuration(path)
		if _, missing := os.Stat(path); f.patience > 0 && notDuration == nil && missing != nil {
			return usageError(cmd, fmt.Errorf("there is no file %s; to wait that long, write --wait=%[1]s", path))
		}
	}
	switch {
	case cmd.Flags().Changed("wait") && f.patience <= 0:
		return usageError(cmd, errors.New("--wait must be positive, as in --wait=60s"))
	case f.revert && f.patience == 0:
		return usageError(cmd, errors.New("--revert needs --wait"))
	}
	return nil
}

// audience returns nil without --wait. A plan that changes nothing waits for the
// keys as they are, so that running a refused apply again does not turn it into a success.
func (f *waitFlags) audience(ctx context.Context, c *client.Client, plan dump.Plan) (*rollout.Audience, error) {
	if f.patience == 0 {
		return nil, nil
	}
	var keys []string
	for _, change := range plan.Changes {
		if f.revert && change.Before != nil && change.Before.Leased {
			return nil, fmt.Errorf("nothing was written: --revert could not give %q its lease or TTL back; delete that key first, or leave --revert out", change.Key)
		}
		keys = append(keys, change.Key)
	}
	if len(keys) == 0 {
		for _, item := range plan.Unchanged {
			keys = append(keys, item.Key)
		}
	}
	audience, err := rollout.ForKeys(ctx, c, keys)
	if err != nil {
		return nil, fmt.Errorf("nothing was written: %w", err)
	}
	if f.revert && len(plan.Changes) > 0 {
		switch err := dump.CheckInverse(ctx, c, plan); {
		case errors.Is(err, api.ErrPreconditionFailed):
			return nil, err
		case err != nil:
			return nil, fmt.Errorf("nothing was written, because --revert could not put the old values back: %w", err)
		}
	}
	return audience, nil
}

// rolledOut is what came of --wait.
type rolledOut struct {
	rollout.Result
	// Reverted is the revision that undid the change.
	Reverted uint64 `json:"reverted,omitempty"`
}

// follow waits for a plan that has been applied, and takes it back if that is asked for.
func (f *waitFlags) follow(ctx context.Context, c *client.Client, p *printer, audience *rollout.Audience, plan dump.Plan) *rolledOut {
	revision := plan.Revision
	if revision == 0 { // Nothing changed, so it is the one that last wrote any of the keys.
		for _, item := range plan.Unchanged {
			revision = max(revision, item.Revision)
		}
	}
	out := &rolledOut{Result: awaitGateways(ctx, p, audience, revision, f.patience)}
	switch {
	case out.OK() || plan.Revision == 0:
	case !f.revert || ctx.Err() != nil:
		p.notef("Revision %d stays in the store.", plan.Revision)
	default:
		undone, err := dump.Apply(ctx, c, plan.Inverse(), client.WithMessage(fmt.Sprintf("revert revision %d, which the gateways did not confirm", plan.Revision)))
		switch {
		case err == nil:
			out.Reverted = undone.Revision
			p.notef("Reverted: at revision %d the keys are as they were.", undone.Revision)
		case errors.Is(err, api.ErrPreconditionFailed):
			p.notef("Not reverted: someone has changed these keys since revision %d. See tenure history.", plan.Revision)
		case errors.Is(err, api.ErrOutcomeUnknown):
			p.notef("Revision %d may or may not have been reverted; see tenure history: %v", plan.Revision, err)
		default:
			p.notef("Not reverted, so revision %d stays in the store: %v", plan.Revision, err)
		}
	}
	return out
}

// awaitGateways shows the progress, and then names those that have not applied the revision.
func awaitGateways(ctx context.Context, p *printer, audience *rollout.Audience, revision uint64, patience time.Duration) rollout.Result {
	progress := p.startCounting(fmt.Sprintf("Waiting for revision %d to be applied", revision), audience.Len(), countGateways)
	result := audience.Wait(ctx, revision, patience, progress.set)
	progress.end()

	const shown = 100
	refused := slices.DeleteFunc(slices.Clone(result.Unconfirmed), func(g api.Gateway) bool { return !result.Refused(g) })
	for i, g := range append(refused, slices.DeleteFunc(slices.Clone(result.Unconfirmed), result.Refused)...) {
		if i == shown {
			p.notef("And %d more; see tenure gateways.", len(result.Unconfirmed)-shown)
			break
		}
		verdict := fmt.Sprintf("has not confirmed it (%s, at revision %d)", g.State, g.AppliedRevision)
		if result.Refused(g) {
			verdict = "refused it"
		}
		if g.Error != "" {
			verdict += ": " + escapeLine(g.Error)
		}
		p.notef("%s %s", g.Name, verdict)
	}
	warnOf := func(why string, names []string) {
		if len(names) > 0 {
			listed := strings.Join(names[:min(len(names), shown)], ", ")
			if len(names) > shown {
				listed += ", ..."
			}
			p.notef("Warning: %s %s, and may lack revision %d: %s", countGateways(len(names)), why, revision, listed)
		}
	}
	warnOf("had fallen silent", result.Silent)
	warnOf("stopped meanwhile", result.Stopped)
	switch {
	case result.Error != "":
		p.notef("Revision %d is not confirmed: %s", revision, result.Error)
	case result.OK():
		p.notef("Revision %d is applied on %s.", revision, countGateways(result.Confirmed))
	default:
		p.notef("Revision %d is not applied on %d of %s.", revision, len(result.Unconfirmed), countGateways(result.Confirmed+len(result.Unconfirmed)))
	}
	return result
}

func unconfirmed(result rollout.Result) error {
	if result.OK() {
		return nil
	}
	return exitUnconfirmed
}

func countGateways(n int) string {
	if n == 1 {
		return "1 gateway"
	}
	return fmt.Sprintf("%d gateways", n)
}
