// Package scripts runs the command lines in testdata/*.txtar on real processes.
package scripts
