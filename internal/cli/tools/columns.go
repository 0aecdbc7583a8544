package tools

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/klamm-io/klamm/internal/kafka"
)

// column is one column of a table that is laid out as Kafka's tools do it.
type column struct {
	title string
	width int
	// grows widens it to its longest cell.
	grows  bool
	hidden bool
}

// layOut returns the line of titles and a line for each row. Cells are padded to
// their column's width, with gap between them.
func layOut(columns []column, rows [][]string, gap string) (lines []string) {
	length := func(s string) int { return len(utf16.Encode([]rune(s))) }
	titles, widths := make([]string, len(columns)), make([]int, len(columns))
	for i, c := range columns {
		titles[i], widths[i] = c.title, c.width
		for _, row := range rows {
			if c.grows {
				widths[i] = max(widths[i], length(row[i]))
			}
		}
	}
	for _, row := range slices.Concat([][]string{titles}, rows) {
		var cells []string
		for i, cell := range row {
			if !columns[i].hidden {
				cells = append(cells, cell+strings.Repeat(" ", max(widths[i]-length(cell), 0)))
			}
		}
		lines = append(lines, strings.Join(cells, gap))
	}
	return lines
}

// printBlock prints an empty line and a table.
func (t *terminal) printBlock(columns []column, rows [][]string) {
	t.println("\n" + strings.Join(layOut(columns, rows, " "), "\n"))
}

// numberOr spells an offset or an epoch, of which a negative one is absent.
func numberOr[T ~int16 | ~int32 | ~int64](n T, absent string) string {
	if n < 0 {
		return absent
	}
	return strconv.FormatInt(int64(n), 10)
}

// partitionHashCode is that of Java's TopicPartition.
func partitionHashCode(p kafka.TopicPartition) int32 { return 31*(31+p.Index) + javaHash(p.Topic) }
