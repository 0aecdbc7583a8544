package registry

// guidIndex finds definitions in the order of their coming. Most guids have only one,
// which needs no list.
type guidIndex struct {
	first map[guid]*definition
	later map[guid][]*definition
}

func newGUIDIndex() guidIndex {
	return guidIndex{first: map[guid]*definition{}, later: map[guid][]*definition{}}
}

func (x guidIndex) find(g guid) []*definition {
	if x.first[g] == nil {
		return nil
	}
	return append([]*definition{x.first[g]}, x.later[g]...)
}

func (x guidIndex) add(g guid, d *definition) {
	if x.first[g] == nil {
		x.first[g] = d
	} else {
		x.later[g] = append(x.later[g], d)
	}
}

func (x guidIndex) drop(g guid, d *definition) {
	if x.first[g] == d {
		if delete(x.first, g); len(x.later[g]) == 0 {
			return
		}
		d = x.later[g][0]
		x.first[g] = d
	}
	drop(x.later, g, d)
}
