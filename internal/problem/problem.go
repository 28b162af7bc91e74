// Package problem reads a problem from a folder or a zip: a Kattis package, or
// plain pairs of files. It runs nothing.
package problem

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/jail/jail/internal/compare"
	"github.com/jail/jail/internal/unzip"
	"github.com/jail/jail/nsjail"
)

const (
	maxZipBytes = 4 << 30
	maxEntries  = 200_000
	maxDepth    = 32
)

// A Problem is tests and the way to judge them. A zero limit is one that the
// problem does not state.
type Problem struct {
	// Path is the folder or zip, with links resolved. It is empty for tests in memory.
	Path  string
	Tests []Test
	// Groups holds the tests of a scoring problem, and is nil for any other.
	Groups *Group

	Limits, CompileLimits, ValidatorLimits nsjail.Limits
	CodeLimit                              int64
	Timing                                 Timing

	// Validator holds the files of a Kattis output validator. Nil compares tokens.
	Validator   []nsjail.File
	Interactive bool
	// LooseChecker is the path of a file among plain pairs that is named like a
	// testlib checker. It is empty if there is none.
	LooseChecker string
	// Modern is true for the 2025-09 format and its drafts.
	Modern bool

	files     fs.FS
	closer    io.Closer
	constants *strings.Replacer // nil if there are none
	minimize  bool
	listed    int // entries seen so far
}

// Timing says how a time limit follows from the example solutions.
type Timing struct {
	// Multiplier is applied to the slowest correct run, and the product is rounded
	// up to a multiple of Resolution.
	Multiplier float64
	Resolution time.Duration
	// Margin is the factor by which a slow solution must miss the limit.
	Margin float64
}

// A Test is one run.
type Test struct {
	Name          string
	Input, Answer Data
	*Settings
	// Extras are put beside the solution.
	Extras []File
	// Group is nil unless the test counts towards a score.
	Group *Group
}

// Settings are shared by many tests.
type Settings struct {
	Args, ValidatorArgs []string
	// Rules is what ValidatorArgs mean, where there is no validator.
	Rules compare.Rules
}

// Plain returns a problem that compares tokens, with case.
func Plain(tests []Test) *Problem {
	settings := &Settings{Rules: compare.Rules{CaseSensitive: true}}
	for i := range tests {
		tests[i].Settings = settings
	}
	return &Problem{Tests: tests, Timing: Timing{Multiplier: 5, Resolution: time.Second, Margin: 1}}
}

// Load reads a problem's layout and settings. The tests are read when they are
// used, so the caller must Close it.
func Load(name string) (*Problem, error) {
	p := Plain(nil)
	err := p.open(name)
	if err == nil {
		err = p.load()
	}
	if err != nil {
		p.Close()
		return nil, fmt.Errorf("problem %s: %w", name, err)
	}
	return p, nil
}

// Close releases the folder or zip.
func (p *Problem) Close() error {
	if p.closer == nil {
		return nil
	}
	return p.closer.Close()
}

func (p *Problem) open(name string) (err error) {
	if p.Path, err = Locate(name); errors.Is(err, fs.ErrNotExist) {
		return syscall.ENOENT
	} else if err != nil {
		return err
	}
	info, err := os.Stat(p.Path)
	if err != nil {
		return err
	}
	if info.IsDir() {
		// Through a Root, so that a link in a stranger's problem cannot make a file
		// of the host an input.
		root, err := os.OpenRoot(p.Path)
		if err == nil {
			p.files, p.closer = root.FS(), root
		}
		return err
	} else if !info.Mode().IsRegular() {
		return errors.New("it is neither a folder nor a zip")
	}
	file, err := os.Open(p.Path)
	if err != nil {
		return err
	}
	p.closer = file
	if p.files, err = unzip.Open(file, info.Size(), unzip.Limits{Bytes: maxZipBytes, Entries: maxEntries}); err != nil {
		return fmt.Errorf("it is neither a folder nor a usable zip: %w", err)
	}
	top, err := p.list(".")
	// Beside a time limit, a lone folder is a part of the problem and no wrapping.
	if _, absent := fs.Stat(p.files, timeLimitFile); err == nil && absent != nil && len(top) == 1 && top[0].folder {
		p.files, err = fs.Sub(p.files, top[0].path)
	}
	return err
}

// Locate returns the absolute path of a file of the host, with no link in it.
func Locate(name string) (string, error) {
	name, err := filepath.EvalSymlinks(name)
	if err != nil || filepath.IsAbs(name) {
		return name, err
	}
	here, err := syscall.Getwd()
	return filepath.Join(here, name), err
}

func (p *Problem) load() error {
	top, err := p.list(".")
	if err != nil {
		return err
	}
	if err := p.loadTests(top); err != nil {
		return err
	}
	return p.loadDOMjudge(top)
}

func (p *Problem) loadTests(top listing) error {
	if settings, ok := top.find("problem.yaml"); ok {
		return p.loadPackage(top, settings)
	}
	if e, ok := top.find("problem.yml", "problem.yaml.txt", "output_validator", "output_validators"); ok {
		return fmt.Errorf("it has %s, but no problem.yaml", e.path)
	}
	return p.loadPairs()
}

func unsupported(file, feature string) error {
	return fmt.Errorf("%s: %s is not supported", file, feature)
}
