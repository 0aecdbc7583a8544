//go:build linux

// Bench measures Klamm and Apache Kafka side by side and prints Markdown tables.
//
//	test/tools/install    # once, for Kafka
//	go run ./bench        # everything; -help lists the ways to run less
//
// Every contestant is one node in a process of its own, on loopback, driven by
// the same franz-go client: idempotent, with acks=all. They take turns, and each
// round reverses the order of the one before. A cell is the median of the rounds
// and its 95% confidence interval, which for up to 8 rounds is their whole
// range. A ratio is taken round by round. MB and GB are powers of ten, and count
// the records' values before compression.
//
// # Start
//
// Start time runs from the launch of an empty node to the first Metadata answer
// that lists a broker; Kafka's format step is left out. Idle memory is the
// resident set two seconds later.
//
// # Throughput
//
// A turn fills a new topic, reads it back, compares every record with what was
// sent, and deletes the topic. The clients connect before the clock starts. They
// share the cores with the server and often limit MB/s, so the figure that
// counts is the server's CPU time a GB: user and system time of all its threads,
// from the kernel's nanosecond clock for the process, until it has gone quiet
// again. Work of the kernel's own threads, such as writeback, is counted for
// nobody.
//
// On a virtual machine, writing into memory that has been free for some seconds
// can cost ten times as much as into memory freed just now. So before each
// timed write the file system is synced and a scratch file larger than the turn
// is written and deleted, and turns are kept short. -self-check runs Klamm
// against itself, to show that the order decides nothing.
//
// The floor is one thread that moves the same bytes in pieces of a batch's size
// and does nothing else: socket, CRC-32C and file on the way in, sendfile on the
// way out.
//
// Kafka runs with its default 1 GB heap and the JVM flags of its start script.
// Like Klamm it lets the kernel size its socket buffers. Before anything is
// timed it serves 25,000 one-record requests, so that the JVM
// compiles the request path, and then repeats the workloads until three passes
// in a row are no more than 5% cheaper than the best before them. What its
// compiler threads still use after that is not counted.
//
// # Latency
//
// One producer sends 1 KiB records at a fixed rate without lingering, and one
// consumer waits at the end of the log. Both latencies count from the time at
// which a record was due, so a stall is charged to every record that it delays.
//
// # Scaling
//
// Two Klamm nodes with default settings hold one partition each, of 50 MB and of
// 5 GB, in 16 KiB batches and in the page cache. In each turn a node serves
// single batches at random offsets, takes 25 MB more, is killed with SIGKILL, and
// is timed from its launch until it has returned the last acknowledged record.
// The small partition is made anew for each round.
package main
