package node

import (
	"log/slog"
	"strings"
	"testing"
)

func TestTheLogLevelMovesBothWaysFromTheHandlersOwn(t *testing.T) {
	var out strings.Builder
	logger, level := withLevel(t.Context(), slog.New(slog.NewTextHandler(&out, nil)))
	logger = logger.With("part", "a")
	logger.Debug("unseen")
	logger.Info("first")
	level.Set(slog.LevelDebug)
	logger.Debug("second")
	level.Set(slog.LevelError)
	logger.Warn("unseen")
	if got := out.String(); strings.Contains(got, "unseen") || !strings.Contains(got, "first") || !strings.Contains(got, "second") {
		t.Errorf("logged:\n%s", got)
	}
}
