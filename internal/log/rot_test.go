package log

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/vfs"
)

const testSalt = 7

// journalFrame has a batch with a value of each size.
func journalFrame(valueBytes ...int) []byte {
	frame := newFrame(nil)
	for _, n := range valueBytes {
		frame = journalEntry{tag: 1, batch: batchOf(nil, item{value: strings.Repeat("v", n)})}.appendTo(frame)
	}
	return sealFrame(frame, 0, testSalt)
}

func TestALastSectorFromAnEarlierLapIsNotTakenForRot(t *testing.T) {
	for n := frameAlignBytes; n < 2*frameAlignBytes; n++ {
		frame := journalFrame(n)
		copy(frame[len(frame)-frameAlignBytes:], bytes.Repeat([]byte{'x'}, frameAlignBytes))
		if frameHasRotted(frame, 0, testSalt, entriesAreSound) {
			t.Errorf("a torn frame with a value of %d bytes has rotted", n)
		}
	}
}

// Some one byte explains the checksum of every sixteenth torn frame of a megabyte.
func TestALargeTornJournalFrameIsNotTakenForRot(t *testing.T) {
	whole, random := journalFrame(slices.Repeat([]int{1000}, 1000)...), rand.NewChaCha8([32]byte{})
	for sector := 1; sector <= 60; sector++ {
		frame := bytes.Clone(whole)
		_, _ = random.Read(frame[sector*frameAlignBytes:][:frameAlignBytes])
		if frameHasRotted(frame, 0, testSalt, entriesAreSound) {
			t.Errorf("a frame without its sector %d has rotted", sector)
		}
	}
	for at := frameHeaderBytes; at < frameHeaderBytes+60; at++ {
		frame := bytes.Clone(whole)
		if frame[at] ^= 0x90; !frameHasRotted(frame, 0, testSalt, entriesAreSound) {
			t.Errorf("a frame whose byte %d has changed is torn", at)
		}
	}
}

// Were it taken for rot, the journal would be set aside with the manifest.
func TestALargeTornCheckpointIsNotTakenForRot(t *testing.T) {
	f := open(t, vfs.NewMem())
	l := f.create(spec("t", 1), topicConfig())
	fill(t, l, 30, 100)
	must(t, f.close())
	frame := f.manifest.startFrame()
	for len(frame) < 1<<20 {
		frame = appendState(frame, l.id, f.manifest.states[l.id])
	}
	earlier := readFile(t, f.mem, manifestPath)
	whole := slices.Concat(earlier, sealFrame(frame, int64(len(earlier)), 0))
	read := func(data []byte) (torn bool, err error) {
		must(t, vfs.ReplaceFile(f.mem, manifestPath, data))
		_, torn, err = readManifest(f.mem, f.Dir)
		return torn, err
	}
	for sector := 1; sector <= 60; sector++ {
		data := bytes.Clone(whole)
		clear(data[len(earlier)+sector*frameAlignBytes:][:frameAlignBytes])
		if torn, err := read(data); !torn {
			t.Errorf("without sector %d of the last frame: %v", sector, err)
		}
	}
	whole[len(earlier)+frameHeaderBytes] ^= 0x90
	if _, err := read(whole); !isDamage(err) {
		t.Errorf("with a changed byte: %v", err)
	}
}

// Were it taken for rot, the transactions that are open before it would be aborted.
func TestALargeTornBatchIsNotTakenForRot(t *testing.T) {
	const position = 100
	whole := batchOf(nil, item{value: strings.Repeat("v", 1<<20)})
	whole.Stamp(1, 0)
	for sector := 1; sector <= 60; sector++ {
		b := bytes.Clone(whole)
		clear(b[sector*frameAlignBytes-position:][:frameAlignBytes])
		if rottedBatchBytes(b, position, 1) > 0 {
			t.Errorf("a batch without its sector %d has rotted", sector)
		}
	}
	if whole[5000] ^= 0x90; rottedBatchBytes(whole, position, 1) != len(whole) {
		t.Error("a batch with a changed byte is torn")
	}
}

func TestAZeroIsRotUnlessItsWholeSectorIsMissing(t *testing.T) {
	const at = frameAlignBytes + 100
	frame, b := journalFrame(2000), batchOf(nil, item{value: strings.Repeat("v", 2000)})
	if frame[at] = 0; !frameHasRotted(frame, 0, testSalt, entriesAreSound) {
		t.Error("the frame is torn")
	}
	if b[at] = 0; rottedBatchBytes(b, 0, 0) != len(b) {
		t.Error("the batch is torn")
	}
	for n := frameAlignBytes; n < 2*frameAlignBytes; n++ {
		frame, b := journalFrame(n), batchOf(nil, item{value: strings.Repeat("v", n)})
		if last := frame[len(frame)-frameAlignBytes:]; !isZeros(last) {
			if clear(last); frameHasRotted(frame, 0, testSalt, entriesAreSound) {
				t.Errorf("a torn frame with a value of %d bytes has rotted", n)
			}
		}
		if last := b[len(b)/frameAlignBytes*frameAlignBytes:]; !isZeros(last) {
			if clear(last); rottedBatchBytes(b, 0, 0) > 0 {
				t.Errorf("a torn batch with a value of %d bytes has rotted", n)
			}
		}
	}
}

// The last sector may hold too little of the frame to show as a run of zeros.
func TestALargeCheckpointWithoutItsLastSectorIsNotTakenForRot(t *testing.T) {
	f := open(t, vfs.NewMem())
	l := f.create(spec("t", 1), topicConfig())
	_, err := send(l, 1, 0, 0)
	must(t, errors.Join(err, f.close()))
	earlier := readFile(t, f.mem, manifestPath)
	read := func(frame []byte) (torn bool, err error) {
		must(t, vfs.ReplaceFile(f.mem, manifestPath, slices.Concat(earlier, frame)))
		_, torn, err = readManifest(f.mem, f.Dir)
		return torn, err
	}
	bulk := f.manifest.startFrame()
	for len(bulk) < 1<<20 || (len(bulk)+len(appendState(nil, l.id, f.manifest.states[l.id])))%frameAlignBytes/8 != 2 {
		bulk = appendState(bulk, l.id, f.manifest.states[l.id])
		bulk = appendState(bulk, l.id, nil)
	}
	for i := range kafka.Offset(60) {
		l.turnsFrom = i // the sector's content decides whether some byte explains its loss
		frame := sealFrame(appendState(bytes.Clone(bulk), l.id, l.snapshot().state), int64(len(earlier)), 0)
		rotted := bytes.Clone(frame)
		rotted[len(rotted)/2] ^= 0x90
		if _, err := read(rotted); !isDamage(err) {
			t.Errorf("frame %d with a changed byte: %v", i, err)
		}
		clear(frame[len(frame)-frameAlignBytes:])
		if torn, err := read(frame); !torn {
			t.Errorf("frame %d without its last sector: %v", i, err)
		}
	}
}

// A start that finds the mark of a cut takes any flaw for what the cut has dropped.
func TestRotAfterACutIsNotTakenForItsLeftovers(t *testing.T) {
	for _, end := range []kafka.Offset{0, 1} {
		f := open(t, vfs.NewMem())
		l := f.create(spec("t", 1), topicConfig())
		fill(t, l, 2, 10)
		must(t, l.Truncate(end))
		fill(t, l, 1, 700)
		f.rot(l, end, 100)
		if _, inDoubt := open(t, f.mem.Crash(nil)).find("t", topicConfig()).Doubt(); !inDoubt {
			t.Errorf("after a cut at %d, the log vouches for itself", end)
		}
	}
}
