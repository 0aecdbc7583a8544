package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/klamm-io/klamm/internal/config"
)

// usageError is a fault in the command line, found before anything is done.
type usageError string

func (e usageError) Error() string { return string(e) }

func usagef(format string, args ...any) error { return usageError(fmt.Sprintf(format, args...)) }

// parent makes a command that only holds others.
func parent(name, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:   name,
		Short: short,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			if nearest := config.Nearest(args[0], childNames(cmd)); nearest != "" {
				return usagef("unknown command %q (the nearest is %s)", args[0], nearest)
			}
			return usagef("unknown command %q", args[0])
		},
		RunE:                  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
		DisableFlagsInUseLine: true,
	}
	cmd.AddCommand(children...)
	return cmd
}

func childNames(cmd *cobra.Command) []string {
	var names []string
	for _, child := range cmd.Commands() {
		names = append(names, child.Name())
	}
	return names
}

// exactlyOne demands one argument, which is called what.
func exactlyOne(what string) cobra.PositionalArgs {
	return cobra.MatchAll(atLeastOne(what), atMost(1))
}

func atLeastOne(what string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		// An empty name, as from an unset shell variable, means "all" to some requests.
		if len(args) == 0 || slices.Contains(args, "") {
			return usagef("name a %s", what)
		}
		return nil
	}
}

func atMost(n int) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) > n {
			return usagef("unexpected argument %q", args[n])
		}
		return nil
	}
}

// exclusive refuses more than one of the named flags, and returns the one given.
func exclusive(cmd *cobra.Command, names ...string) (string, error) {
	given := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		flag := cmd.Flag(name)
		return !flag.Changed || flag.Value.Type() == "bool" && flag.Value.String() == "false"
	})
	switch len(given) {
	case 0:
		return "", nil
	case 1:
		return given[0], nil
	}
	return "", usagef("--%s and --%s do not go together", given[0], given[1])
}

func explainFlagError(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	name := unknown.GetSpecifiedName()
	if group := unknown.GetSpecifiedShortnames(); group != "" {
		name, _, _ = strings.Cut(group, "=")
	}
	if slices.Contains(childNames(cmd), name) {
		return usagef("unknown flag --%s (write %s %s)", name, cmd.CommandPath(), name)
	}
	if name != "" && strings.Contains(cmd.Use, strings.ToUpper(name)) {
		return usagef("unknown flag --%s (the %s is an argument: %s)", name, name, cmd.UseLine())
	}
	var known []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			known = append(known, flag.Name)
		}
	})
	nearest := config.Nearest(name, known)
	if i := slices.IndexFunc(known, func(k string) bool { return strings.HasPrefix(k, name) }); i >= 0 {
		nearest = known[i]
	}
	if nearest != "" {
		return usagef("unknown flag --%s (the nearest is --%s)", name, nearest)
	}
	return usagef("unknown flag --%s", name)
}

func flagAliases(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	if name == "broker-list" {
		return bootstrapFlag
	}
	return pflag.NormalizedName(name)
}

// withTwoDashes lets a long flag start with one dash, as Kafka's tools do.
func withTwoDashes(root *cobra.Command, args []string) []string {
	// Cobra reads the process's own arguments in place of a nil list.
	fixed := append([]string{}, args...)
	cmd := root
	for i := 0; i < len(fixed) && fixed[i] != "--"; i++ {
		arg := fixed[i]
		if !strings.HasPrefix(arg, "-") {
			if at := slices.Index(childNames(cmd), arg); at >= 0 {
				cmd = cmd.Commands()[at]
			}
			continue
		}
		name, _, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if len(name) > 1 && arg[1] != '-' {
			fixed[i] = "-" + arg
		}
		if flag := cmd.Flag(name); flag != nil && flag.NoOptDefVal == "" && !hasValue {
			i++
		}
	}
	return fixed
}

// keyValues reads the values of a flag that takes key=value.
func keyValues(flag string, pairs []string) (map[string]string, error) {
	values := map[string]string{}
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		if key = strings.TrimSpace(key); !ok || key == "" {
			return nil, usagef("--%s: %q is not key=value", flag, pair)
		}
		if earlier, ok := values[key]; ok && earlier != value {
			return nil, usagef("--%s: %q is given two values", flag, key)
		}
		values[key] = value
	}
	return values, nil
}
