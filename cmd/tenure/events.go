package main

import (
	"fmt"
	"strings"

	"github.com/tenure/tenure/api"
)

const timeLayout = "2006-01-02T15:04:05.000Z07:00"

// event prints an event on one line.
func (p *printer) event(e api.Event) error {
	if p.json {
		return printJSON(p, e)
	}
	return p.linef("%s", strings.TrimSpace(fmt.Sprintf("%d %s %s", e.Revision, escapeLine(string(e.Type)), describeEvent(e))))
}

// describeEvent says what an event is about, beyond its type and revision.
func describeEvent(e api.Event) string {
	words := []string{e.RecordKey()}
	switch e.Type {
	case api.EventPut:
		words = append(words, "=", showValue(e.Value))
	case api.EventOwnerChanged:
		words = append(words, orDash(e.PreviousOwner), "->", orDash(e.Owner))
	case api.EventOwnerReleasing:
		words = append(words, e.Owner)
		if e.Candidate != "" {
			words = append(words, "for", e.Candidate)
		}
	case api.EventCandidateAdded, api.EventCandidateRemoved, api.EventPoolLeft:
		words = append(words, e.Candidate)
	case api.EventPoolJoined:
		words = append(words, e.Candidate, fmt.Sprintf("weight=%d", e.Weight))
		if e.Capacity != 0 {
			words = append(words, fmt.Sprintf("capacity=%d", e.Capacity))
		}
	case api.EventMemberChanged:
		words = append(words, string(e.Status), fmt.Sprintf("voter=%t", e.Voter))
	case api.EventWorkerChanged:
		words = append(words, string(e.Status))
	}
	if e.FencingToken != 0 {
		words = append(words, fmt.Sprintf("token=%d", e.FencingToken))
	}
	if e.Reason != "" {
		words = append(words, "reason="+string(e.Reason))
	}
	if e.MovedTo != "" {
		words = append(words, "moved_to="+e.MovedTo)
	}
	return escapeLine(strings.Join(words, " "))
}

func orDash(s string) string {
	if s == "" {
		return "-"
	}
	return s
}
