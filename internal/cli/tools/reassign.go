package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/cli/ops"
	"github.com/klamm-io/klamm/internal/kafka"
)

// reassignDirPatience is how long a broker has to learn of a new replica, unless --timeout says.
const reassignDirPatience = 10 * time.Second

type reassignTool struct {
	conn                                    *connection
	generate, execute, verify, cancel, list *flag
	planFile, topicsFile, brokers, noRacks  *flag
	throttle, dirThrottle, timeout          *flag
	additional, sameCount, keepThrottles    *flag
}

func reassignPartitions() Tool {
	return Tool{
		Name: "kafka-reassign-partitions", Summary: "Move replicas between brokers and between data directories",
		Examples: []string{
			"kafka-reassign-partitions --bootstrap-server localhost:9092 --topics-to-move-json-file topics.json --broker-list 4,5,6 --generate",
			"kafka-reassign-partitions --bootstrap-server localhost:9092 --reassignment-json-file plan.json --execute --throttle 50000000",
			"kafka-reassign-partitions --bootstrap-server localhost:9092 --reassignment-json-file plan.json --verify",
		},
		define: func(f *flags) action {
			r := &reassignTool{
				generate: f.toggle("generate", "print a plan that spreads topics over brokers"),
				execute:  f.toggle("execute", "start a plan, and print the one that undoes it"),
				verify:   f.toggle("verify", "say how far a plan has come, and remove the throttles once nothing moves"),
				cancel:   f.toggle("cancel", "take back those of a plan's moves that have not ended"),
				list:     f.toggle("list", "list the moves between brokers that are under way"),
				planFile: f.text("reassignment-json-file", "FILE",
					`the plan: {"partitions": [{"topic": "a", "partition": 0, "replicas": [1, 2], "log_dirs": ["any", "/disk2"]}]}, where log_dirs may be left out`).checkedBy(notBlank),
				topicsFile:    f.text("topics-to-move-json-file", "FILE", `the topics to plan for: {"topics": [{"topic": "a"}]}`).checkedBy(notBlank),
				brokers:       f.text("broker-list", "IDS", "the brokers to plan for, as in 4,5,6").checkedBy(notBlank),
				noRacks:       f.toggle("disable-rack-aware", "plan as if no broker had a rack"),
				throttle:      f.number("throttle", "BYTES", "limit the copying between brokers to so many bytes a second", -1, math.MaxInt64),
				dirThrottle:   f.number("replica-alter-log-dirs-throttle", "BYTES", "the same between a broker's directories", -1, math.MaxInt64),
				timeout:       f.number("timeout", "MS", "how long a move between directories may take to start (10000)", 0, math.MaxInt64),
				additional:    f.toggle("additional", "start although partitions are moving, or change their throttle"),
				sameCount:     f.toggle("disallow-replication-factor-change", "refuse a plan that changes a number of replicas"),
				keepThrottles: f.toggle("preserve-throttles", "do not remove the throttles"),
			}
			r.conn = f.connection().withControllers(f)
			return r.run
		},
	}
}

func (r *reassignTool) checkFlags() error {
	_, err := exactlyOne(r.generate, r.execute, r.verify, r.cancel, r.list)
	return cmp.Or(err,
		r.generate.needs(r.topicsFile), r.generate.needs(r.brokers),
		r.execute.needs(r.planFile), r.verify.needs(r.planFile), r.cancel.needs(r.planFile), r.planFile.needs(r.execute, r.verify, r.cancel),
		r.topicsFile.needs(r.generate), r.brokers.needs(r.generate), r.noRacks.needs(r.generate),
		r.throttle.needs(r.execute), r.dirThrottle.needs(r.execute), r.additional.needs(r.execute), r.sameCount.needs(r.execute),
		r.timeout.needs(r.execute, r.cancel), r.keepThrottles.needs(r.verify, r.cancel), r.conn.controllers.needs(r.list, r.cancel))
}

func (r *reassignTool) run(ctx context.Context, t *terminal) error {
	if err := r.checkFlags(); err != nil {
		return err
	}
	switch {
	case r.list.given():
		return r.conn.run(ctx, t, func(c *ops.Cluster) error { return reassignList(ctx, t, c) })
	case r.generate.given():
		return r.propose(ctx, t)
	}
	plan, err := reassignReadPlan(t, r.planFile.value())
	if err != nil {
		return err
	}
	return r.conn.run(ctx, t, func(c *ops.Cluster) error {
		switch {
		case r.execute.given():
			return r.start(ctx, t, c, plan)
		case r.verify.given():
			return r.report(ctx, t, c, plan)
		}
		return r.takeBack(ctx, t, c, plan)
	})
}

