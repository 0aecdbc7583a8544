// Package sim tests whole clusters of real nodes in one process, on a simulated
// clock, disk and network. Each seed picks a cluster and a run of faults, and a
// checker holds what the clients were told against what the cluster keeps.
// docs/testing.md says how to run it.
package sim
