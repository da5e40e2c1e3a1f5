package sidecar

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/tenure/tenure/client/mirror"
)

// Status says how current the mirror is, and how much of that the gateway has.
type Status struct {
	// Revision, AsOf and Stale are the mirror's.
	Revision uint64    `json:"revision"`
	AsOf     time.Time `json:"as_of"`
	Stale    bool      `json:"stale"`
	// AppliedRevision is the revision whose contents every output has taken. It is
	// Revision if nothing is outstanding, and 0 until a view of this run has been applied.
	AppliedRevision uint64 `json:"applied_revision"`
	// Error is all that is failing: the check, an output, or the reading of the feed.
	Error string `json:"error"`
}

// status also returns what the mirror is to report of it.
func (s *sidecar) status() (Status, mirror.Outcome) {
	feed, newest := s.mirror.Status(), s.mirror.View()
	s.mu.Lock()
	failures := []error{s.refusal}
	var outcome mirror.Outcome
	if s.refusal != nil {
		outcome.Failed = s.refused
	}
	var outputs []output
	for _, out := range s.outputs {
		outputs, failures = append(outputs, *out), append(failures, out.err)
		if out.err != nil {
			outcome.Failed = max(outcome.Failed, out.tried)
		}
	}
	s.mu.Unlock()

	status := Status{Revision: newest.Revision(), AsOf: feed.AsOf.UTC(), Stale: feed.Stale, AppliedRevision: newest.Revision()}
	for _, out := range outputs {
		switch {
		case out.applied == nil, out.inherited:
			status.AppliedRevision = 0
		case out.err != nil || !out.applied.Equal(newest):
			status.AppliedRevision = min(status.AppliedRevision, out.applied.Revision())
		}
	}
	var texts []string
	for _, err := range append(failures, feed.Err) {
		if err != nil {
			texts = append(texts, err.Error())
		}
	}
	status.Error = strings.Join(texts, "; ")
	outcome.Applied, outcome.Err = status.AppliedRevision, errors.Join(failures...)
	return status, outcome
}

// keepStatus logs when the mirror turns stale or fresh, and keeps the status file and the reports.
func (s *sidecar) keepStatus(ctx context.Context) error {
	logger := s.Mirror.Logger
	file := File{Path: s.StatusFile, Logger: logger}
	var wasStale, wasFailing bool
	for first := true; ; first = false {
		status, outcome := s.status()
		s.mirror.Report(outcome)
		switch {
		case status.Stale && !wasStale:
			logger.Warn("the mirror is stale", "revision", status.Revision, "as_of", status.AsOf)
		case wasStale && !status.Stale:
			logger.Info("the mirror is fresh again", "revision", status.Revision)
		}
		var err error
		if file.Path != "" {
			err = replaceJSON(&file, status)
		}
		switch {
		case err != nil && first:
			return err
		case err != nil && !wasFailing:
			logger.Error("the status file is falling behind", "err", err)
		}
		wasStale, wasFailing = status.Stale, err != nil
		select {
		case <-s.statusChanged:
		case <-time.After(tick):
		case <-ctx.Done():
			return nil
		}
	}
}
