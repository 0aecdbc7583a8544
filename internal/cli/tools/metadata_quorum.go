package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/cli/ops"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafka"
)

type quorumMember = kmsg.DescribeQuorumResponseTopicPartitionReplicaState

func metadataQuorum() Tool {
	return Tool{
		Name: "kafka-metadata-quorum", Summary: "Describe the controllers' quorum, and add and remove its voters",
		Examples: []string{
			"kafka-metadata-quorum --bootstrap-server localhost:9092 describe --status",
			"kafka-metadata-quorum --bootstrap-server localhost:9092 --command-config controller.properties add-controller",
		},
		define: func(f *flags) action {
			conn := f.connection().withControllers(f)
			f.subcommand("describe", "Describe the quorum", func(f *flags) action { return quorumDescribe(f, conn) })
			f.subcommand("add-controller", "Give a vote to the running controller whose file --command-config names", func(f *flags) action { return quorumAdd(f, conn) })
			f.subcommand("remove-controller", "Take a controller's vote away", func(f *flags) action { return quorumRemove(f, conn) })
			return nil
		},
	}
}

func quorumDescribe(f *flags, conn *connection) action {
	status := f.toggle("status", "a summary")
	replication := f.toggle("replication", "how far each voter and observer has come")
	relative := f.toggle("human-readable", "with --replication, say how long ago instead of when")
	return func(ctx context.Context, t *terminal) error {
		_, err := exactlyOne(status, replication)
		if err := cmp.Or(err, relative.needs(replication)); err != nil {
			return err
		}
		return conn.run(ctx, t, func(c *ops.Cluster) error {
			log, err := c.MetadataLog(ctx)
			if err != nil {
				return fmt.Errorf("cannot describe the quorum: %w", err)
			}
			at := slices.IndexFunc(log.CurrentVoters, func(m quorumMember) bool { return m.ReplicaID == log.LeaderID })
			if at < 0 {
				return errors.New("the active controller is leaving the quorum (try again)")
			}
			if replication.given() {
				quorumPrintReplication(t, log, log.CurrentVoters[at], relative.given())
				return nil
			}
			id, _, err := c.Nodes(ctx, conn.controllers.given())
			if err == nil {
				quorumPrintStatus(t, id, log, log.CurrentVoters[at])
			}
			return err
		})
	}
}

func quorumPrintStatus(t *terminal, clusterID string, log *ops.MetadataLog, leader quorumMember) {
	last := slices.MinFunc(log.CurrentVoters, func(a, b quorumMember) int { return cmp.Compare(a.LogEndOffset, b.LogEndOffset) })
	lagMillis := leader.LastCaughtUpTimestamp - last.LastCaughtUpTimestamp
	if last.ReplicaID != leader.ReplicaID && min(leader.LastCaughtUpTimestamp, last.LastCaughtUpTimestamp) < 0 {
		lagMillis = -1
	}
	t.printf("ClusterId:              %s\n", clusterID)
	t.printf("LeaderId:               %d\n", log.LeaderID)
	t.printf("LeaderEpoch:            %d\n", log.LeaderEpoch)
	t.printf("HighWatermark:          %d\n", log.HighWatermark)
	t.printf("MaxFollowerLag:         %d\n", leader.LogEndOffset-last.LogEndOffset)
	t.printf("MaxFollowerLagTimeMs:   %d\n", lagMillis)
	t.printf("CurrentVoters:          [%s]\n", quorumMembers(log, log.CurrentVoters))
	t.printf("CurrentObservers:       [%s]\n", quorumMembers(log, log.Observers))
}

// quorumDirectory spells a directory's id, which Kafka does as it does a topic's.
func quorumDirectory(id [16]byte) string { return kafka.TopicID(id).String() }

func quorumEndpoint(name, host string, port uint16) string {
	return name + "://" + net.JoinHostPort(host, strconv.Itoa(int(port)))
}

func quorumMembers(log *ops.MetadataLog, members []quorumMember) string {
	var all []string
	for _, m := range members {
		text := fmt.Sprintf(`{"id": %d`, m.ReplicaID)
		if m.ReplicaDirectoryID != [16]byte{} {
			text += fmt.Sprintf(`, "directoryId": %q`, quorumDirectory(m.ReplicaDirectoryID))
		}
		var endpoints []string
		for _, node := range log.Nodes {
			for _, l := range node.Listeners {
				if node.NodeID == m.ReplicaID {
					endpoints = append(endpoints, strconv.Quote(quorumEndpoint(l.Name, l.Host, l.Port)))
				}
			}
		}
		if len(endpoints) > 0 {
			text += `, "endpoints": [` + strings.Join(endpoints, ", ") + "]"
		}
		all = append(all, text+"}")
	}
	return strings.Join(all, ", ")
}

