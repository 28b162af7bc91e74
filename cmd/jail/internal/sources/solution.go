package sources

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/jail/jail/runner"
)

// Solution returns the source that a file, a directory or a zip holds. The entry
// applies only to the last two, so that they can be judged beside single files.
// tests lists the problem's, by name. A zip that is unusable gives a toolchain.SourceError.
func Solution(host, language, entry string, tests func() []string) (runner.Source, error) {
	info, err := statSolution(host)
	if err != nil {
		return runner.Source{}, err
	}
	source := runner.Source{Language: language, Entry: entry}
	if !info.IsDir() && isZip(host) {
		return withZip(source, host, tests())
	} else if !info.IsDir() {
		source.Entry = ""
	} else if archive := onlyZipIn(host); archive != "" {
		return withZip(source, archive, tests())
	}
	return WithFiles(source, host), nil
}

func statSolution(host string) (fs.FileInfo, error) {
	info, err := os.Stat(host)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, errors.New("it does not exist")
	case err != nil:
		return nil, fmt.Errorf("it cannot be read: %w", errors.Unwrap(err))
	case !info.IsDir() && !info.Mode().IsRegular():
		return nil, errors.New("it is neither a file nor a folder")
	}
	return info, nil
}

// onlyZipIn returns the zip of a directory that holds nothing else, or "". A course's web
// site hands over each student's upload in such a directory.
func onlyZipIn(dir string) string {
	entries, err := os.ReadDir(dir)
	entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return isLitter(entry.Name()) })
	if err != nil || len(entries) != 1 || !entries[0].Type().IsRegular() || !isZip(entries[0].Name()) {
		return "" // The runner reports a directory that cannot be read.
	}
	return filepath.Join(dir, entries[0].Name())
}
