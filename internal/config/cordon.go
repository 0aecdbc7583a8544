package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// CordonKey lists the data directories of a broker that get no new replicas.
	CordonKey = "cordoned.log.dirs"
	// AllDirs stands for all of them in that list.
	AllDirs = "*"
)

// CordonedDirs returns the entries of a value of [CordonKey].
func CordonedDirs(list string) []string {
	dirs := value{text: strings.TrimSpace(list)}.list()
	for i, dir := range dirs {
		dirs[i] = filepath.Clean(dir)
	}
	return dirs
}

// CheckCordonedDirs returns an error if cordoned names something else than dirs.
func CheckCordonedDirs(cordoned, dirs []string) error {
	for _, dir := range cordoned {
		if dir != AllDirs && !slices.Contains(dirs, dir) {
			return fmt.Errorf("%s is not among the broker's data directories (%s)", quote(dir), strings.Join(dirs, ", "))
		}
	}
	return nil
}

func checkCordon(v value) error {
	if v.has(AllDirs) && v.text != AllDirs {
		return errors.New("* stands for all directories, so it must stand alone")
	}
	return nil
}

func (l *loader) applyCordon(n *Node) error {
	p := l.set[CordonKey]
	if n.CordonedDirs = CordonedDirs(p.value); p.value == "" || p.value == AllDirs {
		return nil
	}
	dirs := slices.Clone(n.LogDirs)
	err := errors.Join(makeAbsolute(dirs), makeAbsolute(n.CordonedDirs))
	if err == nil {
		err = CheckCordonedDirs(n.CordonedDirs, dirs)
	}
	if err != nil {
		return p.errorf("%w", err)
	}
	return nil
}

func makeAbsolute(paths []string) (err error) {
	for i := 0; i < len(paths) && err == nil; i++ {
		paths[i], err = filepath.Abs(paths[i])
	}
	return err
}
