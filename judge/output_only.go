package judge

import (
	"cmp"
	"fmt"

	"github.com/jail/jail/internal/plaintext"
	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/judge/internal/problem"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// sentOutputs are the solution to an output-only problem.
type sentOutputs struct {
	matches problem.Outputs
	files   map[string][]byte
}

func (j *Judge) readOutputs(solution runner.Source) (*sentOutputs, error) {
	files, err := j.runner.ReadFiles(solution.Files)
	if err != nil {
		return nil, err
	}
	sent := &sentOutputs{files: map[string][]byte{}}
	var names []string
	for _, f := range files {
		name := cmp.Or(f.Name, "output")
		sent.files[name] = plaintext.Normalize(f.Data)
		names = append(names, name)
	}
	sent.matches = j.problem.MatchOutputs(names)
	return sent, nil
}

// outputFor stands in for a run of the solution.
func (s *sentOutputs) outputFor(t *pass, limits nsjail.Limits) (evidence, []byte) {
	e := evidence{solution: TestResult{Verdict: Accepted}}
	name, err := s.matches.For(&t.Test)
	switch output := s.files[name]; {
	case err != nil:
		e.checker = &ruling{message: err.Error()}
	case name == "" && t.IsSample:
		e.checker = &ruling{accepted: true, message: "a sample needs no output"}
	case name == "":
		e.checker = &ruling{message: fmt.Sprintf("no file is named as its output, such as %s.out", t.Name)}
	case limits.Output != nsjail.Unlimited && int64(len(output)) > limits.Output:
		e.solution = TestResult{Verdict: OutputLimit, Message: name + " is over the output limit of " + units.FormatSize(limits.Output)}
	default:
		return e, output
	}
	return e, nil
}
