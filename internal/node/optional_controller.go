package node

import (
	"context"
	"path/filepath"
	"strings"
	"time"

	"github.com/klamm-io/klamm/internal/datadir"
)

// controllerPatience is for a controller that is started at the same moment.
const controllerPatience, controllerPoll = time.Second, 50 * time.Millisecond

// settleOptionalController makes a node with zookeeper.connect.optional a lone one,
// unless it has been a broker of those controllers, or is new and one of them is up.
func (n *Node) settleOptionalController(ctx context.Context) error {
	cfg, fsys := n.opts.Config, n.opts.FS
	if _, err := fsys.List(filepath.Join(cfg.MetadataDir, metadataName)); err != nil {
		var formatted bool
		for _, dir := range cfg.LogDirs {
			if _, used, err := datadir.Inspect(fsys, dir); used || err != nil {
				return err
			}
			_, found, err := datadir.Formatted(fsys, dir)
			if err != nil {
				return err
			}
			formatted = formatted || found
		}
		if !formatted && n.findsController(ctx) || ctx.Err() != nil {
			return ctx.Err()
		}
	}
	n.opts.Logger.Info("this node is a cluster by itself; to join the controller instead, start that first and empty the data directories",
		"zookeeper.connect", strings.Join(cfg.Controllers, ","))
	cfg.Controllers, cfg.IsController = nil, true
	return nil
}

func (n *Node) findsController(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, controllerPatience)
	defer cancel()
	for {
		for _, address := range n.opts.Config.Controllers {
			if conn, err := n.opts.Dial(ctx, address); err == nil {
				_ = conn.Close()
				return true
			}
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(controllerPoll):
		}
	}
}
