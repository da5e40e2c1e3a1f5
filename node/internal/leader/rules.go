package leader

import (
	"context"
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
)

// commitChecked holds transactions to the rules of their prefixes on their way into the
// log. Every protocol's writes pass here, and Apply refuses a transaction that has not.
func (l *log) commitChecked(ctx context.Context, commands []*pb.Command) ([]*pb.Result, error) {
	if set := l.machine.View().Rules(); set != nil {
		commands = slices.Clone(commands)
		for i, cmd := range commands {
			commands[i] = l.rules.Stamp(set, cmd)
		}
	}
	results, err := l.entries.Do(ctx, commands, Size(commands))
	if slices.ContainsFunc(results, fsm.RulesChanged) {
		// The relay sends them all again, and those that were applied get their results by their ids.
		return nil, api.ErrOutcomeUnknown.Errorf("the rules changed while the write was being checked")
	}
	return results, err
}
