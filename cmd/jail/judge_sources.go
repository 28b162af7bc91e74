package main

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/jail/jail/internal/compare"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// sourceFile puts a file, or the content of a folder, at the top of /box.
func sourceFile(host string) nsjail.File {
	if isDir(host) {
		return nsjail.File{Name: ".", Host: host}
	}
	return nsjail.File{Host: host}
}

// solution applies --entry to folders only, so that they can be judged beside files.
func (j *judging) solution(host string) runner.Source {
	source := runner.Source{Language: j.language, Files: []nsjail.File{sourceFile(host)}}
	if j.entry != "" && isDir(host) {
		source.Entry = j.entry
		if within, err := filepath.Rel(host, j.entry); err == nil && filepath.IsLocal(within) && exists(j.entry) {
			source.Entry = within // it was spelled as on the host
		}
	}
	return source
}

// testlibSource is a checker, with the testlib.h that lies beside it.
func testlibSource(host string) (runner.Source, error) {
	if _, err := os.Stat(host); err != nil {
		return runner.Source{}, errors.Unwrap(err)
	}
	source := runner.Source{Files: []nsjail.File{sourceFile(host)}}
	if header := filepath.Join(filepath.Dir(host), "testlib.h"); !isDir(host) && exists(header) {
		source.Files, source.Entry = append(source.Files, nsjail.File{Host: header}), filepath.Base(host)
	}
	return source, nil
}

func tolerance(text string) (float64, error) {
	value, ok := compare.Number([]byte(strings.TrimSpace(text)))
	if !ok || value <= 0 {
		return 0, errors.New("write a number above 0, such as 1e-6")
	}
	return value, nil
}

func jobCount(text string) (int, error) {
	count, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || count < 1 {
		return 0, errors.New("write a whole number above 0, such as 4")
	}
	return count, nil
}
