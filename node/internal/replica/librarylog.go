package replica

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/hashicorp/go-hclog"
)

// libraryLog passes raft's lines to slog, nearly all at the debug level. Raft
// warns of every ordinary election, and logs an error for each call to a peer
// that is down. What matters is reported once, by the code that acts on it.
type libraryLog struct {
	ctx context.Context // the replica's; shutting down makes all calls fail
	log *slog.Logger
}

func newLibraryLog(ctx context.Context, to *slog.Logger) hclog.Logger {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Level: hclog.Off, Output: io.Discard})
	logger.RegisterSink(libraryLog{ctx, to})
	return logger
}

// noteworthy picks out raft's lines that nothing else reports.
func noteworthy(msg string) slog.Level {
	for _, start := range []string{"failed to take snapshot", "failed to install snapshot", "failed to append to logs", "failed to contact quorum"} {
		if strings.HasPrefix(msg, start) {
			return slog.LevelWarn
		}
	}
	if msg == "Installed remote snapshot" {
		return slog.LevelInfo
	}
	return slog.LevelDebug
}

func (l libraryLog) Accept(_ string, _ hclog.Level, msg string, args ...any) {
	level := noteworthy(msg)
	if l.ctx.Err() != nil {
		level = slog.LevelDebug
	}
	if !l.log.Enabled(l.ctx, level) {
		return
	}
	attrs := []slog.Attr{slog.String("library", "raft")}
	for ; len(args) >= 2; args = args[2:] {
		value := args[1]
		if format, ok := value.(hclog.Format); ok && len(format) > 0 {
			value = fmt.Sprintf(fmt.Sprint(format[0]), format[1:]...)
		}
		attrs = append(attrs, slog.String(fmt.Sprint(args[0]), fmt.Sprint(value)))
	}
	l.log.LogAttrs(l.ctx, level, msg, attrs...)
}
