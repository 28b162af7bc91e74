// Package problem reads a problem from a directory or a zip: a Kattis or Polygon
// package, or plain pairs of files. It runs nothing.
package problem

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/jail/jail/internal/hostpath"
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
	// Path is the directory or zip, with links resolved. It is empty for tests in memory.
	Path string
	// Groups holds the tests of a scoring problem, and is nil for any other.
	Groups *Group

	Limits, CompileLimits, ValidatorLimits nsjail.Limits
	CodeLimit                              int64
	Timing                                 Timing

	// DefaultMemory is for a problem that states no limit, if its format has a usual one.
	DefaultMemory int64

	// Validators are a Kattis package's, and Checker and Interactor a Polygon package's.
	// With none of them, tokens are compared.
	Validators          []Program
	Checker, Interactor Program
	// Scorer is a legacy Kattis package's custom grader.
	Scorer Program
	// Interactive says that the validator talks with the solution.
	Interactive bool
	// Passes is how often a solution may be run on one test. It is zero unless the
	// problem is multi-pass.
	Passes int
	// OutputOnly says that a solution is the outputs themselves.
	OutputOnly bool
	// InputFile and OutputFile take the place of stdin and stdout, unless they are empty.
	InputFile, OutputFile string
	// Graders are compiled with each solution, those in its language.
	Graders []nsjail.File
	// Languages lists the profiles in which it may be solved. Nil allows all.
	Languages []string
	// CheckerPoints says what a testlib checker's points mean.
	CheckerPoints PointScale

	// Warnings name what is ignored, and cannot change a verdict.
	Warnings []string
	// LooseChecker is the path of a file among plain pairs that is named like a
	// testlib checker. It is empty if there is none.
	LooseChecker string
	// Ignored is zero if every file that looks like a test belongs to one.
	Ignored Ignored

	inMemory    []Test // nil for a problem that was loaded
	stored      []storedTest
	catalog     *catalog
	shares      []share // one for each test, if they have points that no Kattis package gave
	included    map[string]inclusion
	submissions entry
	polygon     *polygonFile // nil for any other problem
	testSet     string       // the one that was asked for

	// programBytes counts the programs that have been read into memory.
	programBytes, maxProgramBytes int64

	files     fs.FS
	root      *os.Root // nil unless files is a directory of the host
	closer    io.Closer
	constants *strings.Replacer // nil if there are none
	minimize  bool
	// modern is true for the Kattis format 2025-09 and its drafts, which may still score
	// by the legacy rules.
	modern, legacyScores bool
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

// New returns a problem whose tests are in memory. It compares tokens, with case.
func New(tests []Test) *Problem {
	return &Problem{inMemory: tests, maxProgramBytes: usualProgramBytes, Timing: Timing{Multiplier: 5, Resolution: time.Second, Margin: 1}}
}

// Load reads a problem's layout and settings. The tests are read when they are
// used, so the caller must Close it. testSet is one of a Polygon package's, or empty.
// maxProgramBytes may be zero for the usual bound.
func Load(name, testSet string, maxProgramBytes int64) (*Problem, error) {
	p := New(nil)
	p.testSet, p.maxProgramBytes = testSet, cmp.Or(maxProgramBytes, p.maxProgramBytes)
	err := p.open(name)
	if err == nil {
		err = p.load(p.root == nil)
	}
	if err != nil {
		p.Close()
		return nil, fmt.Errorf("problem %s: %w", name, err)
	}
	return p, nil
}

// Close releases the directory or zip.
func (p *Problem) Close() error {
	if p.closer == nil {
		return nil
	}
	return p.closer.Close()
}

func (p *Problem) open(name string) (err error) {
	if p.Path, err = hostpath.Resolve(name, nil); err != nil {
		return err
	}
	info, err := os.Stat(p.Path)
	if err != nil {
		return errors.Unwrap(err) // the caller names it
	}
	if info.IsDir() {
		// A Root keeps a symbolic link in an untrusted problem from making a file
		// of the host an input.
		root, err := os.OpenRoot(p.Path)
		if err == nil {
			p.files, p.root, p.closer = root.FS(), root, root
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
	if p.files, err = unzip.Open(file, info.Size(), unzip.Limits{Bytes: maxZipBytes, Entries: maxEntries, Links: true}); err != nil {
		return fmt.Errorf("it is neither a folder nor a usable zip: %w", err)
	}
	return nil
}

// load reads the layout. If a zip holds nothing but one directory, that is the problem.
func (p *Problem) load(zipped bool) error {
	p.catalog = new(catalog)
	top, err := p.list(".")
	if err != nil {
		return err
	}
	// The listing leaves out .timelimit. If that is here, so is the top of the problem.
	if _, absent := fs.Stat(p.files, timeLimitFile); zipped && absent != nil && len(top.refs) == 1 && top.at(0).isDir {
		if p.files, err = fs.Sub(p.files, top.at(0).path); err != nil {
			return err
		}
		return p.load(false)
	}
	p.submissions, _ = top.find("submissions")
	if err := p.loadTests(top); err != nil {
		return err
	}
	return p.loadDOMjudge(top)
}

func (p *Problem) loadTests(top listing) error {
	settings, isKattis := top.find("problem.yaml")
	if e, ok := top.find("problem.xml"); ok && !isKattis {
		return p.loadPolygon(e)
	} else if p.testSet != "" {
		return errors.New("only a Polygon package has test sets")
	}
	if isKattis {
		if err := p.loadPackage(top, settings); err != nil {
			return p.hintAtPlainPairs(err, top, settings)
		}
		for e := range top.all() {
			if classify(e).role != noRole {
				p.Ignored.add(e) // a package's tests must be in data
			}
		}
		return nil
	}
	if e, ok := top.find("problem.yml", "problem.yaml.txt"); ok {
		return p.hintAtPlainPairs(fmt.Errorf("it has %s, but no problem.yaml", e.path), top, e)
	}
	if e, ok := top.find("output_validator", "output_validators"); ok {
		return fmt.Errorf("it has %s, but no problem.yaml", e.path)
	}
	return p.loadPairs(top)
}

// warn adds a warning. Past the first few, it adds nothing.
func (p *Problem) warn(format string, args ...any) {
	const most = 10
	if len(p.Warnings) < most {
		p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
	}
}

func unsupported(file, feature string) error {
	return fmt.Errorf("%s: %s is not supported", file, feature)
}
