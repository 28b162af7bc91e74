package nsjail

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/jail/jail/internal/sandbox/transfer"
)

// A Collection chooses files that a program may leave in /box, such as its reports.
// Unlike with [Cmd.Out], nothing that the program does can make it fail. No link is
// followed, and only regular files are read: at most 1,000, whose paths take at most
// 64 KiB together. The rest are named in [Result.OmittedFiles].
type Collection struct {
	// Patterns are paths within /box. Each part is one of [path.Match], or ** for any
	// number of directories. A directory stands for all that is in it. A pattern that
	// starts with ! leaves out what it matches. Nil chooses nothing.
	Patterns []string
	// Bytes bounds the content of all the files together. They are taken in the order
	// of their names, and one that does not fit is passed over. It is required.
	Bytes int64
}

func (c Collection) parse() (transfer.Patterns, error) {
	if len(c.Patterns) > 0 && c.Bytes <= 0 {
		return transfer.Patterns{}, errors.New("Collect.Bytes must be above zero")
	}
	return transfer.ParsePatterns(c.Patterns)
}

// collect adds the files of Cmd.Collect to the result.
func (p *Process) collect() error {
	if len(p.cmd.Collect.Patterns) == 0 {
		return nil
	}
	collector := transfer.Collector{Bytes: p.cmd.Collect.Bytes, Take: func(name string, data []byte, mode fs.FileMode) {
		p.result.Files = append(p.result.Files, File{Name: name, Data: data, Mode: mode})
	}}
	if err := collector.Collect(p.instance.boxFiles(), p.cmd.patterns); err != nil {
		return fmt.Errorf("collect files: %w", err)
	}
	p.result.OmittedFiles = collector.Omitted
	return nil
}
