package judge

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/jail/jail/internal/fspath"
	"github.com/jail/jail/judge/internal/problem"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// A Problem is tests and the way to judge them. It is safe for concurrent use.
type Problem struct{ p *problem.Problem }

// A Test is an input and its answer, which are used byte for byte.
type Test struct {
	// Name is for the result. Empty means the test's number, from 1.
	Name string
	// Input is the solution's stdin. Nil is empty.
	Input []byte
	// Answer is what it must print. Nil is nothing but white space.
	Answer []byte
}

// NewProblem returns a problem whose outputs are compared by tokens, with case.
// It needs no Close.
func NewProblem(tests []Test) *Problem {
	converted := make([]problem.Test, len(tests))
	for i, t := range tests {
		converted[i] = problem.Test{
			Name:   cmp.Or(t.Name, strconv.Itoa(i+1)),
			Input:  problem.Data{Bytes: t.Input, Size: int64(len(t.Input))},
			Answer: problem.Data{Bytes: t.Answer, Size: int64(len(t.Answer))},
		}
	}
	return &Problem{problem.New(converted)}
}

// Load opens a directory or a zip: a Kattis or Polygon package, or pairs of files such
// as 1.in and 1.out. Tests are read as they are run, so the caller must Close it.
func Load(name string) (*Problem, error) { return LoadWith(name, LoadOptions{}) }

// LoadOptions configure [LoadWith]. The zero value is [Load].
type LoadOptions struct {
	// TestSet is one of a Polygon package's, such as pretests. Empty means its main one.
	TestSet string
	// MaxProgramBytes bounds the problem's checkers, graders and example solutions together,
	// which are held in memory, and the files that go with one test. Zero means 256 MiB.
	MaxProgramBytes int64
}

// LoadWith is [Load] with options.
func LoadWith(name string, options LoadOptions) (*Problem, error) {
	p, err := problem.Load(name, options.TestSet, options.MaxProgramBytes)
	if err != nil {
		return nil, err
	}
	return &Problem{p}, nil
}

// Close releases the directory or zip.
func (p *Problem) Close() error { return p.p.Close() }

// PassedOver counts the numbered files that look like tests and belong to none,
// such as a mistyped 3.inn, and returns the paths of the first few.
func (p *Problem) PassedOver() (first []string, count int) {
	return slices.Clone(p.p.Ignored.First), p.p.Ignored.Count
}

// CompileLimits returns what the problem asks for as the runner's
// CompileLimits. What it does not state is zero.
func (p *Problem) CompileLimits() nsjail.Limits { return p.p.CompileLimits }

// Limits returns the CPU time, memory and output that the problem states for each test.
// What it does not state is zero.
func (p *Problem) Limits() nsjail.Limits { return p.p.Limits }

// DefaultMemory returns the limit that holds if neither the problem nor [Options] states
// one: 2 GiB for a Kattis package, and otherwise 256 MiB.
func (p *Problem) DefaultMemory() int64 { return cmp.Or(p.p.DefaultMemory, defaultMemory) }

// Tests returns the names of the tests, in the order in which they are run.
func (p *Problem) Tests() []string {
	names := make([]string, p.p.Count())
	for i := range names {
		names[i] = p.p.Test(i).Name
	}
	return names
}

// Warnings name the first few settings that are ignored, since they cannot change a
// verdict. They hold text of the problem's choosing.
func (p *Problem) Warnings() []string { return slices.Clone(p.p.Warnings) }

// Program reads a file or a directory within the problem, to be its checker or
// interactor. A file comes with the headers that it includes, such as testlib.h.
func (p *Problem) Program(name string) (runner.Source, error) {
	program, err := p.p.ProgramAt(name)
	return sourceOf(program), err
}

// Files is like [Problem.Program], for [Options.Graders]. It refuses a directory of tests.
func (p *Problem) Files(name string) ([]nsjail.File, error) {
	within := func(d problem.Data) bool {
		return fspath.Within(d.Path, path.Clean(strings.ReplaceAll(name, `\`, "/")))
	}
	if p.p.LastIndex(func(t problem.Test) bool { return within(t.Input) || within(t.Answer) }) >= 0 {
		return nil, fmt.Errorf(graderLeaks, name)
	}
	program, err := p.p.ProgramAt(name)
	return program.Files, err
}

func sourceOf(p problem.Program) runner.Source {
	return runner.Source{Files: p.Files, Language: p.Language, Entry: p.Entry, CompilerFlags: p.CompilerFlags}
}
