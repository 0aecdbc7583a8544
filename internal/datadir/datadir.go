// Package datadir claims a directory for a node: it checks whose the directory
// is, locks it, and marks a new one as ours.
package datadir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strconv"

	"github.com/magiconair/properties"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/vfs"
)

const (
	identityName     = "klamm.properties"
	lockName         = ".lock"
	formatVersion    = 1
	maxIdentityBytes = 64 << 10
	preamble         = "# Written by Klamm. Do not edit.\nversion=%d\n"
)

// Identity says whose a directory is.
type Identity struct {
	ClusterID string
	NodeID    kafka.NodeID
	// DiskID is the directory's own, and is new when the directory has been wiped.
	DiskID string
}

// Inspect reads a directory's identity, and changes nothing. A directory that is
// missing or was never used has none. One that is Apache Kafka's, or in a later
// format, is an error.
func Inspect(fsys vfs.FS, dir string) (id Identity, found bool, err error) {
	path := filepath.Join(dir, identityName)
	text, err := vfs.ReadFile(fsys, path, maxIdentityBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return Identity{}, false, refuseApache(fsys, dir)
	}
	if err != nil {
		return Identity{}, false, fmt.Errorf("cannot use data directory %s: %w", dir, err)
	}
	p, err := parse(text)
	if err != nil {
		return Identity{}, false, fmt.Errorf("%s is damaged: %w", path, err)
	}
	version := p.GetInt("version", 0)
	if version > formatVersion {
		return Identity{}, false, fmt.Errorf("data directory %s has format version %d, and this Klamm reads version %d: run a later release",
			dir, version, formatVersion)
	}
	node, err := strconv.ParseInt(p.GetString("node.id", ""), 10, 32)
	id = Identity{ClusterID: p.GetString("cluster.id", ""), NodeID: kafka.NodeID(node), DiskID: p.GetString("disk.id", "")}
	if err != nil || version < 1 || id.ClusterID == "" || id.DiskID == "" {
		return Identity{}, false, fmt.Errorf("%s is damaged: it must give version, cluster.id, node.id and disk.id", path)
	}
	return id, true, nil
}

func parse(text []byte) (*properties.Properties, error) {
	return (&properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}).LoadBytes(text)
}

func refuseApache(fsys vfs.FS, dir string) error {
	entries, err := fsys.List(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot use data directory %s: %w", dir, err)
	}
	for _, e := range entries {
		switch e.Name {
		case "meta.properties", "recovery-point-offset-checkpoint", ".kafka_cleanshutdown":
			return fmt.Errorf("data directory %s is Apache Kafka's (it has %s): set log.dirs to a directory of Klamm's own", dir, e.Name)
		case "version-2":
			return fmt.Errorf("data directory %s is Apache ZooKeeper's (it has %s): set dataDir to a directory of Klamm's own", dir, e.Name)
		}
	}
	return nil
}

// Lock makes the directory if need be, and keeps other processes out of it.
func Lock(fsys vfs.FS, dir string) (io.Closer, error) {
	if err := vfs.MkdirAll(fsys, dir); err != nil {
		return nil, fmt.Errorf("cannot make data directory %s: %w", dir, err)
	}
	lock, err := fsys.Lock(filepath.Join(dir, lockName))
	if errors.Is(err, vfs.ErrLocked) {
		return nil, fmt.Errorf("data directory %s is locked by another process: stop that one, or set log.dirs to another directory", dir)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot lock data directory %s: %w", dir, err)
	}
	return lock, nil
}

// Mark durably gives a locked, unused directory to a node.
func Mark(fsys vfs.FS, dir string, id Identity) error {
	text := fmt.Sprintf(preamble+"cluster.id=%s\nnode.id=%d\ndisk.id=%s\n", formatVersion, id.ClusterID, id.NodeID, id.DiskID)
	return vfs.ReplaceFile(fsys, filepath.Join(dir, identityName), []byte(text))
}
