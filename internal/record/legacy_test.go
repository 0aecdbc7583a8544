package record

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func legacyRules() Rules {
	rules := defaultRules()
	rules.AllowLegacy, rules.AllowZstd = true, false
	return rules
}

func encodeMessage(magic, attributes int8, e entry) []byte {
	if magic == 0 {
		return resealedMessage((&kmsg.MessageV0{Offset: e.offset, Attributes: attributes, Key: e.key, Value: e.value}).AppendTo(nil))
	}
	return resealedMessage((&kmsg.MessageV1{Offset: e.offset, Magic: 1, Attributes: attributes, Timestamp: e.timestamp, Key: e.key, Value: e.value}).AppendTo(nil))
}

func resealedMessage(raw []byte) []byte {
	binary.BigEndian.PutUint32(raw[8:], uint32(len(raw)-12))
	binary.BigEndian.PutUint32(raw[12:], crc32.ChecksumIEEE(raw[16:]))
	return raw
}

func (p packing) wrap(magic int8, set []byte) []byte {
	if p.codec == None {
		return set
	}
	return encodeMessage(magic, int8(p.codec), entry{value: p.pack(set)})
}

func messageSet(magic int8, entries []entry) []byte {
	var set []byte
	for _, e := range entries {
		set = append(set, encodeMessage(magic, 0, e)...)
	}
	return set
}

// asLegacy drops what the format cannot carry.
func asLegacy(magic int8, entries []entry) []entry {
	for i := range entries {
		if entries[i].headers = nil; magic == 0 {
			entries[i].timestamp = -1
		}
	}
	return entries
}

func TestMessageSetsBecomeOneBatch(t *testing.T) {
	forSeeds(t, 120, func(r *rand.Rand) {
		magic, p := int8(r.IntN(2)), pick(r, packings[:5])
		want := asLegacy(magic, randomEntries(r))
		var set []byte
		for chunk := range slices.Chunk(want, len(want)/(1+r.IntN(3))+1) {
			set = append(set, p.wrap(magic, messageSet(magic, chunk))...)
		}
		rules, codec := legacyRules(), p.codec
		rules.MaxBytes = 64 << 20
		if r.IntN(3) == 0 {
			codec = pick(r, allCodecs)
			rules.Recompress, rules.Codec = true, codec
		}

		b := mustAdmit(t, set, rules)
		wantEntries(t, b, want)
		if b.Codec() != codec || int64(b.MaxTimestamp()) != draft(want).MaxTimestamp || b.ProducerID() != -1 || int(b.LastOffset()) != len(want)-1 {
			t.Fatalf("wrong header: % x", b[:HeaderSize])
		}
	})
}

// kafka-python 3.0.12 wrote these. Its v0 lz4 has that format's wrong header checksum.
func TestMessageSetsOfARealClientAreConverted(t *testing.T) {
	for _, c := range []struct {
		magic int8
		codec Codec
		hex   string
	}{
		{0, None, "0000000000000000000000124d193dac00000000000161000000036f6e6500000000000000010000000ea7ec68030000ffffffffffffffff00000000000000020000000ee38a687600000000000000000000"},
		{0, Gzip, "00000000000000000000004da4c079500001ffffffff0000003f1f8b080033342e6b02ff63608003215f49db35601663229060cecf4b85ca300231dff23719cc0c0cffa1002ac3049279dc955186300600a98f70fc52000000"},
		{0, Snappy, "000000000000000000000061e18c65640002ffffffff0000005382534e415050590000000001000000010000003f520000190110124d193dac050f200161000000036f6e65050e340000010000000ea7ec68030000ff0d010d1a0002011a34e38a687600000000000000000000"},
		{0, LZ4, "00000000000000000000005faf697b0c0003ffffffff0000005104224d1860401a420000001600010051124d193dac0f00910161000000036f6e650e00e30000010000000ea7ec68030000ff010000170040000000021a00e0e38a68760000000000000000000000000000"},
		{1, None, "00000000000000000000001add93ece401000000018bcfe567ec0000000161000000036f6e65000000000000000100000016a0e10e1b01000000018bcfe56800ffffffffffffffff000000000000000200000016014cfc8e01000000018bcfe567e20000000000000000"},
		{1, Gzip, "0000000000000000000000626c9e383701010000000000000000ffffffff0000004c1f8b080033342e6b02ff63608003a9bb93df3c61043218bbcf3f4d7f0362240209e6fcbc54a80a90a4d882877cd23055190cffa100aa8209a482d1e74f1fdc9c4730e301e769aefb6a000000"},
		{1, Snappy, "000000000000000000000077e04c7fcb01020000000000000000ffffffff0000006182534e415050590000000001000000010000004d6a00001901381add93ece401000000018bcfe567ec01091c61000000036f6e650d25011d1016a0e10e1b01090126086800ff0d010d22200200000016014cfc8e11222467e20000000000000000"},
		{1, LZ4, "00000000000000000000007d5e54dbb601030000000000000000ffffffff0000006704224d1868406a00000000000000725000000016000100f0001add93ece401000000018bcfe567ec09008361000000036f6e652500001d005016a0e10e1b0900002600336800ff0100032200940200000016014cfc8e2200a067e2000000000000000000000000"},
	} {
		set, err := hex.DecodeString(c.hex)
		if err != nil {
			t.Fatal(err)
		}
		want := asLegacy(c.magic, threeEntries())
		want[1].key = nil
		b := mustAdmit(t, set, legacyRules())
		if wantEntries(t, b, want); b.Codec() != c.codec {
			t.Fatalf("v%d with %s was stored with %s", c.magic, c.codec, b.Codec())
		}
	}
}

