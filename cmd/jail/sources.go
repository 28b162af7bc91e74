package main

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/jail/jail/cmd/internal/flags"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// withFiles gives source the files and directories of the host. One alone goes to the
// top of /box. Several keep their places, so that they find one another.
func withFiles(source runner.Source, hosts ...string) runner.Source {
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
			source.Entry = filepath.Join(name, within) // it was spelled as on the host
		}
	}
	return source
}

// flagsFor says what is unclear, and which flags would settle it.
func flagsFor(unclear *toolchain.UnclearError) string {
	switch {
	case !unclear.Language:
		return unclear.Reason + ": name the main file with --entry"
	case !unclear.Entry:
		return unclear.Reason + ": name one that `jail profiles` lists with --lang"
	}
	return unclear.Reason + ": name the main file with --entry, or the language with --lang"
}

// pathWithin returns the way from top to a file that is there.
func pathWithin(top, name string) (string, bool) {
	if !flags.Exists(name) {
		return "", false
	}
	top, errTop := filepath.Abs(top)
	name, errName := filepath.Abs(name)
	within, err := filepath.Rel(top, name)
	return within, errors.Join(errTop, errName, err) == nil && filepath.IsLocal(within)
}

// testlibSource is a checker, with the testlib.h that lies beside it.
func testlibSource(host string) (runner.Source, error) {
	if _, err := os.Stat(host); err != nil {
		return runner.Source{}, errors.Unwrap(err)
	}
	source := withFiles(runner.Source{}, host)
	header := filepath.Join(filepath.Dir(host), "testlib.h")
	if flags.IsDir(host) || !flags.Exists(header) {
		return source, nil
	}
	if include := toolchain.IncludeFlags(filepath.Ext(host)); include != nil {
		source.Files = append(source.Files, nsjail.File{Host: header})
		source.Entry = filepath.Base(host)
		source.CompilerFlags = include // for those who write <testlib.h>
	}
	return source, nil
}
