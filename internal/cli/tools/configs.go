package tools

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/cli/ops"
	"github.com/klamm-io/klamm/internal/config"
)

func configs() Tool {
	return Tool{
		Name:    "kafka-configs",
		Summary: "Describe and change the configs of topics, brokers and groups",
		Examples: []string{
			"kafka-configs --bootstrap-server localhost:9092 --describe --topic orders --all",
			"kafka-configs --bootstrap-server localhost:9092 --alter --topic orders --add-config 'retention.ms=60000,cleanup.policy=[compact,delete]'",
			"kafka-configs --bootstrap-server localhost:9092 --alter --entity-type brokers --entity-default --delete-config log.retention.ms",
		},
		define: func(f *flags) action { return newConfigsFlags(f).run },
	}
}

type configsFlags struct {
	conn                 *connection
	entities             *entityFlags
	describe, alter, all *flag
	set, file, unset     *flag
}

func newConfigsFlags(f *flags) *configsFlags {
	f.toggle("force", "ask no questions, as is always the case")
	return &configsFlags{
		conn:     f.connection().withControllers(f),
		describe: f.toggle("describe", "print the configs that were set"),
		alter:    f.toggle("alter", "set and delete configs"),
		all:      f.toggle("all", "describe every config, wherever its value comes from"),
		set:      f.text("add-config", "K=V,K=[V,V]", "set these; brackets hold a value that has commas").repeats(),
		file:     f.text("add-config-file", "FILE", "set those of a property file"),
		unset:    f.text("delete-config", "K,K", "return these to their defaults").repeats(),
		entities: newEntityFlags(f),
	}
}

func (o *configsFlags) run(ctx context.Context, t *terminal) error {
	_, err := exactlyOne(o.describe, o.alter)
	if err := cmp.Or(err, o.alter.needs(o.set, o.file, o.unset), o.set.excludes(o.file),
		o.set.needs(o.alter), o.file.needs(o.alter), o.unset.needs(o.alter), o.all.needs(o.describe)); err != nil {
		return err
	}
	entities, err := o.entities.chosen(o.alter.given())
	if err != nil {
		return err
	}
	change, err := o.change()
	if err != nil {
		return err
	}
	first := entities[0]
	kind, hasConfigs := ops.ConfigKinds()[first.kind]
	if !hasConfigs && o.conn.controllers.given() {
		return usagef("%s need %v, and not %v", first.kind, o.conn.bootstrap, o.conn.controllers)
	}
	return o.conn.run(ctx, t, func(c *ops.Cluster) error {
		switch {
		case o.describe.given() && hasConfigs:
			return o.describeConfigs(ctx, t, c, kind, first)
		case o.describe.given():
			return describeQuotas(ctx, t, c, entities)
		case o.file.given():
			var known, warnings []string
			if hasConfigs {
				known, _ = c.ConfigKeys(ctx, kind, first.name) // without them no spelling is mended
			}
			if change.set, warnings, err = config.ReadPairs(o.file.value(), known); err != nil {
				return err
			}
			t.warnAll(warnings)
		}
		if err = change.check(); err == nil && hasConfigs {
			err = c.AlterConfigs(ctx, kind, first.name, change.set, change.unset)
		} else if err == nil {
			err = alterQuotas(ctx, c, entities, change)
		}
		if err == nil && first.name == "" {
			t.printf("Completed updating default config for %s in the cluster.\n", first.kind)
		} else if err == nil {
			t.printf("Completed updating config for %s %s.\n", strings.TrimSuffix(first.kind, "s"), first.name)
		}
		return err
	})
}

type configChange struct {
	set   map[string]string
	unset []string
}

func (c configChange) check() error {
	if len(c.set)+len(c.unset) == 0 {
		return usagef("no config is named")
	}
	for _, key := range c.unset {
		if _, both := c.set[key]; both {
			return usagef("%q is both added and deleted", key)
		}
	}
	return nil
}

