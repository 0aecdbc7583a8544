package cli

import (
	"github.com/klamm-io/klamm/internal/balance"
	"github.com/klamm-io/klamm/internal/cli/ops"
	"github.com/klamm-io/klamm/internal/kafka"
)

type healthReport struct {
	Healthy  bool            `json:"healthy"`
	Findings []findingReport `json:"findings"`
}

type findingReport struct {
	Problem bool     `json:"problem"`
	Cause   string   `json:"cause"`
	Effects []string `json:"effects"`
	Advice  string   `json:"advice"`
}

func newHealthReport(findings []ops.Finding) healthReport {
	report := healthReport{Healthy: unhealthy(findings) == nil, Findings: []findingReport{}}
	for _, f := range findings {
		f.Effects = list(f.Effects)
		report.Findings = append(report.Findings, findingReport(f))
	}
	return report
}

type statusReport struct {
	ClusterID  string         `json:"cluster_id"`
	Partitions int            `json:"partitions"`
	Quorum     *quorumReport  `json:"quorum"`
	Brokers    []brokerReport `json:"brokers"`
	healthReport
}

type quorumReport struct {
	Leader    kafka.NodeID   `json:"leader"`
	Voters    []kafka.NodeID `json:"voters"`
	Observers []kafka.NodeID `json:"observers"`
}

type brokerReport struct {
	ID       kafka.NodeID `json:"id"`
	Address  string       `json:"address"`
	Rack     string       `json:"rack"`
	State    string       `json:"state"`
	Replicas int          `json:"replicas"`
	Leaders  int          `json:"leaders"`
	Bytes    int64        `json:"bytes"`
}

func newStatusReport(survey *ops.Survey, quorum *ops.Quorum, findings []ops.Finding) statusReport {
	report := statusReport{ClusterID: survey.ClusterID, Partitions: len(survey.Partitions), Brokers: []brokerReport{}, healthReport: newHealthReport(findings)}
	if quorum != nil {
		report.Quorum = &quorumReport{Leader: quorum.Leader, Voters: list(quorum.VoterIDs()), Observers: list(quorum.Observers)}
	}
	loads := survey.Loads()
	for _, b := range survey.Brokers {
		load := loads[b.ID]
		report.Brokers = append(report.Brokers, brokerReport{b.ID, b.Address, b.Rack, brokerState(b, load), load.Replicas, load.Leaders, load.Bytes})
	}
	return report
}

type planReport struct {
	Moves     []moveReport `json:"moves"`
	UnderWay  int          `json:"under_way"`
	Elections int          `json:"elections"`
}

type moveReport struct {
	Topic     string         `json:"topic"`
	Partition int32          `json:"partition"`
	From      []kafka.NodeID `json:"from"`
	To        []kafka.NodeID `json:"to"`
	Bytes     int64          `json:"bytes_to_copy"`
}

func newPlanReport(plan *ops.Plan) planReport {
	report := planReport{Moves: []moveReport{}, UnderWay: len(plan.UnderWay), Elections: plan.Elections}
	for _, m := range plan.Moves {
		report.Moves = append(report.Moves, moveReport{m.Partition.Topic, m.Partition.Index, m.From, m.To, balance.BytesToCopy(m)})
	}
	return report
}
