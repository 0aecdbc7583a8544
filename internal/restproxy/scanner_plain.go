package restproxy

import (
	"encoding/binary"
	"math/bits"
)

// These pass over the commonest JSON eight bytes at a time. They never say what is
// wrong, and leave all that they do not know to the scanner.

const (
	wordBytes   = 8
	ones, highs = 0x0101010101010101, 0x8080808080808080
)

// plainInWord counts the bytes before the first quote, backslash or control character.
func plainInWord(text []byte) int {
	word := binary.LittleEndian.Uint64(text)
	// Taking c from each byte sets the high bit of the first one that is below c.
	return bits.TrailingZeros64(((word-' '*ones)|((word^'"'*ones)-ones)|((word^'\\'*ones)-ones))&^word&highs) / 8
}

// digitsInWord counts the digits that the word starts with.
func digitsInWord(text []byte) int {
	word := binary.LittleEndian.Uint64(text) ^ '0'*ones
	return bits.TrailingZeros64(((word+(0x80-10)*ones)|word)&highs) / 8
}

// plainBytes is plainInWord for a text of any length.
func plainBytes(text []byte) (n int) {
	for ; n+wordBytes <= len(text); n += wordBytes {
		if plain := plainInWord(text[n:]); plain < wordBytes {
			return n + plain
		}
	}
	for n < len(text) && text[n] >= ' ' && text[n] != '"' && text[n] != '\\' {
		n++
	}
	return n
}

// plainMembers passes over the members of an object from the quote at start on, as long
// as they are strings and whole numbers with no blank, escape or sign. It returns the
// end of the last one's value, or start.
func plainMembers(text []byte, start int) int {
	// Up to last, there is a word to read and the few bytes that may follow it.
	last := len(text) - 2*wordBytes
	for at, end := start, start; ; at++ {
		if at > last || text[at] != '"' {
			return end
		}
		at++
		for n := wordBytes; n == wordBytes && at <= last; at += n {
			n = plainInWord(text[at:])
		}
		if at > last || text[at] != '"' || text[at+1] != ':' {
			return end
		}
		switch at += 2; {
		case text[at] == '"':
			at++
			for n := wordBytes; n == wordBytes && at <= last; at += n {
				n = plainInWord(text[at:])
			}
			if text[at] != '"' {
				return end
			}
			at++
		case text[at]-'1' < 9:
			for n := wordBytes; n == wordBytes && at <= last; at += n {
				n = digitsInWord(text[at:])
			}
		case text[at] == '0':
			at++
		default:
			return end
		}
		switch text[at] {
		case ',':
			end = at
		case '}':
			return at
		default:
			return end
		}
	}
}
