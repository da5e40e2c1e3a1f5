package mirror

import (
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/kafka"
)

// source is a topic that a mirror reads.
type source struct {
	topic              string
	compact, ownership bool
}

// replay folds the records of one partition into a draft, up to a checkpoint.
type replay struct {
	source
	draft  *draft
	keys   selection
	to     *api.Checkpoint
	cursor *kafka.Cursor
	end    int64

	// doubt says why the partition's share of the draft cannot be trusted. A whole resync clears it.
	doubt    string
	resynced bool
	strays   int
}

const doubtUnfinished = "ends within a resync"

// fromScratch prepares to read the partition from its start, trusting nothing that the view had from it.
func (r *replay) fromScratch() {
	r.forget()
	if r.cursor.Offset() > 0 {
		r.doubt = "has lost its first records"
	}
}

func (r *replay) apply(record kafka.Record) {
	if record.Value == nil {
		return // A tombstone only repeats the DELETE before it.
	}
	// Most records of a shared topic are for other prefixes. They are not worth decoding.
	key := string(record.Key)
	wanted := r.wants(key)
	if !wanted && strings.HasPrefix(key, "/") {
		return
	}
	var event api.Event
	if err := event.UnmarshalJSON(record.Value); err != nil || event.Type == "" {
		r.strays++
		return
	}
	r.resynced = r.resynced || event.Resync
	switch {
	case event.Revision > r.to.Revision:
		r.doubt = "holds a revision past the checkpoint's"
	case event.Type == api.EventResyncBegin:
		r.forget()
		r.doubt = doubtUnfinished
	case event.Type == api.EventResyncEnd:
		// Compaction or retention can leave an END without its BEGIN, which proves nothing.
		if r.doubt == doubtUnfinished {
			r.doubt = ""
		}
	case wanted && event.RecordKey() == key && r.ownership == (event.Key == ""):
		if !r.ownership {
			event.Key = r.keys.shown(key)
		}
		r.draft.apply(event)
	}
}

// forget drops the partition's share of the draft.
func (r *replay) forget() {
	if r.ownership {
		r.draft.dropOwners(r.wants)
	} else {
		r.draft.dropKeys(func(key string) bool { return r.wants(r.keys.stored(key)) })
	}
}

// wants reports whether this is the one partition from which the mirror takes
// the key. Any other holds only its past, from before a change of route or of
// the number of partitions.
func (r *replay) wants(key string) bool {
	if !r.ownership && (!r.keys.has(key) || r.to.Routes.Match(key).Topic != r.topic) {
		return false
	}
	return kafka.PartitionOf(key, len(r.to.Offsets[r.topic])) == r.cursor.Index
}
