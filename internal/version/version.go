// Package version says which build of Tenure is running. It imports no other
// package of Tenure.
package version

import "runtime/debug"

const module = "github.com/tenure/tenure"

// String returns the version of Tenure's module, as the go command stamped it
// from a tag or a commit, or "devel" for a build that has none. In a program
// that embeds a node it is still Tenure's version, not the program's.
func String() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "devel"
	}
	for _, m := range append(info.Deps, &info.Main) {
		if m.Path == module && m.Version != "" && m.Version != "(devel)" {
			return m.Version
		}
	}
	return "devel"
}
