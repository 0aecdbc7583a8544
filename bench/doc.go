//go:build linux

// Bench measures Klamm and Apache Kafka side by side, prints Markdown tables, and
// judges the targets.
//
//	test/tools/install                   # once, for Kafka
//	go run ./bench -out results          # speed, memory and scale; -help lists the ways to run less
//	go run ./bench -parts log-size,failover,soak,transactions,settle,tools,registry,proxy,connect,streams
//
// Each part is printed as it ends, and one that fails does not stop the others.
// With -out, the tables, their samples and a chart are kept, and a later run
// replaces only the parts that it measures. To look into one workload:
//
//	go run ./bench -parts throughput -contestants klamm-caching -workloads requests -cpu-profile cpu.pprof
//
// Every node is a process of its own, on loopback, driven by the same franz-go
// client: idempotent, with acks=all. The contestants take turns, and each round
// reverses the order of the one before. A cell is the median of the rounds and
// its 95% confidence interval, which for up to 8 rounds is their whole range. A
// ratio is taken round by round. MB and GB are powers of ten, and count the
// records' values before compression.
//
// # Start
//
// The clock runs from the launch of an empty node to the first Metadata answer
// that lists a broker, and on until a new topic has acknowledged a record. Kafka's
// format step is left out. Idle memory is the resident set two seconds later.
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
// can cost ten times as much as into memory freed just now. Freeing a turn's worth
// beforehand is no cure: the host takes it back at some moment within two seconds,
// and stalls the disk meanwhile, by 150 ms a GB. So before each timed write the file
// system is synced and the benchmark takes more memory than the turn needs, which it
// frees as fast as the machine uses it up. -self-check runs Klamm against itself, to
// show that the order decides nothing. The start, transactions, proxy and connect parts
// write less, and only have a scratch file written and deleted beforehand.
//
// The floor is one thread that moves the same bytes in pieces of a batch's size
// and does nothing else: socket, CRC-32C and file on the way in, sendfile on the
// way out.
//
// A reader at the tail reads while the records are written. One that catches up
// does too, but starts as far behind as is then written, in files that have left
// the page cache. Their GB counts the bytes both ways, and that of ten readers what
// all of them receive. Requests of one record come from bare connections, each an
// idempotent producer with a partition of its own, which waits for each reply and
// later fetches its records one by one. A produce request has at most 1 MiB, as
// the Java client's does.
//
// Kafka runs with its default 1 GB heap and the JVM flags of its start script.
// Like Klamm it lets the kernel size its socket buffers. Before anything is
// timed it serves 200,000 one-record requests, so that the JVM compiles the
// request path. It then repeats a part's workloads until three passes in a row
// are no more than 5% cheaper than the best before them and its compilers take
// under a tenth of its CPU time, or until the time for that is up. The output says
// how far it came. What the compiler threads still use is not counted. The parts
// from this one to Wide share their servers, so each later warm-up is short.
//
// # Synced
//
// Klamm with its defaults writes to 100 partitions beside Kafka with
// flush.messages=1, in batches and in requests of one record.
//
// # Latency
//
// One producer sends 1 KiB records at a fixed rate without lingering, and one
// consumer waits at the end of the log. Records fall due each half millisecond.
// Both latencies count from then, so a stall is charged to every record that it
// delays.
//
// # Perf tools
//
// The large batches again, with kafka-producer-perf-test and
// kafka-consumer-perf-test as the clients of every server. They must count every
// record and byte. MB/s is their own figure, and includes their JVMs' warming up.
// The server's CPU time includes its idling while they start, and a group's join.
//
// # TLS
//
// The large batches again, through a second listener with TLS 1.3 and
// AES-128-GCM on every server.
//
// # Wide
//
// One topic of 10,000 partitions serves all turns, each of which writes one batch
// of 16 KiB to every partition and reads it.
//
// # Memory
//
// A new process idles for two seconds, and then makes one pass a round over the
// large batches, the small ones and the single records. Kafka does so with its
// default heap, and then with rising heaps until one holds the load: it does not
// run out of memory, and takes at most twice as long. The page cache counts for
// nobody.
//
// # Overhead
//
// Two Klamm nodes with write caching serve requests of one record, on which a cost
// a request weighs most. One has the metrics listener and 10,000 ACLs, half of
// them by prefix, and its client is no super user. To resolve a few percent, each
// round starts a new pair, which takes 24 turns of a tenth of a second, and a
// ratio is taken turn by turn. A scrape is timed apart.
//
// # Slow sync
//
// Klamm beside bench/slowdisk, which is the same server on a file system that
// adds 2 ms to each sync. Throughput counts as holding at four fifths.
//
// # Scale
//
// One Klamm node with its defaults has 10,000 connections, 1,000 groups or 100,000
// partitions, and another a tenth of that. Each connection fetches a record. Each
// group's one member joins, reads and commits, and goes on fetching and
// heartbeating. The partitions come in topics of 1,000, within 4,096 open files.
// A start is timed until every partition has told its right end, with the page
// cache as the last process left it. The kill of the written ones comes straight
// after the writes, when their recovery has the most to do, and every record is
// read back.
//
// # Log size
//
// Two Klamm nodes with default settings hold one partition each, of 50 MB and of
// 5 GB, in 16 KiB batches and in the page cache. In each turn a node serves
// single batches at random offsets, takes 25 MB more, is killed with SIGKILL, and
// is timed from its launch until it has returned the last acknowledged record.
// The small partition is made anew for each round.
//
// # Replicated
//
// Throughput and latency as above, on three nodes that are brokers and
// controllers at once and share the machine. Every topic has three replicas and
// min.insync.replicas=2, and each node leads a third of its partitions. CPU time
// is the sum of the three, and a GB counts once, not once a replica. Kafka's top
// rate is what reaches the consumer of a latency turn that is not paced. Every
// contestant is then given half of that.
//
// # Failover
//
// One producer keeps writing to every partition of such a topic: a 100-byte
// record each 10 ms with 6 partitions, each 50 ms with 1,000, and never a second
// one before the first is acknowledged. The figure is the longest time between two
// acknowledgements in any one partition, so it includes that interval, and the
// row with no fault shows what the load alone costs.
//
// Before each fault the preferred leaders are restored, so the victim leads a
// third of the partitions and follows the rest. It stays killed or paused until
// every partition takes writes again. The measurement goes on while it comes back,
// until all replicas are in sync. A rolling restart sends SIGTERM to each node in
// turn, starts it again and waits for the same. At the end every acknowledged
// record must be in the topic once, at its offset. The targets are judged by the
// worst round.
//
// With its defaults, franz-go would wait up to 20 s for a paused leader and 5 s
// between looks at the metadata, and hide the servers' part. Both contestants get
// the same short waits, which the output lists. The servers keep their own
// defaults for noticing a failure, and the output lists those too. The
// contestants run one after the other, and Kafka has fewer rounds, as one of its
// rounds takes minutes.
//
// # Soak
//
// Three Klamm nodes with default timeouts take all three workloads at once, as
// fast as they go, each with a consumer, while size retention deletes old
// segments. Nothing fails, so any failover is a false one. The part counts the
// rise of the partitions' leader epochs and of the controllers' epoch, and the
// ISR changes that it sees by asking ten times a second. A briefer one shows
// as an entry in the metadata log, which otherwise stands still.
//
// # Transactions
//
// One producer, and then 64, commit transactions back to back for 1.5 s, on one
// node and on three. Each has its own client and transactional id. A transaction
// writes a 100-byte record to each of three partitions, under
// transaction.version=2. On three nodes the topic and the transaction log have
// three replicas. Before the clock starts each producer aborts one transaction
// and commits one. Afterwards a read_committed consumer must find every committed
// record once and in order, and no other.
//
// Klamm syncs every step to disk, and Kafka none. Kafka answers a commit before
// it has written the markers, and holds a write that comes sooner than those for
// add.partitions.to.txn.retry.backoff.ms, 20 by default. That bounds one
// producer's rate; -kafka-setting can lower it. Kafka is warmed up with 64
// producers until its CPU time a transaction has settled, as above.
//
// # Settle
//
// A group of 100 members, each with its own client, shares 404 partitions on one
// node, and one more member joins. The clock starts before its client exists. The
// group has settled when every member has been given its four partitions and the
// coordinator lists the group as Stable, which is asked every 2 ms. No partition
// may ever have two owners, and the newcomer must read the records of its own.
// It leaves again before the next round. Members that come and go in another
// group warm the coordinators up.
//
// Servers and clients keep their defaults: the uniform assignor and a heartbeat
// every 5 s in the consumer protocol, cooperative-sticky and 3 s in the classic
// one. Members learn of a change by their next heartbeat, so most of the time is
// waiting, and the moment of the join must favour nobody. In the consumer
// protocol the members start evenly over one interval, so that any moment is like
// any other. Classic members heartbeat in step. There the rounds' joins are spread
// evenly over the interval, at the same point for both contestants: the times
// differ from round to round, and the ratio is what counts.
//
// # Tools
//
// Klamm's command-line tools and Kafka's take turns on one Klamm node with its
// defaults, and each run is timed from the start of its process to the exit.
// kafka-topics lists 20 topics. The console producer reads a million lines of 100
// bytes from a file into a new topic of one partition, and the console consumer
// prints them into a file. It is given the partition, so that Java's joins no
// group and waits for no rebalance. Both kinds keep their defaults, and Java has
// the heap and collector of Kafka's scripts, but not their own start-up time.
// The list, the stored records and the printed lines must each be exactly right.
//
// # Registry
//
// klamm registry starts on a topic of 50,000 Avro schemas of 330 bytes, five to a
// subject and each in a batch of its own, and on a topic of one. The clock runs from
// the launch until it has returned the last schema. Memory is read 11 s later. One
// client then looks up schemas by id while the broker is paused with SIGSTOP, so a
// lookup that needed the broker would fail, and last registers new ones. Every reply
// must have the right schema. There are at most three rounds.
//
// # Dev
//
// klamm dev starts on an empty directory, and then again on the same. The clock runs from
// the launch until the broker, the registry, the proxy, Connect and the console have each
// answered a request. Memory is read 11 s later.
//
// # Proxy
//
// Four connections post batches of 1,000 JSON events, of some 135 bytes each and without
// keys, to klamm rest-proxy: as JSON, and as base64. One franz-go client sends the same
// values straight to the broker, with up to 50,000 under way. Both are idempotent, wait
// for the sync and do not compress, and both have their data ready beforehand. A turn is
// 1.5 million records to four partitions, whose ends must then add up. Memory is read
// 11 s after the start, and 11 s after the load.
//
// # Connect
//
// Klamm's standalone worker and Kafka's take turns on one Klamm node. A turn makes a
// file source and a file sink on a new topic, and sees one line through them. The clock
// then runs while 250,000 events are appended to the file, stored as JSON with schemas
// and written out, until both connectors are deleted, which makes them commit. The file
// that comes out must be the one that went in. Only the worker's CPU time counts, and
// memory is its peak in the turn. Kafka's has the heap and flags of its script, 256 MB to
// 2 GB, and is warmed up as above for at most 70 s. Only Klamm's sink syncs its file.
//
// # Sinks
//
// Each sink takes turns with a plain loop that writes batches of 500 through the same driver
// to the same server, as durably. test/tools/install with their names provides the servers,
// and -sinks picks among them. An event has four fields and about 150 bytes as JSON. A turn
// is timed from before it connects until all is durable, and the far end must then have
// each event once. One round warms the server up, and at most three are counted.
//
// There are two pairs. Out of memory, the sink's task is handed its records ready made, and
// the loop its structs. Out of a topic of one partition, which holds JSON with schemas, a
// standalone worker runs the sink from its creation over REST to its last commit, committing
// every 100 ms. That loop reads the topic with franz-go, parses only the payloads with
// encoding/json, joins no group and commits nothing.
//
// Last, a new worker is given a backlog of a million records, 370 MB. After its first commit
// the far end is stopped with SIGSTOP for 950 ms of each of five seconds. Memory is the
// worker's peak since its start.
//
// Ignite has its caches in memory. Its sink overwrites with putAll, and as ignite-absent sends
// a batch of putIfAbsent calls at once. HBase is behind the tests' stand-in for its gateway.
//
// The S3 and HDFS sinks and their loops write files of 50,000 records, one request or one
// synced file each for the loop. The memory turn is repeated with each record going to the
// next of 1,000 folders.
//
// # Console
//
// It needs test/tools/install chromium. One node has 10,000 topics with a record each,
// and 100 groups that are behind. Each round starts a new klamm console and a new headless
// Chromium. A page's time runs from the start of its navigation to the first frame in
// which all its parts have loaded.
//
// The search looks for a word that only the oldest of 5 million uncompressed JSON events
// of 1,000 bytes has, newest first, and must read each of them once. A second search, by
// CEL, is cancelled after 2 s by closing its connection. Memory is the console's peak.
//
// # Mirroring
//
// klamm mirror, Klamm's connect-mirror-maker and MirrorMaker 2 each copy a topic of their
// own from one Klamm node to another. In a turn 150 MB of events are written to the source,
// compressed with lz4, and the clock runs until the target has them. Every record of the
// copy is then checked. The figure is the compressed bytes by the mirror's CPU time, and
// memory is its peak in the turn. MirrorMaker 2 is that of Kafka 4.3.1, with the heap and
// flags of its script, and is warmed up as above for at most a minute. It runs one task,
// writes lz4 in batches of up to 256 KiB, and has heartbeats, checkpoints and offset syncs off.
//
// # Streams
//
// One process of the streams package and one of Java's Kafka Streams take turns on one
// Klamm node with its defaults. Both run exactly once with commits each 100 ms, on one
// thread, with stores on disk (Pebble and RocksDB), their default caches, and topics of
// four partitions. Java has a 256 MB heap and batches as large as Klamm's. It is warmed up
// as Kafka is, for at most a minute a workload, and its compiler threads are not counted.
//
// A turn's input becomes visible at once, as one transaction. The clock and the process's
// CPU time run until a read_committed reader has every result, each of which is checked. The
// word count takes 200,000 lines of ten words, out of 50,000 with Zipf's distribution, through a
// repartition topic. The join takes 100,000 pairs of 100-byte records with random keys,
// over 20 s of event time, in a window of 10 s with 30 s of grace. Memory is the turn's peak.
//
// Last, Klamm alone fills a table with random keys and 1 KiB values that hardly compress,
// one cache's worth (24 MiB) a turn. The peak of the eleventh turn is set against the third's.
package main
