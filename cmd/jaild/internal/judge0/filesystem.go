package judge0

import (
	"archive/zip"
	"bytes"
	"slices"
	"time"

	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/internal/sandbox/transfer"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

const (
	// minDeflated is the size below which starting a compressor costs more than it saves.
	minDeflated = 4 << 10
	// maxLeftOut bounds the built files that are left out, since each is a pattern that
	// is tried on every file. Any more count as the run's own.
	maxLeftOut = 100
)

// A filesystem makes post_execution_filesystem: a zip of the working directory after
// a run. Every submission stores one, so it leaves out what was built, which for a
// short program in Go or Rust is megabytes.
type filesystem struct {
	collection nsjail.Collection
	// compiled holds the source files that only the compiler gets.
	compiled []nsjail.File
}

// newFilesystem makes room for the submitted files, and for the operator's output
// limit beyond them.
func newFilesystem(rules engine.Rules, submitted []nsjail.File, program *runner.Program, cmd nsjail.Cmd) filesystem {
	fs := filesystem{collection: nsjail.Collection{Patterns: []string{"."}, Bytes: rules.Max.OutputBytes}}
	_, cmd = program.Command(cmd)
	given, isSubmitted := namesOf(cmd.In), namesOf(submitted)
	for _, f := range submitted {
		if given[f.Name] {
			fs.collection.Bytes += int64(len(f.Data))
		} else {
			fs.compiled = append(fs.compiled, f)
		}
	}
	built := slices.DeleteFunc(cmd.In, func(f nsjail.File) bool { return isSubmitted[f.Name] })
	for _, f := range built[:min(len(built), maxLeftOut)] {
		fs.collection.Patterns = append(fs.collection.Patterns, "!"+transfer.QuotePattern(f.Name))
	}
	return fs
}

func namesOf(files []nsjail.File) map[string]bool {
	names := map[string]bool{}
	for _, f := range files {
		names[f.Name] = true
	}
	return names
}

// archive returns the zip of the files that a run left.
func (fs filesystem) archive(left []nsjail.File) ([]byte, error) {
	isLeft := namesOf(left)
	compiled := slices.DeleteFunc(slices.Clone(fs.compiled), func(f nsjail.File) bool { return isLeft[f.Name] })
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for _, f := range slices.Concat(compiled, left) {
		header := &zip.FileHeader{Name: f.Name, Modified: time.Now().UTC()}
		header.SetMode(f.Mode)
		if len(f.Data) >= minDeflated {
			header.Method = zip.Deflate
		}
		content, err := w.CreateHeader(header)
		if err != nil {
			return nil, err
		} else if _, err := content.Write(f.Data); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return archive.Bytes(), err
}