func reassignList(ctx context.Context, t *terminal, c *ops.Cluster) error {
	moving, err := c.MovesUnderWay(ctx)
	if err != nil {
		return err
	}
	if len(moving) == 0 {
		t.println("No partition reassignments found.")
		return nil
	}
	t.println("Current partition reassignments:")
	for _, p := range moving {
		t.printf("%s: replicas: %s.", p.Name, clusterJoin(p.Replicas, ","))
		if len(p.Adding) > 0 {
			t.printf(" adding: %s.", clusterJoin(p.Adding, ","))
		}
		if len(p.Removing) > 0 {
			t.printf(" removing: %s.", clusterJoin(p.Removing, ","))
		}
		t.println("")
	}
	return nil
}

func (r *reassignTool) propose(ctx context.Context, t *terminal) error {
	brokers, err := clusterBrokerIDs(r.brokers)
	if err != nil {
		return err
	}
	topics, err := reassignReadTopics(t, r.topicsFile.value())
	if err != nil {
		return err
	}
	return r.conn.run(ctx, t, func(c *ops.Cluster) error {
		current, proposed, err := c.Propose(ctx, topics, brokers, !r.noRacks.given())
		if errors.Is(err, ops.ErrMixedRacks) {
			return fmt.Errorf("%w (set broker.rack on all, or add %v)", err, r.noRacks)
		} else if err != nil {
			return err
		}
		t.println("Current partition replica assignment")
		reassignPrintPlan(t, current)
		t.println("\nProposed partition reassignment configuration")
		reassignPrintPlan(t, proposed)
		return nil
	})
}

func (r *reassignTool) start(ctx context.Context, t *terminal, c *ops.Cluster, plan []ops.Assignment) error {
	checked, err := c.CheckPlan(ctx, plan, ops.PlanRules{BesideOthers: r.additional.given(), KeepReplicaCount: r.sameCount.given()})
	if errors.Is(err, ops.ErrMovesUnderWay) {
		err = fmt.Errorf("%w (see them with %v, and add %v to start beside them or to change their throttle)", err, r.list, r.additional)
	}
	if err != nil {
		return fmt.Errorf("%s is refused, and nothing has moved: %w", r.planFile.value(), err)
	}
	t.println("Current partition replica assignment\n")
	reassignPrintPlan(t, checked.Undo)
	t.println("\nSave this to use as the --reassignment-json-file option during rollback")
	// Nothing moves unless the way back has been written.
	if err := t.flush(); err != nil && !isClosedPipe(err) {
		return fmt.Errorf("nothing has moved: cannot write the plan that undoes this one: %w", err)
	}
	if err := r.setThrottles(ctx, t, checked); err != nil {
		return err
	}
	if err := checked.Start(ctx); err != nil {
		return fmt.Errorf("%w\nthe plan's other partitions may be moving: see %v, which also removes the throttles", err, r.verify)
	}
	names := make([]kafka.TopicPartition, len(plan))
	for i, a := range plan {
		names[i] = a.Name
	}
	t.printf("Successfully started partition reassignment%s for %s\n", clusterPlural(len(names)), clusterJoin(names, ","))
	return r.moveDirs(ctx, t, c, checked.DirMoves)
}

func (r *reassignTool) setThrottles(ctx context.Context, t *terminal, checked *ops.Reassignment) error {
	rate, dirRate := r.throttle.intOr(-1), r.dirThrottle.intOr(-1)
	if rate >= 0 || dirRate >= 0 {
		t.println("Warning: You must run --verify periodically, until the reassignment completes, to ensure the throttle is removed.")
	}
	if rate >= 0 {
		if err := checked.Throttle(ctx, rate); err != nil {
			return err
		}
		t.printf("The inter-broker throttle limit was set to %d B/s\n", rate)
	}
	if dirRate >= 0 {
		if err := checked.ThrottleDirs(ctx, dirRate); err != nil {
			return err
		}
		t.printf("The replica-alter-dir throttle limit was set to %d B/s\n", dirRate)
	}
	return nil
}

func (r *reassignTool) moveDirs(ctx context.Context, t *terminal, c *ops.Cluster, moves []ops.DirMove) error {
	started, err := c.MoveDirs(ctx, moves, saturatedMillis(r.timeout.intOr(reassignDirPatience.Milliseconds())))
	for _, m := range started {
		t.printf("Successfully started moving log directory to %s for replica %s with broker %d \n", m.Target, m.Name, m.Broker)
	}
	return err
}

