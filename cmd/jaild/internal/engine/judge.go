package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/jail/jail/internal/plaintext"
	"github.com/jail/jail/judge"
	"github.com/jail/jail/runner"
)

// Judge asks for a solution's verdict.
type Judge struct {
	Source
	// Problem is the id of a stored problem, in place of Tests and the way to check them.
	Problem   string  `json:"problem,omitempty"`
	Tests     []Test  `json:"tests"`
	Tolerance float64 `json:"tolerance,omitempty"`
	FailFast  bool    `json:"fail_fast,omitempty"`
	Limits    Limits  `json:"limits,omitzero"`

	// Checker and Interactor are as in [judge.Options]. With neither, tokens are compared.
	Checker    *Source `json:"checker,omitempty"`
	Interactor *Source `json:"interactor,omitempty"`

	// Progress is as in [judge.Options].
	Progress func(judge.Progress) `json:"-"`

	stored Problem // set by Prepare
}

// Judged is the result of a [Judge].
type Judged struct {
	judge.Result
	// ProblemVersion is empty unless the request names a problem.
	ProblemVersion string `json:"problem_version,omitempty"`
}

// A Test is a [judge.Test]. Text has its line ends normalised, as a problem's files
// do. Base64 is taken byte for byte.
type Test struct {
	Name         string  `json:"name,omitempty"`
	Input        string  `json:"input,omitempty"`
	InputBase64  []byte  `json:"input_base64,omitempty"`
	Answer       *string `json:"answer,omitempty"`
	AnswerBase64 []byte  `json:"answer_base64,omitempty"`
}

func testData(key, text string, exact []byte) ([]byte, error) {
	data, err := textOrBase64(key, text, exact)
	if text != "" {
		data = plaintext.Normalize(data)
	}
	return data, err
}

func (r *Judge) convert(rules Rules, languages Languages) (source runner.Source, tests []judge.Test, options judge.Options, err error) {
	const defaultCPUTimeMS = 2000
	source, errSource := r.Source.convert(languages)
	// Output is compared as it comes and not kept, so it may be as long as any.
	defaults := Limits{CPUTimeMS: defaultCPUTimeMS, MemoryBytes: executeDefaults.MemoryBytes, OutputBytes: rules.Max.OutputBytes, Pids: executeDefaults.Pids}
	limits, errLimits := rules.Resolve(r.Limits, defaults.withWallTimeFor(cmp.Or(r.Limits.CPUTimeMS, defaultCPUTimeMS)))
	if len(r.Tests) == 0 || len(r.Tests) > rules.MaxTests {
		return source, nil, options, Invalidf("there are %d tests, and must be between 1 and %d, unless problem names a stored one", len(r.Tests), rules.MaxTests)
	} else if r.Tolerance < 0 {
		return source, nil, options, Invalid("tolerance is negative")
	} else if r.Tolerance > 0 && (r.Checker != nil || r.Interactor != nil) {
		return source, nil, options, Invalid("tolerance does not apply to a checker or an interactor, which decides for itself")
	}
	checker, errChecker := r.Checker.convertOptional("checker", languages)
	interactor, errInteractor := r.Interactor.convertOptional("interactor", languages)
	options = judge.Options{
		Limits: rules.Sandbox(limits), Tolerance: r.Tolerance, FailFast: r.FailFast,
		Checker: checker, Interactor: interactor, CheckerLimits: rules.Sandbox(rules.Max), // they come from the client too
	}
	for _, t := range r.Tests {
		input, errInput := testData("input", t.Input, t.InputBase64)
		answer, errAnswer := testData("answer", *cmp.Or(t.Answer, new("")), t.AnswerBase64)
		tests = append(tests, judge.Test{Name: t.Name, Input: input, Answer: answer})
		err = cmp.Or(err, errInput, errAnswer)
	}
	return source, tests, options, cmp.Or(errSource, errChecker, errInteractor, errLimits, err)
}

// convertOptional is convert for a source that may be absent. key names it in the error.
func (s *Source) convertOptional(key string, languages Languages) (source runner.Source, err error) {
	if s == nil {
		return source, nil
	}
	source, err = s.convert(languages)
	if err != nil {
		return source, Invalidf("%s: %v", key, err)
	}
	return source, nil
}

// Labels returns the request's kind and language.
func (r *Judge) Labels() (kind, language string) { return "judge", r.Language }

// Check finds what can be found wrong without running anything.
func (r *Judge) Check(rules Rules, languages Languages) error {
	if r.Problem != "" {
		return r.checkWithProblem(rules, languages)
	}
	if _, _, _, err := r.convert(rules, languages); err != nil || r.Checker != nil || r.Interactor != nil {
		return err
	}
	// This is not in convert, which Run calls too: a stored job omits an empty
	// answer_base64, and must still run.
	for i, t := range r.Tests {
		if t.Answer == nil && t.AnswerBase64 == nil {
			return Invalidf(`test %d has no answer: give answer ("" for no output) or answer_base64, or else a checker or an interactor`, i+1)
		}
	}
	return nil
}

// Run returns a [Judged] and its verdict.
func (r *Judge) Run(ctx context.Context, e *Engine) (result any, status string, err error) {
	run := r.runWithTests
	if r.Problem != "" {
		run = r.runWithProblem
	}
	judged, err := run(ctx, e)
	return Judged{judged, r.stored.Version}, string(judged.Verdict), err
}

func (r *Judge) runWithTests(ctx context.Context, e *Engine) (judge.Result, error) {
	source, tests, options, err := r.convert(e.Rules(), e.languages)
	if err != nil {
		return judge.Result{}, err
	}
	options.Progress = r.Progress
	options.CheckerConfig, options.CheckerCompileLimits = e.options.Config, e.options.CompileLimits
	_, atOnce := r.footprint(e)
	options.FirstSolution, options.CompileInTurn = source, !atOnce
	j, err := judge.New(ctx, e.offline, judge.NewProblem(tests), options)
	if err != nil {
		return judge.Result{}, err
	}
	judged, err := j.Run(ctx, r.Entry, source)
	return judged, errors.Join(err, j.Close())
}