func (o *configsFlags) change() (c configChange, err error) {
	c.unset = strings.FieldsFunc(strings.Join(o.unset.values, ","), func(r rune) bool { return r == ',' || r == ' ' })
	slices.Sort(c.unset)
	c.unset = slices.Compact(c.unset)
	if c.set, err = parseConfigList(strings.Join(o.set.values, ",")); err != nil {
		return c, usagef("%v: %v", o.set, err)
	}
	return c, nil
}

// parseConfigList reads k=v,k=[v,v]. Its errors repeat no value, which may be a password.
func parseConfigList(list string) (map[string]string, error) {
	pairs, previous := map[string]string{}, ""
	for rest := strings.Trim(list, ", "); rest != ""; rest = strings.TrimLeft(rest, ", ") {
		key, value, ok := strings.Cut(rest, "=")
		if key = strings.TrimSpace(key); !ok || key == "" || strings.ContainsAny(key, ",[] ") {
			if previous == "" {
				return nil, usagef("it does not start with KEY=VALUE")
			}
			return nil, fmt.Errorf("what follows %s is not KEY=VALUE (for a list write %[1]s=[a,b])", previous)
		}
		if inner, bracketed := strings.CutPrefix(strings.TrimSpace(value), "["); !bracketed {
			value, rest, _ = strings.Cut(value, ",")
		} else if value, rest, ok = cutAtClosingBracket(inner); !ok {
			return nil, fmt.Errorf("the value of %s starts with [ and does not end with ]", key)
		}
		value = strings.TrimSpace(value)
		if earlier, ok := pairs[key]; ok && earlier != value {
			return nil, fmt.Errorf("%s is given two values", key)
		}
		pairs[key], previous = value, key
	}
	return pairs, nil
}

// cutAtClosingBracket cuts at the first ] that only a comma or the end follows.
func cutAtClosingBracket(s string) (before, after string, found bool) {
	for i, r := range s {
		if r != ']' {
			continue
		}
		if after = strings.TrimSpace(s[i+1:]); after == "" || after[0] == ',' {
			return s[:i], after, true
		}
	}
	return "", "", false
}

func (o *configsFlags) describeConfigs(ctx context.Context, t *terminal, c *ops.Cluster, kind ops.ConfigKind, e entity) error {
	names := []string{e.name}
	// A controller has no list of the things that exist.
	if !e.named || e.name != "" && !o.all.given() && !o.conn.controllers.given() {
		existing, err := c.ConfigOwners(ctx, kind)
		switch {
		case err != nil:
			return err
		case !e.named && kind.OfNode():
			names = slices.Concat(existing, []string{""})
		case !e.named:
			names = javaHashOrder(existing, defaultHashCapacity, javaHash)
		case !slices.Contains(existing, e.name):
			t.printf("The %s '%s' doesn't exist and doesn't have dynamic config.\n", kind.Noun, e.name)
			if nearest := config.Nearest(e.name, existing); nearest != "" && !kind.OfNode() {
				t.notef("the nearest is %q", nearest)
			}
			return nil
		}
	}
	all, err := c.Configs(ctx, kind, names, o.all.given())
	if err != nil {
		return err
	}
	for _, name := range names {
		switch {
		case name == "":
			t.printf("Default configs for %s in the cluster are:\n", e.kind)
		case o.all.given():
			t.printf("All configs for %s %s are:\n", kind.Noun, name)
		default:
			t.printf("Dynamic configs for %s %s are:\n", kind.Noun, name)
		}
		for _, entry := range all[name] {
			t.println(configLine(entry))
		}
	}
	return nil
}

func configLine(entry ops.ConfigEntry) string {
	value := func(s *string) string { return *cmp.Or(s, new("null")) }
	var synonyms []string
	for _, s := range entry.ConfigSynonyms {
		source := s.Source.String()
		if s.Source == kmsg.ConfigSourceGroupConfig || s.Source == kmsg.ConfigSourceClientMetricsConfig {
			source = "DYNAMIC_" + source
		}
		synonyms = append(synonyms, source+":"+s.Name+"="+value(s.Value))
	}
	return fmt.Sprintf("  %s=%s sensitive=%t synonyms={%s}", entry.Name, value(entry.Value), entry.IsSensitive, strings.Join(synonyms, ", "))
}
