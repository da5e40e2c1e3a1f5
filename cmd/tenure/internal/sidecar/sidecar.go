// Package sidecar hands a mirror's views to a gateway that is another process.
//
//	mirror → check → the passed view → each Output
//
// The passed view is one value: the newest that the check accepted. Each output
// is brought to it at its own pace, and the status says how far they all are.
package sidecar

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenure/tenure/client/mirror"
	"github.com/tenure/tenure/internal/backoff"
)

// tick is how often the outputs and the status are looked after when nothing changes.
const tick = time.Second

// An Output shows the passed view to a gateway.
type Output interface {
	// Show is called with the passed view whenever that changes, and every second
	// besides. It should do nothing if the view's contents are already shown,
	// unless again is set. Calls never overlap. After an error it is called again, later.
	Show(ctx context.Context, view *mirror.View, again bool) error
}

// Config says what to mirror, and what to do with it.
type Config struct {
	// Mirror must have a Logger, and no OnChange.
	Mirror mirror.Config
	// Check, if set, judges each view whose contents are new, before any output is shown it.
	Check func(context.Context, *mirror.View) error
	// Passed, if set, is a view that passed in an earlier run. It is shown if the first of this run is refused.
	// Its revision is never reported as applied: it may be of another cluster, or of other keys.
	Passed  *mirror.View
	Outputs []Output
	// StatusFile, if set, is kept equal to the Status.
	StatusFile string
	// Again has the check and every output run again, for each signal that it delivers.
	Again <-chan os.Signal
}

// fatalError ends Run, where other errors of an output are retried.
type fatalError struct{ error }

type sidecar struct {
	Config
	mirror *mirror.Mirror
	// changed and statusChanged hold a token when there is something to look at.
	changed, statusChanged chan struct{}

	mu sync.Mutex
	// passed is nil until some view has.
	passed  *mirror.View
	refusal error
	// refused is the revision that the refusal is about.
	refused uint64
	outputs []*output
}

// output is how far an Output is. The sidecar's lock guards it.
type output struct {
	Output
	wake    chan struct{}
	again   bool
	applied *mirror.View
	// inherited says that applied is Config.Passed.
	inherited bool
	err       error
	// tried is the revision that err is about.
	tried uint64
}

// Run works until the context ends. It fails only at the start: if the mirror gets no view, or a file cannot be written.
func Run(ctx context.Context, config Config) (err error) {
	s := &sidecar{Config: config, changed: make(chan struct{}, 1), statusChanged: make(chan struct{}, 1)}
	config.Mirror.OnChange = func(mirror.Update) { signal(s.changed) }
	config.Mirror.ManualReport = true
	if s.mirror, err = mirror.Open(ctx, config.Mirror); err != nil {
		return err
	}
	for _, out := range config.Outputs {
		s.outputs = append(s.outputs, &output{Output: out, wake: make(chan struct{}, 1)})
	}
	tasks, ctx := errgroup.WithContext(ctx)
	for _, out := range s.outputs {
		tasks.Go(func() error { return s.keepShown(ctx, out) })
	}
	tasks.Go(func() error { return s.keepStatus(ctx) })
	s.keepJudged(ctx)
	return errors.Join(tasks.Wait(), s.mirror.Close())
}

// keepJudged moves the passed view to each view of the mirror's that the check accepts.
// It tries a refused one again now and then, since a check can also fail for reasons of its own.
func (s *sidecar) keepJudged(ctx context.Context) {
	var (
		judged  *mirror.View
		refusal error
		retries = newRetries()
	)
	for again := false; ; {
		view := s.mirror.View()
		if isNew := judged == nil || !view.Equal(judged); s.Check != nil && (isNew || again || (refusal != nil && retries.due())) {
			if isNew {
				retries.reset()
			}
			if refusal = s.Check(ctx, view); refusal != nil && ctx.Err() == nil {
				refusal = fmt.Errorf("revision %d is not shown: %w", view.Revision(), refusal)
				s.Mirror.Logger.Error("keeping the last view that passed", "err", refusal, "retry_in", retries.schedule())
			}
		}
		if ctx.Err() != nil {
			return
		}
		s.settle(view, refusal, again)
		judged, again = view, false
		select {
		case <-s.changed:
		case <-s.Again:
			again = true
		case <-time.After(tick):
		case <-ctx.Done():
			return
		}
	}
}

// settle records the verdict on a view, and wakes the outputs.
func (s *sidecar) settle(view *mirror.View, refusal error, again bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if refusal == nil {
		s.passed, s.Passed = view, nil
	} else if s.passed == nil {
		s.passed = s.Passed
	}
	if !errors.Is(refusal, s.refusal) {
		signal(s.statusChanged)
	}
	s.refusal, s.refused = refusal, view.Revision()
	for _, out := range s.outputs {
		out.again = out.again || again
		signal(out.wake)
	}
}

// keepShown brings one output to the passed view, and again after a failure.
func (s *sidecar) keepShown(ctx context.Context, out *output) error {
	var (
		// failed is the view of the last attempt, if that failed.
		failed  *mirror.View
		retries = newRetries()
	)
	for {
		select {
		case <-out.wake:
		case <-time.After(tick): // The check may be slow.
		case <-ctx.Done():
			return nil
		}
		s.mu.Lock()
		view, again, applied, inherited := s.passed, out.again, out.applied, s.passed == s.Passed
		out.again = false
		s.mu.Unlock()
		if view == nil || (failed != nil && !again && !retries.due() && view.Equal(failed)) {
			continue
		}
		err := out.Show(ctx, view, again)
		if fatal, ok := errors.AsType[fatalError](err); ok || ctx.Err() != nil {
			return fatal.error
		}
		news := err != nil || failed != nil || applied == nil || !view.Equal(applied)
		if err != nil {
			failed = view
			s.Mirror.Logger.Error("the gateway may not have this revision", "revision", view.Revision(), "err", err, "retry_in", retries.schedule())
		} else {
			failed, applied = nil, view
			retries.reset()
		}
		s.mu.Lock()
		out.applied, out.err, out.tried = applied, err, view.Revision()
		if err == nil {
			out.inherited = inherited
		}
		s.mu.Unlock()
		if news {
			signal(s.statusChanged)
		}
	}
}

// retries spaces out the attempts of a loop that also wakes for other reasons.
type retries struct {
	pause backoff.Backoff
	next  time.Time
}

func newRetries() retries {
	return retries{pause: backoff.Backoff{Min: time.Second, Max: 30 * time.Second}}
}

func (r *retries) schedule() time.Duration {
	pause := r.pause.Next().Round(100 * time.Millisecond)
	r.next = time.Now().Add(pause)
	return pause
}

func (r *retries) due() bool { return !time.Now().Before(r.next) }
func (r *retries) reset()    { r.pause.Reset() }

// signal leaves a token in a channel of capacity 1, unless one is already there.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
