package tools

import (
	"debug/buildinfo"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

const (
	// anchorName is what every name in a linked directory leads to: a link to the
	// binary, or a copy. It tells our links from others, and moves them all at once.
	anchorName  = ".klamm"
	mainPackage = "github.com/klamm-io/klamm/cmd/klamm"
)

// Linked says what [Link] did.
type Linked struct {
	Names int
	// Copied is true if the binary was a temporary one, as under go run.
	Copied bool
}

// Link fills dir with every tool's names, which lead to binary. If one of them is
// taken by anything but an earlier link, it changes nothing.
func Link(dir, binary string) (Linked, error) {
	binary, err := filepath.EvalSymlinks(binary)
	if err != nil {
		return Linked{}, err
	}
	var names, missing, taken []string
	for _, tool := range All() {
		names = append(names, tool.Name, tool.Name+".sh")
	}
	anchor := filepath.Join(dir, anchorName)
	if _, err := os.Stat(anchor); err == nil && !isKlamm(anchor) {
		taken = append(taken, anchorName)
	}
	for _, name := range names {
		switch target, err := os.Readlink(filepath.Join(dir, name)); {
		case errors.Is(err, fs.ErrNotExist):
			missing = append(missing, name)
		case target != anchorName:
			taken = append(taken, name)
		}
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return Linked{}, err
	}
	if len(taken) > 0 {
		return Linked{}, fmt.Errorf("%s has files that are not Klamm's, so nothing was changed: %s (choose another directory)", dir, strings.Join(taken, ", "))
	}

	done := Linked{Names: len(names), Copied: isTemporary(binary)}
	if err := placeAnchor(anchor, binary, done.Copied); err != nil {
		return Linked{}, err
	}
	for _, name := range missing {
		if err := os.Symlink(anchorName, filepath.Join(dir, name)); err != nil {
			return Linked{}, err
		}
	}
	// The binary itself is often there under this name.
	if err := os.Symlink(anchorName, filepath.Join(dir, "klamm")); err != nil && !errors.Is(err, fs.ErrExist) {
		return Linked{}, err
	}
	return done, nil
}

func isKlamm(path string) bool {
	info, err := buildinfo.ReadFile(path)
	return err == nil && info.Path == mainPackage
}

// isTemporary recognises the work directory and the cache of go run.
func isTemporary(binary string) bool {
	return regexp.MustCompile(`/go-build\d+/b\d+/|/[0-9a-f]{64}-d/`).MatchString(filepath.ToSlash(binary))
}

// placeAnchor replaces the anchor in one step, so that no tool ever lacks it.
func placeAnchor(anchor, binary string, copyIt bool) (err error) {
	own, err := os.Stat(binary)
	if err != nil {
		return err
	}
	if present, err := os.Lstat(anchor); err == nil && os.SameFile(present, own) {
		return nil
	}
	next := fmt.Sprintf("%s.%d", anchor, os.Getpid())
	if copyIt {
		err = copyProgram(next, binary)
	} else {
		err = os.Symlink(binary, next)
	}
	if errors.Is(err, fs.ErrExist) {
		return err
	}
	if err == nil {
		err = os.Rename(next, anchor)
	}
	if err != nil {
		_ = os.Remove(next)
	}
	return err
}

func copyProgram(to, from string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o777)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Sync(), out.Close())
}
