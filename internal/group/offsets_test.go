package group

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/coordinator/coordinatortest"
	"github.com/klamm-io/klamm/internal/kafka"
)

func TestOnlyTheCurrentGenerationCommits(t *testing.T) {
	script(t, func(f *fixture) {
		a, outsider := f.consumer("a"), f.consumer("outsider")
		outsider.commit("t", 1, nil)
		f.stable(a)
		outsider.commit("t", 2, kerr.UnknownMemberID)

		f.consumer("b").join()
		a.commit("t", 3, nil)
		zombie := *a
		a.join().joined(nil)
		a.commit("t", 4, kerr.RebalanceInProgress)
		zombie.commit("t", 5, kerr.IllegalGeneration)
		f.offsetsAre("t-0@3")
	})
}

func TestCommitCountsAsAHeartbeat(t *testing.T) {
	script(t, func(f *fixture) {
		a := f.consumer("a")
		f.stable(a)
		for range 3 {
			f.pass(session - time.Second)
			a.commit("t", 1, nil)
		}
	})
}

func TestMetadataLimitCountsCharactersAsJavaDoes(t *testing.T) {
	script(t, func(f *fixture) {
		f.config.OffsetMetadataMaxBytes = 4
		f.restart()
		for metadata, want := range map[string]error{
			"abcd": nil, "éééé": nil, "😀😀": nil, "\xff\xff\xff\xff": nil,
			"abcde": kerr.OffsetMetadataTooLarge, "😀😀a": kerr.OffsetMetadataTooLarge,
		} {
			c := f.consumer("a").commitOf("t", 1)
			c.Positions[0].Metadata = metadata
			f.commit(c, want)
		}
		f.config.OffsetMetadataMaxBytes = 1 << 20
		f.restart()
		c := f.consumer("a").commitOf("t", 1)
		c.Positions[0].Metadata = strings.Repeat("x", maxStringBytes+1)
		f.commit(c, kerr.OffsetMetadataTooLarge)
	})
}

func TestFetchNeverShowsACommitThatIsLost(t *testing.T) {
	script(t, func(f *fixture) {
		a := f.consumer("a")
		a.commit("t", 1, nil)
		f.log.Hold()
		errs := make(chan error, 2)
		go func() { errs <- only(f.c.Commit(f.Context(), a.commitOf("t", 2))) }()
		synctest.Wait()
		go func() { _, err := f.c.FetchAll(f.Context(), "g", nil); errs <- err }()
		synctest.Wait()
		f.log.Fail(coordinatortest.Faults{AwaitCommit: kerr.NotLeaderForPartition})
		f.err(<-errs, kerr.NotCoordinator)
		f.err(<-errs, kerr.NotCoordinator)
		f.log.DropUncommitted()
		f.offsetsAre("t-0@1")
	})
}

func TestOffsetsOfATopicInUseCannotBeDeleted(t *testing.T) {
	script(t, func(f *fixture) {
		remove := func(topic string) error {
			return only(f.c.DeleteOffsets(f.Context(), "g", []kafka.TopicPartition{{Topic: topic}}))
		}
		f.err(remove("t"), kerr.GroupIDNotFound)
		a := f.consumer("a")
		f.stable(a)
		a.commit("t", 1, nil)
		a.commit("u", 2, nil)
		f.restart()
		f.err(remove("t"), kerr.GroupSubscribedToTopic)
		f.err(remove("u"), nil)
		f.offsetsAre("t-0@1")

		a.leave()
		worker := f.consumer("worker")
		worker.kind = "connect"
		f.stable(worker)
		f.err(remove("t"), kerr.NonEmptyGroup)
		worker.leave()
		f.pass(checkInterval)
		f.err(remove("t"), nil)
		f.offsetsAre("")
		f.pass(checkInterval)
		f.is("Dead")
	})
}

func TestOnlyAnEmptyGroupCanBeDeleted(t *testing.T) {
	script(t, func(f *fixture) {
		a, late := f.consumer("a"), f.consumer("late")
		f.stable(a)
		a.commit("t", 1, nil)
		f.err(f.c.Delete(f.Context(), "g"), kerr.NonEmptyGroup)
		a.leave()
		late.sendJoin().joined(kerr.MemberIDRequired)
		f.err(f.c.Delete(f.Context(), "g"), nil)
		f.err(f.c.Delete(f.Context(), "g"), kerr.GroupIDNotFound)
		is(f, f.liveKeys(), 0)

		// No timer of the old group may touch its namesake.
		f.consumer("b").commit("t", 2, nil)
		f.pass(2 * checkInterval)
		f.offsetsAre("t-0@2")
	})
}

func TestDeletedTopicTakesItsOffsetsAlong(t *testing.T) {
	script(t, func(f *fixture) {
		a, other := f.consumer("a"), f.consumer("other")
		other.group = "other"
		a.commit("t", 1, nil)
		a.commit("u", 2, nil)
		late := a.commitOf("t", 3)
		old, _ := f.topicID("t")
		f.createTopic("t")
		other.commit("t", 4, nil)
		f.commit(late, kerr.UnknownTopicOrPartition)

		f.c.TopicDeleted("t", old)
		synctest.Wait()
		is(f, f.liveKeys(), 2)
		f.offsetsAre("u-0@2")
	})
}

func TestRecreatedTopicInheritsNothingAfterACrash(t *testing.T) {
	for _, retentionMs := range []int64{-1, retention.Milliseconds()} {
		script(t, func(f *fixture) {
			a := f.consumer("a")
			for _, topic := range []string{"t", "u"} {
				c := a.commitOf(topic, 1)
				c.RetentionMs = retentionMs
				f.commit(c, nil)
			}
			f.createTopic("t")
			f.restart()
			f.offsetsAre("u-0@1")
			positions, err := f.c.Fetch(f.Context(), "g", nil, []kafka.TopicPartition{{Topic: "t"}})
			f.err(err, nil)
			is(f, positions[0].Offset, kafka.NoOffset)
			f.pass(checkInterval)
			is(f, f.liveKeys(), 1)
		})
	}
}
