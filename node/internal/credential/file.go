// Package credential reads a node's secrets and certificates from files, and
// reads them again while the node runs, so that none needs a restart to change.
// No error of this package holds anything of a secret.
//
// Of Tenure it imports only textfile.
package credential

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tenure/tenure/internal/textfile"
)

// Polling also sees what file notifications miss, such as the links that Kubernetes swaps.
const pollInterval = time.Second

// File is a value that is parsed from one or more files. It is safe for concurrent use.
type File[T any] struct {
	flag  string
	paths []string
	parse func(contents [][]byte) (T, error)

	contents [][]byte // those of value
	value    atomic.Pointer[T]
	problem  atomic.Pointer[error]
}

func load[T any](flag string, parse func([][]byte) (T, error), paths ...string) (*File[T], error) {
	f := &File[T]{flag: flag, paths: paths, parse: parse}
	if _, err := f.reload(); err != nil {
		return nil, err
	}
	return f, nil
}

// Value returns the last value that was sound.
func (f *File[T]) Value() T { return *f.value.Load() }

// Err says why the files, as they are now, are not in use. It is nil for a nil File.
func (f *File[T]) Err() error {
	if f == nil {
		return nil
	}
	if err := f.problem.Load(); err != nil {
		return *err
	}
	return nil
}

// Follow keeps the value current until ctx ends, and calls changed, if that is set,
// with each new one. It returns at once for a nil File.
func (f *File[T]) Follow(ctx context.Context, log *slog.Logger, changed func(T)) {
	if f == nil {
		return
	}
	tick := time.NewTicker(pollInterval)
	defer tick.Stop()
	for failures := 0; ; {
		select {
		case <-tick.C:
		case <-ctx.Done():
			return
		}
		isNew, err := f.reload()
		if err != nil {
			// One failure is no news: a certificate and its key are not replaced in one step.
			if failures++; failures > 1 && f.problem.Swap(&err) == nil {
				log.Warn("a changed file is unusable; its last sound content stays in use", "error", err)
			}
			continue
		}
		failures = 0
		f.problem.Store(nil)
		if isNew {
			if changed != nil {
				changed(f.Value())
			}
			log.Info("reloaded " + f.flag)
		}
	}
}

func (f *File[T]) reload() (isNew bool, err error) {
	contents := make([][]byte, len(f.paths))
	for i, path := range f.paths {
		if contents[i], err = textfile.Read(path); err != nil {
			return false, fmt.Errorf("%s: %w", f.flag, err)
		}
	}
	if slices.EqualFunc(contents, f.contents, bytes.Equal) {
		return false, nil
	}
	value, err := f.parse(contents)
	if err != nil {
		return false, fmt.Errorf("%s: %w", f.flag, err)
	}
	f.contents = contents
	f.value.Store(&value)
	return true, nil
}
