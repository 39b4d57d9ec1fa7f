package schema

import "slices"

// rootSpaces returns the namespaces of the files that were asked for. A wrapper, which
// declares no element, also stands for those that it imports.
func rootSpaces(named []*file) map[string]bool {
	spaces := map[string]bool{}
	seen := map[*file]bool{}
	pending := slices.Clone(named)
	for i := 0; i < len(pending); i++ {
		f := pending[i]
		if seen[f] {
			continue
		}
		seen[f] = true
		spaces[f.target] = true
		whole := f.withIncluded()
		if slices.ContainsFunc(whole, (*file).declaresElement) {
			continue
		}
		for _, part := range whole {
			pending = append(pending, part.imported...)
			// An import need not name a file.
			for space := range part.imports {
				spaces[space] = true
			}
		}
	}
	return spaces
}

// withIncluded returns f and all that it includes, at any depth.
func (f *file) withIncluded() []*file {
	all := []*file{f}
	seen := map[*file]bool{f: true}
	for i := 0; i < len(all); i++ {
		for _, included := range all[i].included {
			if !seen[included] {
				seen[included] = true
				all = append(all, included)
			}
		}
	}
	return all
}

func (f *file) declaresElement() bool { return child(f.root, "element") != nil }
