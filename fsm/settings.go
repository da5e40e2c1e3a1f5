package fsm

import (
	"cmp"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/ownership"
)

const (
	minChangeLogBytes = 1 << 10
	maxChangeLogBytes = 64 << 30
	minHistoryBytes   = 1 << 10
	minQuotaBytes     = 1 << 10
)

func defaultSettings() *pb.Settings {
	return &pb.Settings{ChangeLogBytes: 64 << 20, ChangeLogMaxBytes: 512 << 20, QuotaBytes: 2 << 30, MaxWorkerTtl: int64(time.Minute)}
}

func (s *state) changeSettings(change *pb.Settings) error {
	next := &pb.Settings{
		ChangeLogBytes:    cmp.Or(change.ChangeLogBytes, s.settings.ChangeLogBytes),
		ChangeLogMaxBytes: cmp.Or(change.ChangeLogMaxBytes, s.settings.ChangeLogMaxBytes),
		QuotaBytes:        cmp.Or(change.QuotaBytes, s.settings.QuotaBytes),
		MaxWorkerTtl:      cmp.Or(change.MaxWorkerTtl, s.settings.MaxWorkerTtl),
	}
	if s.format > 1 {
		next.HistoryBytes = cmp.Or(change.HistoryBytes, s.settings.HistoryBytes)
	}
	switch ttl := time.Duration(next.MaxWorkerTtl); {
	case next.QuotaBytes < minQuotaBytes:
		return api.ErrInvalid.Errorf("quota_bytes is %d; it must be at least %d", next.QuotaBytes, minQuotaBytes)
	case s.format > 1 && next.HistoryBytes < minHistoryBytes:
		return api.ErrInvalid.Errorf("history_bytes is %d; it must be at least %d", next.HistoryBytes, minHistoryBytes)
	case ttl < time.Second || ttl > ownership.MaxTTL:
		return api.ErrInvalid.Errorf("max_worker_ttl is %v; it must be from 1s to %.0fm", ttl, ownership.MaxTTL.Minutes())
	case next.ChangeLogBytes < minChangeLogBytes:
		return api.ErrInvalid.Errorf("change_log_bytes is %d; it must be at least %d", next.ChangeLogBytes, minChangeLogBytes)
	case next.ChangeLogMaxBytes > maxChangeLogBytes:
		return api.ErrInvalid.Errorf("change_log_max_bytes is %d; it must be at most %d", next.ChangeLogMaxBytes, int64(maxChangeLogBytes))
	case next.ChangeLogMaxBytes < next.ChangeLogBytes:
		return api.ErrInvalid.Errorf("change_log_max_bytes (%d) must be at least change_log_bytes (%d); change both", next.ChangeLogMaxBytes, next.ChangeLogBytes)
	}
	s.settings = next
	return nil
}
