//go:build interop

package interop

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
)

// A transactor is a puppet with these commands, on topics of two partitions:
//
//	init PRODUCER ID TIMEOUT_MS
//	begin PRODUCER, commit PRODUCER, abort PRODUCER
//	send PRODUCER TOPIC PARTITION VALUE   waits for the acknowledgement
//	read ISOLATION TOPIC                  answers with all the values that it can see
//	join GROUP PROTOCOL TOPIC             replaces the one group member
//	take                                  answers with the member's next value
//	offsets PRODUCER                      adds the member's position to the transaction
//
// The other answers are "ok" and "fenced". Java follows transaction.version=2,
// and librdkafka the older protocol.
type transactor struct {
	*puppet
	name string
}

// play takes lines of the form COMMAND or COMMAND -> ANSWER. NAME stands for
// the name of the topic, the transactional id and the group alike.
func (x transactor) play(script string) {
	x.t.Helper()
	for _, line := range splitLines(script) {
		command, want, found := strings.Cut(line, " -> ")
		if !found {
			want = "ok"
		}
		if got := x.ask(strings.ReplaceAll(command, "NAME", x.name)); got != want {
			x.t.Fatalf("%s: got %s, want %s", command, got, want)
		}
	}
}

// awaitNothingOpen waits for the markers, which may follow the answer to a commit.
func awaitNothingOpen(t *testing.T, topic string) {
	t.Helper()
	admin := kadm.NewClient(franzClient(t))
	eventually(t, "the end of the transactions on "+topic, func() bool {
		stable, err := admin.ListCommittedOffsets(t.Context(), topic)
		check(t, err)
		ends, err := admin.ListEndOffsets(t.Context(), topic)
		check(t, err)
		open := stable.Error() != nil || ends.Error() != nil
		ends.Each(func(end kadm.ListedOffset) { open = open || stable[topic][end.Partition].Offset != end.Offset })
		return !open
	})
}

func TestClientsTransact(t *testing.T) {
	withPuppets(t, "Transactions.java", "transactions.py", subject.Addr, func(t *testing.T, p *puppet) {
		fresh := func(name string) transactor { return transactor{p, createTopic(t, subject, unique(name), 2).name} }
		fresh("ended").commitAndAbort()
		fresh("interleaved").interleave()
		fresh("fenced").fence()
		fresh("classic").moveOffsets("classic")
		fresh("consumer").moveOffsets("consumer")
		fresh("killed").outliveTheServer()
	})
}

func (x transactor) commitAndAbort() {
	x.play(`
		init a NAME 600000
		begin a
		send a NAME 0 one
		send a NAME 1 two
		read read_committed NAME -> []
		read read_uncommitted NAME -> [one two]
		commit a
		begin a
		send a NAME 0 aborted
		send a NAME 1 aborted
		abort a
		begin a
		abort a
		begin a
		commit a
		begin a
		send a NAME 1 three
		commit a`)
	awaitNothingOpen(x.t, x.name)
	x.play(`
		read read_committed NAME -> [one two three]
		read read_uncommitted NAME -> [one aborted two aborted three]`)
}

// An open transaction hides also what others have committed behind it.
func (x transactor) interleave() {
	x.play(`
		init a NAME-a 600000
		init b NAME-b 600000
		begin a
		begin b
		send a NAME 0 a1
		send b NAME 0 b1
		send a NAME 0 a2
		commit b
		begin b
		send b NAME 0 b2
		commit b
		read read_committed NAME -> []
		abort a`)
	awaitNothingOpen(x.t, x.name)
	x.play("read read_committed NAME -> [b1 b2]")
}

func (x transactor) fence() {
	x.play(`
		init old NAME 600000
		begin old
		send old NAME 0 zombie
		init new NAME 600000
		commit old -> fenced
		begin new
		send new NAME 0 heir
		commit new`)
	awaitNothingOpen(x.t, x.name)
	x.play("read read_committed NAME -> [heir]")
}

// A new member starts behind the offsets of a committed transaction, and before those of an aborted one.
func (x transactor) moveOffsets(protocol string) {
	x.play(strings.ReplaceAll(`
		init a NAME 600000
		begin a
		send a NAME 0 one
		send a NAME 0 two
		commit a
		join NAME PROTOCOL NAME
		take -> one
		begin a
		offsets a
		commit a
		take -> two
		begin a
		offsets a
		abort a
		join NAME PROTOCOL NAME
		take -> two`, "PROTOCOL", protocol))
}

func (x transactor) outliveTheServer() {
	x.play(`
		init a NAME-a 600000
		init b NAME-b 600000
		begin a
		send a NAME 0 aborted
		abort a
		begin a
		send a NAME 0 before
		begin b
		send b NAME 1 undone`)
	restartKlamm(x.t, kill)
	x.play(`
		read read_committed NAME -> []
		send a NAME 1 after
		commit a
		abort b`)
	awaitNothingOpen(x.t, x.name)
	x.play("read read_committed NAME -> [before after]")
}
