package judge

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/jail/jail/judge/internal/problem"
	"github.com/jail/jail/nsjail"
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

// Load opens a directory or a zip: a Kattis package, or pairs of files such as 1.in
// and 1.out. Tests are read as they are run, so the caller must Close it.
func Load(path string) (*Problem, error) {
	p, err := problem.Load(path)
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
