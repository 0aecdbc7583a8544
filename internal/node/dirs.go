package node

import (
	"fmt"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/datadir"
	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/log"
)

func metadataDir(cfg *config.Node) string {
	return filepath.Join(cfg.MetadataDir, "__cluster_metadata")
}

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
	if slices.Contains(cfg.LogDirs, cfg.MetadataDir) {
		paths = cfg.LogDirs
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
		if i < len(cfg.LogDirs) {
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
	return ids, clusterID, nil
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
