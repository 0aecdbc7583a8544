//go:build linux

package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

type report struct {
	notes  []string
	tables []*table
}

// A table has a row for each figure and a column for each thing compared.
type table struct {
	title   string
	columns []string
	// peer is the column that those before it are divided by.
	peer  int
	rows  []string
	cells map[cell]samples
}

type cell struct {
	row    string
	column int
}

func (r *report) note(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

// table returns the table with this title, which it makes on first use.
func (r *report) table(title string, columns ...string) *table {
	if i := slices.IndexFunc(r.tables, func(t *table) bool { return t.title == title }); i >= 0 {
		return r.tables[i]
	}
	t := &table{title: title, columns: columns, peer: len(columns) - 1, cells: map[cell]samples{}}
	r.tables = append(r.tables, t)
	return t
}

// comparison returns a table with a column for each contestant.
func (b *bench) comparison(title string) *table { return b.report.comparison(title, b.contestants) }

func (b *bench) durableComparison(title string) *table {
	return b.report.comparison(title, b.durableContestants())
}

func (r *report) comparison(title string, contestants []contestant) *table {
	var columns []string
	for _, c := range contestants {
		columns = append(columns, string(c))
	}
	return r.table(title, columns...)
}

func (t *table) add(row string, column int, value float64) {
	if !slices.Contains(t.rows, row) {
		t.rows = append(t.rows, row)
	}
	t.cells[cell{row, column}] = append(t.at(row, column), value)
}

func (t *table) at(row string, column int) samples { return t.cells[cell{row, column}] }

func (t *table) ratio(row string, column, peer int) samples {
	return t.at(row, column).over(t.at(row, peer))
}

func (r *report) writeTables(w io.Writer) {
	fmt.Fprintln(w, strings.Join(r.notes, "\n"))
	for _, t := range r.tables {
		if len(t.rows) > 0 {
			t.write(w)
		}
	}
}

func (t *table) write(w io.Writer) {
	line := func(cells []string) { fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | ")) }
	header := append([]string{""}, t.columns...)
	for _, column := range t.columns[:t.peer] {
		header = append(header, column+" ÷ "+t.columns[t.peer])
	}
	fmt.Fprintf(w, "\n### %s\n\n", t.title)
	line(header)
	line(append([]string{"---"}, slices.Repeat([]string{"--:"}, len(header)-1)...))
	for _, row := range t.rows {
		cells := []string{row}
		for column := range t.columns {
			cells = append(cells, t.at(row, column).String())
		}
		for column := range t.peer {
			cells = append(cells, t.ratio(row, column, t.peer).String())
		}
		line(cells)
	}
}
