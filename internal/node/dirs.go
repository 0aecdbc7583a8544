package node

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/datadir"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/log"
)

const metadataName = "__cluster_metadata"

func metadataDir(cfg *config.Node) string { return filepath.Join(cfg.MetadataDir, metadataName) }

// claim is what the node's directories say of it.
type claim struct {
	clusterID string
	diskIDs   []string // one for each of log.dirs
}

// claimDirs locks the node's directories and marks the new ones. It changes none
// of them unless all are fit for this node, whose id it settles.
func (n *Node) claimDirs() (claim, error) {
	cfg, fsys := n.opts.Config, n.opts.FS
	paths := slices.Concat(cfg.LogDirs, []string{cfg.MetadataDir})
	for i, path := range paths {
		var err error
		if paths[i], err = filepath.Abs(path); err != nil {
			return claim{}, fmt.Errorf("cannot use data directory %s: %w", path, err)
		}
	}
	cfg.LogDirs, cfg.MetadataDir = paths[:len(cfg.LogDirs)], paths[len(cfg.LogDirs)]
	// The metadata's directory is marked first, so no crash leaves it the only new one.
	paths = append([]string{cfg.MetadataDir}, cfg.LogDirs...)
	if at := slices.Index(cfg.LogDirs, cfg.MetadataDir); at >= 0 {
		paths = slices.Delete(paths, 1+at, 2+at)
	}

	if _, _, err := n.inspect(paths); err != nil {
		return claim{}, err
	}
	for _, path := range paths {
		lock, err := datadir.Lock(fsys, path)
		if err != nil {
			return claim{}, err
		}
		n.onClose(lock.Close)
	}
	// Another process may have come and gone before we had the locks.
	ids, clusterID, err := n.inspect(paths)
	if err != nil {
		return claim{}, err
	}
	if clusterID == "" {
		clusterID = kafka.RandomID()
	}
	c := claim{clusterID: clusterID}
	for i, path := range paths {
		if ids[i].DiskID == "" {
			if ids[i], err = datadir.Mark(fsys, path, clusterID, cfg.NodeID); err != nil {
				return claim{}, fmt.Errorf("cannot use data directory %s: %w", path, err)
			}
		}
		// A process that was killed may have left the mark unsynced.
		if err := fsys.SyncDir(path); err != nil {
			return claim{}, fmt.Errorf("cannot use data directory %s: %w", path, err)
		}
		if slices.Contains(cfg.LogDirs, path) {
			c.diskIDs = append(c.diskIDs, ids[i].DiskID)
		}
	}
	return c, nil
}

// inspect reads the directories' identities, which must agree.
func (n *Node) inspect(paths []string) (ids []datadir.Identity, clusterID string, err error) {
	cfg := n.opts.Config
	ids = make([]datadir.Identity, len(paths))
	var first string
	for i, path := range paths {
		id, found, err := datadir.Inspect(n.opts.FS, path)
		if err != nil {
			return nil, "", err
		}
		if !found {
			continue
		}
		if first == "" {
			if first, clusterID = path, id.ClusterID; !cfg.NodeIDSet {
				cfg.NodeID = id.NodeID
			}
		}
		twin := slices.IndexFunc(ids, func(other datadir.Identity) bool { return other.DiskID == id.DiskID })
		switch {
		case id.NodeID != cfg.NodeID:
			return nil, "", fmt.Errorf("data directory %s belongs to node %d, and this is node %d: set node.id=%d, or use another directory",
				path, id.NodeID, cfg.NodeID, id.NodeID)
		case id.ClusterID != clusterID:
			return nil, "", fmt.Errorf("data directory %s belongs to cluster %s, and %s to cluster %s", path, id.ClusterID, first, clusterID)
		case twin >= 0:
			return nil, "", fmt.Errorf("data directories %s and %s are the same, or one is a copy of the other", paths[twin], path)
		}
		ids[i] = id
	}
	return ids, clusterID, n.checkMetadata(paths, ids)
}

// checkMetadata refuses to start on empty metadata beside directories that are in
// use, as all their partitions would be set aside. The first path is the metadata's.
func (n *Node) checkMetadata(paths []string, ids []datadir.Identity) error {
	hasMetadata := func(path string) bool {
		_, err := n.opts.FS.List(filepath.Join(path, metadataName))
		return !errors.Is(err, fs.ErrNotExist)
	}
	if at := slices.IndexFunc(paths, hasMetadata); at > 0 {
		return fmt.Errorf("the cluster's metadata is in %s, and not in %s: list that directory first in log.dirs, or set metadata.log.dir to it",
			paths[at], paths[0])
	}
	if at := slices.IndexFunc(ids, func(id datadir.Identity) bool { return id.DiskID != "" }); at > 0 {
		return fmt.Errorf("data directory %s is in use, but %s, which should hold the cluster's metadata, is missing or empty: "+
			"bring it back, or start anew with empty directories", paths[at], paths[0])
	}
	return nil
}

func (n *Node) openStores() ([]*log.Store, error) {
	files := log.NewFileCache(n.opts.FS, segmentFileLimit())
	var stores []*log.Store
	for _, dir := range n.opts.Config.LogDirs {
		store, err := log.Open(log.Options{FS: n.opts.FS, Dir: dir, Files: files, Logger: n.opts.Logger, Tuning: n.opts.Tuning})
		if err != nil {
			return nil, fmt.Errorf("cannot open data directory %s: %w", dir, err)
		}
		n.onClose(store.Close)
		stores = append(stores, store)
	}
	return stores, nil
}

// segmentFileLimit gives segments half of the process's file descriptors, up to a
// point, and leaves the rest to connections.
func segmentFileLimit() int {
	const least, most = 32, 32 << 10
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return least
	}
	return int(min(max(limit.Cur/2, least), most))
}
