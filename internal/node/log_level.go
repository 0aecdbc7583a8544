package node

import (
	"context"
	"log/slog"
)

// leveled is a handler whose level can be changed, in either direction.
type leveled struct {
	slog.Handler
	level *slog.LevelVar
}

// withLevel returns a logger that logs what base does, until the level is set.
func withLevel(ctx context.Context, base *slog.Logger) (*slog.Logger, *slog.LevelVar) {
	least := slog.LevelDebug
	for least <= slog.LevelError && !base.Enabled(ctx, least) {
		least += slog.LevelInfo - slog.LevelDebug
	}
	level := new(slog.LevelVar)
	level.Set(least)
	return slog.New(leveled{base.Handler(), level}), level
}

func (h leveled) Enabled(_ context.Context, level slog.Level) bool { return level >= h.level.Level() }

func (h leveled) WithAttrs(attrs []slog.Attr) slog.Handler {
	return leveled{h.Handler.WithAttrs(attrs), h.level}
}

func (h leveled) WithGroup(name string) slog.Handler {
	return leveled{h.Handler.WithGroup(name), h.level}
}
