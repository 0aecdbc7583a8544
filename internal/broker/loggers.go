package broker

import (
	"cmp"
	"log/slog"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/kafka"
)

// rootLogger is the one logger that a node has.
const rootLogger = "root"

// logLevels are Log4j's names for slog's levels from traceLevel up.
var logLevels = []string{"TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL"}

const (
	levelStep  = slog.LevelInfo - slog.LevelDebug
	traceLevel = slog.LevelDebug - levelStep
)

func (b *Broker) checkLoggerResource(name string) error {
	if name != strconv.Itoa(int(b.cfg.NodeID)) {
		return kafka.Errorf(kerr.InvalidRequest, "this is node %d, and the loggers of node %.64q are that node's own: ask it", b.cfg.NodeID, name)
	}
	return nil
}

func (b *Broker) describeLoggers(name string) ([]config.Entry, error) {
	if err := b.checkLoggerResource(name); err != nil {
		return nil, err
	}
	i := min(max(0, int((b.logLevel.Level()-traceLevel)/levelStep)), len(logLevels)-1)
	return []config.Entry{{
		Name: rootLogger, Value: new(logLevels[i]), Source: kmsg.ConfigSourceDynamicBrokerLoggerConfig,
		Help: "The least level that the node logs, until it stops.",
	}}, nil
}

func (b *Broker) alterLoggers(c controller.ConfigChange, validateOnly bool) error {
	if c.Replace {
		return kafka.Errorf(kerr.InvalidRequest, "only IncrementalAlterConfigs changes loggers")
	}
	if err := cmp.Or(c.CheckEdits(), b.checkLoggerResource(c.Name)); err != nil || len(c.Edits) == 0 {
		return err
	}
	var level slog.Level
	for _, e := range c.Edits {
		switch {
		case e.Op != kmsg.IncrementalAlterConfigOpSet && e.Op != kmsg.IncrementalAlterConfigOpDelete:
			return kafka.Errorf(kerr.InvalidRequest, "a logger's level is no list: set it")
		case e.Key != rootLogger:
			return kafka.Errorf(kerr.InvalidConfig, "there is no logger %.100q: Klamm has only %s", e.Key, rootLogger)
		case e.Op == kmsg.IncrementalAlterConfigOpDelete:
			return kafka.Errorf(kerr.InvalidRequest, "logger %s must have a level: set it to INFO", rootLogger)
		case !slices.Contains(logLevels, *e.Value):
			return kafka.Errorf(kerr.InvalidConfig, "%.100q is not one of the levels %v", *e.Value, logLevels)
		}
		level = traceLevel + levelStep*slog.Level(slices.Index(logLevels, *e.Value))
	}
	if !validateOnly {
		b.logger.Info("changing the log level", "to", *c.Edits[0].Value)
		b.logLevel.Set(level)
	}
	return nil
}
