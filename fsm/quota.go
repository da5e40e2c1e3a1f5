package fsm

import (
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// size is what a version counts for. An absent one counts for nothing.
func (v *version) size() int64 {
	if v == nil {
		return 0
	}
	return int64(versionOverhead + len(v.key) + len(v.value))
}

func (c *contents) storeBytes() int64 { return c.keyBytes + c.keyLeases.bytes() + c.table.Bytes() }

// checkQuota refuses growth that would take the store past its quota. Nothing records
// that the store is full, so there is no alarm to clear once it has room again.
func (c *contents) checkQuota(growth int64) error {
	if used := c.storeBytes(); growth > 0 && used+growth > c.settings.QuotaBytes {
		return api.ErrQuotaExceeded.Errorf(
			"the store holds %d bytes, and %d more would pass its quota of %d; delete something, or raise it with tenure settings --quota-bytes",
			used, growth, c.settings.QuotaBytes)
	}
	return nil
}

// checkChanges judges changes by their sum, so a transaction can delete to make room for what it puts.
func (c *contents) checkChanges(changes []change) error {
	var growth int64
	for _, step := range changes {
		growth += step.after.size() - step.before.size()
	}
	return c.checkQuota(growth)
}

// checkOwnership holds an ownership command to the settings.
func (c *contents) checkOwnership(cmd *pb.OwnershipCommand) error {
	if open := cmd.GetOpenWorker(); open != nil {
		if ttl, most := time.Duration(open.Ttl), time.Duration(c.settings.MaxWorkerTtl); ttl < time.Second || ttl > most {
			return api.ErrInvalid.Errorf("the TTL %v is out of range; choose one from 1s to %gs, the setting max_worker_ttl", ttl, most.Seconds())
		}
	}
	return c.checkQuota(c.table.Growth(cmd))
}

// Usage returns how much the store, the change log and the history hold, and may.
func (v *View) Usage() api.Usage {
	return api.Usage{
		StoreBytes: v.storeBytes(), QuotaBytes: v.settings.QuotaBytes,
		ChangeLogBytes: v.log.bytes, ChangeLogMaxBytes: v.settings.ChangeLogMaxBytes,
		HistoryBytes: v.historyBytes, HistoryMaxBytes: v.settings.HistoryBytes, HistoryHeldBytes: v.heldBytes,
	}
}
