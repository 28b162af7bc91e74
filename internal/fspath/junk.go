package fspath

import (
	"slices"
	"strings"
)

// IsJunk reports whether a name is one that file managers, editors and interpreters
// leave behind in a problem's folder.
func IsJunk(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasSuffix(name, "~") ||
		slices.Contains([]string{"__macosx", "__pycache__", "thumbs.db", "desktop.ini"}, strings.ToLower(name))
}
