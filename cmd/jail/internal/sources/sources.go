// Package sources makes a [runner.Source] of the files and directories that a user
// names on the command line: it decides where in /box each of them goes.
package sources

import (
	"errors"
	"path/filepath"

	"github.com/jail/jail/cmd/internal/flags"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// WithFiles adds files and directories of the host to source. A single one goes to
// the top of /box. Several keep their relative paths, so that they find one another.
// An Entry that is written as a path on the host becomes its path within /box.
func WithFiles(source runner.Source, hosts ...string) runner.Source {
	entry := source.Entry
	for _, host := range hosts {
		name := filepath.Base(host)
		if len(hosts) > 1 && filepath.IsLocal(host) {
			name = filepath.Clean(host)
		} else if len(hosts) == 1 && flags.IsDir(host) {
			name = "."
		}
		source.Files = append(source.Files, nsjail.File{Name: name, Host: host})
		if within, ok := pathWithin(host, entry); ok {
			source.Entry = filepath.Join(name, within)
		}
	}
	return source
}

// pathWithin returns name relative to top, if it exists and is top or lies beneath it.
func pathWithin(top, name string) (string, bool) {
	if !flags.Exists(name) {
		return "", false
	}
	top, errTop := filepath.Abs(top)
	name, errName := filepath.Abs(name)
	within, err := filepath.Rel(top, name)
	return within, errors.Join(errTop, errName, err) == nil && filepath.IsLocal(within)
}
