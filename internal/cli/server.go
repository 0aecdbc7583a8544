package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime/pprof"
	"sync"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/node"
)

func newServer() *cobra.Command {
	return runsNode(config.Load, &cobra.Command{
		Use:   "server [FILE]",
		Short: "Run a node",
		Long: "Run a node until SIGINT or SIGTERM. FILE is a Kafka server.properties. Without one, the\n" +
			"node listens on 127.0.0.1:9092 and keeps its data in ./klamm-data. It runs alone unless\n" +
			"controller.quorum.voters or zookeeper.connect names the controllers of a cluster.\n" +
			"The environment variable ADV_HOST sets the host that clients are told to use.",
		Example: examples(
			"klamm server",
			"klamm server server.properties",
			"klamm server --override listeners=PLAINTEXT://:9092 --override log.dirs=/var/lib/klamm"),
		Args: atMost(1),
	})
}

func newController() *cobra.Command {
	return runsNode(config.LoadController, &cobra.Command{
		Use:   "controller FILE",
		Short: "Run a node that is only a controller",
		Long: "Run a controller until SIGINT or SIGTERM. FILE is a zookeeper.properties, whose brokers name\n" +
			"it in zookeeper.connect, or the file of a KRaft controller.",
		Example: examples("klamm controller zookeeper.properties"),
		Args:    exactlyOne("file"),
	})
}

// runsNode makes cmd run the node that load reads from its argument.
func runsNode(load func(config.Source) (*config.Node, []string, error), cmd *cobra.Command) *cobra.Command {
	var (
		source  config.Source
		profile string
	)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 1 {
			// An unset shell variable must not start a node on the defaults.
			if source.File = args[0]; source.File == "" {
				return usagef("the file's name is empty")
			}
		}
		source.AdvertisedHost = os.Getenv("ADV_HOST")
		cfg, warnings, err := load(source)
		if err != nil {
			return err
		}
		return profiled(profile, func() error { return serve(cmd.Context(), cfg, newLogger(cmd.ErrOrStderr(), warnings)) })
	}
	cmd.Flags().StringArrayVar(&source.Overrides, "override", nil, "set a key, as `KEY=VALUE`, whatever the file says; may be repeated")
	cmd.Flags().StringVar(&profile, "cpu-profile", "", "write a CPU profile to `FILE`")
	cmd.Flag("cpu-profile").Hidden = true
	return cmd
}

func serve(ctx context.Context, cfg *config.Node, logger *slog.Logger) error {
	n, err := node.Start(ctx, node.Options{Config: cfg, Logger: logger})
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		logger.Info("stopping")
	case <-n.Failed():
	}
	// After a failure, Close returns its cause.
	if err := n.Close(); err != nil {
		return err
	}
	logger.Info("stopped")
	return nil
}

// newLogger holds the warnings back until the node first logs, so that a start
// that fails prints only its cause.
func newLogger(w io.Writer, warnings []string) *slog.Logger {
	warn := sync.OnceFunc(func() {
		logger := slog.New(slog.NewTextHandler(w, nil))
		for _, warning := range warnings {
			logger.Warn(warning)
		}
	})
	return slog.New(slog.NewTextHandler(prefaced{w, warn}, nil))
}

// prefaced calls preface before each write.
type prefaced struct {
	w       io.Writer
	preface func()
}

func (p prefaced) Write(line []byte) (int, error) {
	p.preface()
	return p.w.Write(line)
}

// profiled runs do, under the CPU profiler if path is not empty.
func profiled(path string, do func() error) error {
	if path == "" {
		return do()
	}
	file, err := os.Create(path)
	if err != nil {
		return fmt.Errorf("--cpu-profile: %w", err)
	}
	if err = pprof.StartCPUProfile(file); err == nil {
		err = do()
		pprof.StopCPUProfile()
	}
	return errors.Join(err, file.Close())
}
