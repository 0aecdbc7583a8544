package node

import "golang.org/x/sys/unix"

// The process's file descriptors are shared out, so that clients cannot take those
// that the logs need.

func descriptorLimit() int {
	const least, most = 64, 1 << 30
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return least
	}
	return int(min(max(limit.Cur, least), most))
}

func segmentFileLimit() int { return min(descriptorLimit()/2, 32<<10) }

// connectionLimit leaves a quarter for other nodes, and for files that are in use.
func connectionLimit() int { return (descriptorLimit() - segmentFileLimit()) / 4 * 3 }
