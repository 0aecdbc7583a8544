package cli

import (
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/cli/ops"
)

const (
	toEarliestFlag = "to-earliest"
	toLatestFlag   = "to-latest"
	toOffsetFlag   = "to-offset"
	toDatetimeFlag = "to-datetime"
	shiftByFlag    = "shift-by"
)

type resetFlags struct {
	topics          []string
	offset, shiftBy int64
	datetime        string
	execute         bool
}

func newGroupsReset() *cobra.Command {
	var f resetFlags
	cmd := &cobra.Command{
		Use:   "reset GROUP",
		Short: "Move the offsets of a group that has no members",
		Long:  "Move the offsets of a group that has no members. Without --execute it only shows the plan.",
		Example: examples(
			"klamm groups reset billing --to-earliest --execute",
			"klamm groups reset billing --topic orders:0,1 --shift-by -2 --execute",
			"klamm groups reset billing --to-datetime 2030-01-31T08:00:00Z"),
		Args: exactlyOne("group"),
		RunE: func(cmd *cobra.Command, args []string) error {
			reset, err := f.reset(cmd, args[0])
			if err != nil {
				return err
			}
			return connected(cmd, func(cluster *ops.Cluster) error {
				plan, err := cluster.PlanReset(cmd.Context(), reset)
				if err == nil && f.execute {
					err = cluster.ApplyReset(cmd.Context(), reset.Group, plan)
				}
				if err != nil {
					return err
				}
				printReset(cmd, plan, f.execute)
				if !f.execute {
					notef(cmd, "nothing has changed: add --execute to carry this out")
				}
				return nil
			})
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.topics, "topic", nil, "only this `TOPIC`, or TOPIC:0,1 for some partitions; may be repeated (default: all that the group has committed)")
	flags.Bool(toEarliestFlag, false, "move to the first record")
	flags.Bool(toLatestFlag, false, "move past the last record")
	flags.Var(decimal[int64]{&f.offset, 0}, toOffsetFlag, "move to this offset")
	flags.Var(decimal[int64]{&f.shiftBy, math.MinInt64}, shiftByFlag, "move by this many offsets, backwards if negative")
	flags.StringVar(&f.datetime, toDatetimeFlag, "", "move to the first record at or after this `TIME`, in UTC unless it has a zone")
	flags.BoolVar(&f.execute, "execute", false, "commit the new offsets")
	return cmd
}

func (f *resetFlags) reset(cmd *cobra.Command, group string) (ops.Reset, error) {
	reset := ops.Reset{Group: group}
	targets := []string{toEarliestFlag, toLatestFlag, toOffsetFlag, toDatetimeFlag, shiftByFlag}
	target, err := exclusive(cmd, targets...)
	if err != nil {
		return reset, err
	}
	switch target {
	case toEarliestFlag:
		reset.Offset = new(ops.Earliest)
	case toLatestFlag:
		reset.Offset = new(ops.Latest)
	case toOffsetFlag:
		reset.Offset = &f.offset
	case shiftByFlag:
		reset.ShiftBy = &f.shiftBy
	case toDatetimeFlag:
		if reset.Time, err = ops.ParseResetTime(f.datetime); err != nil {
			return reset, usagef("--%s: %v", toDatetimeFlag, err)
		}
	default:
		return reset, usagef("say where to move with one of --%s", strings.Join(targets, ", --"))
	}
	if reset.Topics, err = ops.ParseResetTopics(f.topics); err != nil {
		return reset, usagef("--topic: %v", err)
	}
	return reset, nil
}

func printReset(cmd *cobra.Command, plan []ops.Move, executed bool) {
	type moveJSON struct {
		Topic     string `json:"topic"`
		Partition int32  `json:"partition"`
		Old       int64  `json:"old_offset"`
		New       int64  `json:"new_offset"`
	}
	rows, moves := [][]string{{"TOPIC", "PARTITION", "OLD-OFFSET", "NEW-OFFSET"}}, []moveJSON{}
	for _, move := range plan {
		rows = append(rows, []string{move.Topic, number(move.Partition), number(move.From), number(move.Offset)})
		moves = append(moves, moveJSON{move.Topic, move.Partition, move.From, move.Offset})
	}
	if !wantsJSON(cmd) {
		printTable(cmd, rows)
		return
	}
	printJSON(cmd, struct {
		Executed   bool       `json:"executed"`
		Partitions []moveJSON `json:"partitions"`
	}{executed, moves})
}