func (r *reassignTool) report(ctx context.Context, t *terminal, c *ops.Cluster, plan []ops.Assignment) error {
	state, err := c.PlanState(ctx, plan)
	if err != nil {
		return err
	}
	t.println("Status of partition reassignment:")
	for _, a := range plan {
		switch now := state.Replicas[a.Name]; {
		case state.Moving[a.Name]:
			t.printf("Reassignment of partition %s is still in progress.\n", a.Name)
		case slices.Equal(now, a.Replicas):
			t.printf("Reassignment of partition %s is completed.\n", a.Name)
		default:
			t.printf("There is no active reassignment of partition %s, but replica set is %s rather than %s.\n", a.Name, clusterJoin(now, ","), clusterJoin(a.Replicas, ","))
		}
	}
	var lines []string
	for _, m := range state.DirMoves {
		lines = append(lines, reassignDirStatus(m))
	}
	t.println(clusterJoin(lines, "\n"))
	if len(state.Moving) > 0 || slices.ContainsFunc(state.DirMoves, func(m ops.DirMove) bool { return m.Future != "" || m.Current == "" }) {
		return nil
	}
	return r.unthrottle(ctx, t, state)
}

func reassignDirStatus(m ops.DirMove) string {
	switch {
	case m.Current == "":
		return fmt.Sprintf("Partition %s is not found in any live log dir on broker %d. There is likely an offline log directory on the broker.", m.Name, m.Broker)
	case m.Future == m.Target:
		return fmt.Sprintf("Reassignment of replica %s-%d is still in progress.", m.Name, m.Broker)
	case m.Future != "":
		return fmt.Sprintf("Partition %s on broker %d is being moved to log dir %s instead of %s.", m.Name, m.Broker, m.Future, m.Target)
	case m.Current != m.Target:
		return fmt.Sprintf("Partition %s on broker %d is not being moved from log dir %s to %s.", m.Name, m.Broker, m.Current, m.Target)
	}
	return fmt.Sprintf("Reassignment of replica %s-%d completed successfully.", m.Name, m.Broker)
}

func (r *reassignTool) unthrottle(ctx context.Context, t *terminal, state *ops.PlanState) error {
	if r.keepThrottles.given() {
		return nil
	}
	brokers, topics := javaHashOrder(state.Brokers, defaultHashCapacity, clusterNodeHash), javaHashOrder(state.Topics, defaultHashCapacity, javaHash)
	t.printf("Clearing broker-level throttles on broker%s %s\n", clusterPlural(len(brokers)), clusterJoin(brokers, ","))
	t.printf("Clearing topic-level throttles on topic%s %s\n", clusterPlural(len(topics)), clusterJoin(topics, ","))
	return state.Unthrottle(ctx)
}

func (r *reassignTool) takeBack(ctx context.Context, t *terminal, c *ops.Cluster, plan []ops.Assignment) error {
	const noDirMoves = "None of the specified partition moves are active." // Kafka ends it with no newline
	if r.conn.controllers.given() && slices.ContainsFunc(plan, func(a ops.Assignment) bool { return len(a.Dirs) > 0 }) {
		return usagef("the plan has log_dirs, which only brokers know: write --bootstrap-server")
	}
	cancelled, err := c.CancelPlan(ctx, plan)
	switch {
	case err != nil:
		return err
	case len(cancelled) == 0:
		t.println("None of the specified partition reassignments are active.")
	default:
		t.printf("Successfully cancelled partition reassignment%s for: %s\n", clusterPlural(len(cancelled)), clusterJoin(cancelled, ","))
	}
	if r.conn.controllers.given() {
		t.printf(noDirMoves)
		if !r.keepThrottles.given() {
			t.warnf("any throttles stay: to remove them, run %v with --bootstrap-server", r.verify)
		}
		return nil
	}
	state, err := c.PlanState(ctx, plan)
	if err != nil {
		return err
	}
	var back []ops.DirMove
	for _, m := range state.DirMoves {
		if m.Current != "" && m.Future != "" {
			back = append(back, ops.DirMove{Replica: m.Replica, Target: m.Current})
		}
	}
	if len(back) == 0 {
		t.printf(noDirMoves)
	} else if err := r.moveDirs(ctx, t, c, back); err != nil {
		return err
	}
	for _, name := range cancelled {
		delete(state.Moving, name)
	}
	if len(state.Moving) > 0 && !r.keepThrottles.given() {
		t.warnf("the throttles stay, for %s of other plans: run %v once nothing moves", ops.Count(len(state.Moving), "move"), r.verify)
		return nil
	}
	return r.unthrottle(ctx, t, state)
}
