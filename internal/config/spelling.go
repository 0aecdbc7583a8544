package config

import "strings"

// longestCompared bounds the work that one misspelt name can cause.
const longestCompared = 256

// fold drops what tells near-miss spellings apart: case and the kind of separator.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '.' || r == '-' || r == '_' {
			return -1
		}
		return r
	}, strings.ToLower(name))
}

// Nearest returns the known name that name most likely stands for, or "" if
// even the nearest differs in more than half its letters.
func Nearest(name string, known []string) string {
	if len(name) > longestCompared {
		return ""
	}
	folded := fold(name)
	best, bestDistance := "", 0
	for _, candidate := range known {
		other := fold(candidate)
		d := editDistance(folded, other)
		if 2*d > max(len(folded), len(other)) {
			continue
		}
		if best == "" || d < bestDistance || d == bestDistance && candidate < best {
			best, bestDistance = candidate, d
		}
	}
	return best
}

// editDistance counts the insertions, deletions and replacements from a to b.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