func quorumPrintReplication(t *terminal, log *ops.MetadataLog, leader quorumMember, relative bool) {
	now := time.Now().UnixMilli()
	when := func(millis int64) string {
		if relative && millis >= 0 {
			return fmt.Sprintf("%d ms ago", max(0, now-millis))
		}
		return fmt.Sprint(millis)
	}
	var rows [][]string
	add := func(status string, members ...quorumMember) {
		for _, m := range members {
			rows = append(rows, []string{
				fmt.Sprint(m.ReplicaID), quorumDirectory(m.ReplicaDirectoryID), fmt.Sprint(m.LogEndOffset), fmt.Sprint(leader.LogEndOffset - m.LogEndOffset),
				when(m.LastFetchTimestamp), when(m.LastCaughtUpTimestamp), status,
			})
		}
	}
	add("Leader", leader)
	add("Follower", slices.DeleteFunc(slices.Clone(log.CurrentVoters), func(m quorumMember) bool { return m.ReplicaID == leader.ReplicaID })...)
	add("Observer", log.Observers...)
	var columns []column
	for _, title := range []string{"NodeId", "DirectoryId", "LogEndOffset", "Lag", "LastFetchTimestamp", "LastCaughtUpTimestamp", "Status"} {
		columns = append(columns, column{title: title, width: len(title), grows: true})
	}
	for _, line := range layOut(columns, rows, "\t") {
		t.println(line + "\t")
	}
}

func quorumAdd(f *flags, conn *connection) action {
	dryRun := f.toggle("dry-run", "only print what would be done")
	return func(ctx context.Context, t *terminal) error {
		if !conn.file.given() {
			return usagef("add-controller needs %v, with the new controller's own file", conn.file)
		}
		id, listener, err := quorumReadController(conn.file.value())
		if err != nil {
			return err
		}
		// The file is not a client's.
		bare := *conn
		bare.file = &flag{}
		return bare.run(ctx, t, func(c *ops.Cluster) error {
			candidate, err := c.Candidate(ctx, id)
			did := "DRY RUN of adding"
			if err == nil && !dryRun.given() {
				did, err = "Added", c.AddVoterAt(ctx, candidate, []kmsg.AddRaftVoterRequestListener{listener})
			}
			if err == nil {
				t.printf("%s controller %d with directory id %s and endpoints: %s\n",
					did, id, quorumDirectory(candidate.Directory), quorumEndpoint(listener.Name, listener.Host, listener.Port))
			}
			return err
		})
	}
}

// quorumReadController returns a controller's id and where the others reach it.
func quorumReadController(file string) (id kafka.NodeID, listener kmsg.AddRaftVoterRequestListener, _ error) {
	// The controller itself gives the file's warnings.
	node, _, err := config.Load(config.Source{File: file})
	if err != nil {
		return 0, listener, err
	}
	if !node.IsController || !node.NodeIDSet || len(node.ControllerListeners) == 0 {
		return 0, listener, fmt.Errorf("%s is not a controller's file: it needs node.id, controller among its process.roles, and a listener for that", file)
	}
	own := node.ControllerListeners[0]
	if host, port, err := net.SplitHostPort(node.ControllerAddress); err == nil {
		own.Host = host
		own.Port, _ = strconv.Atoi(port) // Load has checked it
	}
	return node.NodeID, kmsg.AddRaftVoterRequestListener{Name: own.Name, Host: cmp.Or(own.Host, "localhost"), Port: uint16(own.Port)}, nil
}

func quorumRemove(f *flags, conn *connection) action {
	id := f.number("controller-id", "ID", "its node id", 0, math.MaxInt32).also("i").required()
	directory := f.text("controller-directory-id", "ID", "its directory's id, as describe prints it").also("d").required()
	unregister := f.toggle("unregister", "then unregister it")
	dryRun := f.toggle("dry-run", "only print what would be done")
	return func(ctx context.Context, t *terminal) error {
		return conn.run(ctx, t, func(c *ops.Cluster) error {
			voter, err := c.Voter(ctx, kafka.NodeID(id.intOr(0)))
			if err != nil {
				return err
			}
			has := quorumDirectory(voter.Directory)
			if has != strings.TrimSpace(directory.value()) {
				return fmt.Errorf("voter %d has the directory id %s, not %q", voter.ID, has, directory.value())
			}
			removed, unregistered := "DRY RUN of removing", "DRY RUN of unregistering"
			if !dryRun.given() {
				removed, unregistered = "Removed", "Unregistered"
				if err := c.RemoveVoterAt(ctx, voter); err != nil {
					return err
				}
			}
			t.printf("%s KRaft controller %d with directory id %s\n", removed, voter.ID, has)
			if !unregister.given() {
				return nil
			}
			if !dryRun.given() {
				if err := c.UnregisterController(ctx, voter.ID); err != nil {
					return fmt.Errorf("%w\nit has no vote now; to try the rest again, run kafka-cluster unregister-controller --id %d", err, voter.ID)
				}
			}
			t.printf("%s KRaft controller %d\n", unregistered, voter.ID)
			return nil
		})
	}
}
