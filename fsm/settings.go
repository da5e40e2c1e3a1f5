package fsm

import (
	"cmp"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

const (
	minChangeLogBytes = 1 << 10
	maxChangeLogBytes = 64 << 30
)

func defaultSettings() *pb.Settings {
	return &pb.Settings{ChangeLogBytes: 64 << 20, ChangeLogMaxBytes: 512 << 20}
}

func (s *state) changeSettings(change *pb.Settings) error {
	next := &pb.Settings{
		ChangeLogBytes:    cmp.Or(change.ChangeLogBytes, s.settings.ChangeLogBytes),
		ChangeLogMaxBytes: cmp.Or(change.ChangeLogMaxBytes, s.settings.ChangeLogMaxBytes),
	}
	switch {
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
