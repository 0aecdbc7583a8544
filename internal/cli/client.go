package cli

import (
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/cli/ops"
	"github.com/klamm-io/klamm/internal/config"
)

const (
	bootstrapFlag  = "bootstrap-server"
	zooKeeperFlag  = "zookeeper"
	clientFileFlag = "command-config"
	partitionFlag  = "partition"
	offsetFlag     = "offset"
)

const localBroker = "127.0.0.1:9092"

// withBootstrap gives cmd and the commands under it the flags of a connection.
func withBootstrap(cmd *cobra.Command) *cobra.Command {
	cmd.PersistentFlags().String(bootstrapFlag, localBroker, "the `HOST:PORT` of a broker, or several with commas")
	cmd.PersistentFlags().String(zooKeeperFlag, "", "ask the Klamm controller at `HOST:PORT` for the brokers instead")
	cmd.PersistentFlags().String(clientFileFlag, "", "a Kafka client's property `FILE`")
	return cmd
}

// chosenTarget reads the flags of withBootstrap, and the client's file with keys.
func chosenTarget(cmd *cobra.Command, keys config.Vocabulary) (ops.Target, error) {
	target := ops.Target{Fallback: localBroker}
	switch name, err := exclusive(cmd, bootstrapFlag, zooKeeperFlag); {
	case err != nil:
		return target, err
	case name == "":
	case strings.TrimSpace(cmd.Flag(name).Value.String()) == "":
		// An unset shell variable must not lead to the local broker.
		return target, ops.ErrNoAddress
	case name == bootstrapFlag:
		target.Bootstrap = cmd.Flag(name).Value.String()
	default:
		target.ZooKeeper = cmd.Flag(name).Value.String()
	}
	client, warnings, err := keys.Read(config.PropertySource{File: cmd.Flag(clientFileFlag).Value.String()})
	for _, warning := range warnings {
		notef(cmd, "warning: %s", warning)
	}
	target.Client = client
	return target, err
}

// connected runs do on a connection to the command's cluster.
func connected(cmd *cobra.Command, do func(*ops.Cluster) error) error {
	return connectedWith(cmd, config.Vocabulary{}, func(c *ops.Cluster, _ *config.Properties) error { return do(c) })
}

// connectedWith is connected for a command that acts on more of a client's keys.
func connectedWith(cmd *cobra.Command, keys config.Vocabulary, do func(*ops.Cluster, *config.Properties) error) error {
	target, err := chosenTarget(cmd, config.ClientKeys().With(keys))
	if err != nil {
		return err
	}
	cluster, err := target.Connect(cmd.Context())
	if err != nil {
		return err
	}
	defer cluster.Close()
	return do(cluster, target.Client)
}

// forEach goes on after a name that fails, so that one slip does not hide the rest.
func forEach(cmd *cobra.Command, names []string, do func(name string) error) error {
	var failures []error
	for _, name := range names {
		if err := cmd.Context().Err(); err != nil {
			return err
		}
		failures = append(failures, do(name))
	}
	return errors.Join(failures...)
}

// chosenPartition returns the value of --partition, or ops.AnyPartition.
func chosenPartition(cmd *cobra.Command) (int32, error) {
	flag := cmd.Flag(partitionFlag)
	if !flag.Changed {
		return ops.AnyPartition, nil
	}
	n, err := strconv.ParseUint(flag.Value.String(), 10, 31)
	if err != nil {
		return 0, usagef("--%s: %q is not a partition's number", partitionFlag, flag.Value)
	}
	return int32(n), nil
}

// chosenOffset reads an offset, earliest or latest from the named flag.
func chosenOffset(cmd *cobra.Command, name string) (int64, error) {
	switch text := cmd.Flag(name).Value.String(); text {
	case "earliest", "-2":
		return ops.Earliest, nil
	case "latest", "-1":
		return ops.Latest, nil
	default:
		n, err := strconv.ParseUint(text, 10, 63)
		if err != nil {
			return 0, usagef("--%s: %q is not an offset, earliest or latest", name, text)
		}
		return int64(n), nil
	}
}

// decimal is a flag's whole number. The flag package would read 010 as eight.
type decimal[T int16 | int32 | int64] struct {
	value  *T
	lowest T
}

func (d decimal[T]) Type() string { return "N" }

// String is empty so that help shows no default for a number that is not given.
func (d decimal[T]) String() string { return "" }

func (d decimal[T]) Set(text string) error {
	n, err := strconv.ParseInt(text, 10, 64)
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		return errors.New("it is not a whole number")
	case err != nil || int64(T(n)) != n:
		return errors.New("it is out of range")
	case T(n) < d.lowest:
		return errors.New("it must be at least " + strconv.FormatInt(int64(d.lowest), 10))
	}
	*d.value = T(n)
	return nil
}