func TestOldVersionsAlsoTakeV2Batches(t *testing.T) {
	wantEntries(t, mustAdmit(t, gzipPacking.encode(draft(threeEntries())), legacyRules()), threeEntries())
}

func TestTheSizeLimitIsOnEachMessageOfASet(t *testing.T) {
	want := make([]entry, 20)
	for i := range want {
		want[i] = entry{offset: int64(i), timestamp: -1, value: make([]byte, 100)}
	}
	rules := legacyRules()
	rules.MaxBytes = len(messageSet(0, want[:1]))
	wantEntries(t, mustAdmit(t, messageSet(0, want), rules), want)
}

func TestConvertedMessagesGetTheAppendTime(t *testing.T) {
	rules := legacyRules()
	rules.LogAppendTime = true
	b := mustAdmit(t, messageSet(0, []entry{{value: []byte("v")}}), rules)
	wantEntries(t, b, []entry{{timestamp: now, value: []byte("v")}})
}

func TestFaultyMessageSetsAreRefused(t *testing.T) {
	sound := func() []byte { return messageSet(1, threeEntries()) }
	one := func(change func([]byte)) []byte {
		raw := encodeMessage(1, 0, entry{key: []byte("k"), value: []byte("v")})
		change(raw)
		return resealedMessage(raw)
	}
	damaged := func(raw []byte) []byte { raw[atMessageCRC]++; return raw }
	const keySizeAt, valueSizeAt = 26, 31
	badLZ4 := packing{"", LZ4, func(b []byte) []byte { b = lz4Packing.pack(b); b[6]++; return b }}

	for _, c := range []struct {
		name  string
		set   []byte
		want  *kerr.Error
		rules func(*Rules)
	}{
		{"new version", sound(), kerr.InvalidRecord, func(r *Rules) { r.AllowLegacy = false }},
		{"wrong CRC", damaged(sound()), kerr.CorruptMessage, nil},
		{"wrong wrapper CRC", damaged(gzipPacking.wrap(1, sound())), kerr.CorruptMessage, nil},
		{"wrong inner CRC", gzipPacking.wrap(1, damaged(sound())), kerr.CorruptMessage, nil},
		{"cut off", sound()[:60], kerr.InvalidRecord, nil},
		{"cut off inside", gzipPacking.wrap(1, sound()[:60]), kerr.InvalidRecord, nil},
		{"mixed versions", append(sound(), messageSet(0, threeEntries())...), kerr.InvalidRecord, nil},
		{"followed by a batch", append(sound(), plainPacking.encode(draft(threeEntries()))...), kerr.InvalidRecord, nil},
		{"other version inside", gzipPacking.wrap(0, sound()), kerr.InvalidRecord, nil},
		{"wrapped twice", gzipPacking.wrap(1, gzipPacking.wrap(1, sound())), kerr.InvalidRecord, nil},
		{"empty wrapper", gzipPacking.wrap(1, nil), kerr.InvalidRecord, nil},
		{"null wrapper", encodeMessage(1, int8(Gzip), entry{}), kerr.InvalidRecord, nil},
		{"zstd", zstdPacking.wrap(1, sound()), kerr.UnsupportedCompressionType, nil},
		{"wrong lz4 header checksum in v1", badLZ4.wrap(1, sound()), kerr.InvalidRecord, nil},
		{"key past the message", one(func(b []byte) { b[keySizeAt+3] = 9 }), kerr.InvalidRecord, nil},
		{"value short of the message", one(func(b []byte) { b[valueSizeAt+3] = 0 }), kerr.InvalidRecord, nil},
		{"message too large", sound(), kerr.MessageTooLarge, func(r *Rules) { r.MaxBytes = 35 }},
		{"too large once inflated", gzipPacking.wrap(1, bytes.Repeat(sound(), 50)), kerr.MessageTooLarge, func(r *Rules) { r.MaxBytes, r.Recompress = 200, true }},
		{"null key when compacted", messageSet(0, []entry{{}}), kerr.InvalidRecord, func(r *Rules) { r.RequireKeys = true }},
		{"late", gzipPacking.wrap(1, messageSet(1, []entry{{timestamp: 2 * now}})), kerr.InvalidTimestamp, nil},
		{"append time", encodeMessage(1, flagLogAppendTime, entry{}), kerr.InvalidTimestamp, func(r *Rules) { r.LogAppendTime = true }},
	} {
		t.Run(c.name, func(t *testing.T) {
			rules := legacyRules()
			if c.rules != nil {
				c.rules(&rules)
			}
			_, err := Admit(c.set, rules)
			wantCode(t, err, c.want)
		})
	}
}
