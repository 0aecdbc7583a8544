package broker

// firstEntries is how many of a session's partitions a consumer's fetch starts with.
const firstEntries = 512

// backlog is the partitions of a session that are due, and whose turn comes later. A
// consumer that is behind in thousands fills each reply from a few, and would otherwise
// pay for them all with every request. Any left unread stay due, and move up.
type backlog struct {
	session *session
	entries []*sessionEntry
}

// putOffBacklog returns the entries to start with. A session's first reply is about all
// its partitions, and each fetch of a follower says where it stands in them.
func (f *fetch) putOffBacklog(use sessionUse, due []*sessionEntry) []*sessionEntry {
	if len(due) <= firstEntries || !use.incremental || f.fromFollower() {
		return due
	}
	f.backlog.session, f.backlog.entries = use.session, append(f.backlog.entries, due[firstEntries:]...)
	return due[:firstEntries]
}

// takeBacklog adds it to the items, and reports whether there are more of them now.
func (f *fetch) takeBacklog() bool {
	b, before := &f.backlog, len(f.items)
	if len(b.entries) == 0 {
		return false
	}
	b.session.mu.Lock()
	f.takeEntries(b.session, b.entries)
	b.session.mu.Unlock()
	b.entries = reset(b.entries)
	for i := before; i < len(f.items); i++ {
		f.lookUp(&f.items[i])
	}
	return len(f.items) > before
}
