package engine

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/jail/jail/cmd/jaild/internal/problemcache"
	"github.com/jail/jail/internal/defaults"
	"github.com/jail/jail/internal/units"
)

// A ProblemCheck asks whether an upload is a problem that can be judged here. It compiles
// the problem's programs, and derives its time limit if none is stated.
type ProblemCheck struct {
	// Language only chooses the workers that may take it.
	Language string           `json:"language"`
	Zip      problemcache.Zip `json:"zip"`
	Settings ProblemSettings  `json:"settings"`
}

// ProblemChecked is the result of a [ProblemCheck].
type ProblemChecked struct {
	Facts    ProblemFacts `json:"facts"`
	Tests    []string     `json:"tests"`
	Warnings []string     `json:"warnings"`
}

// NewProblemCheck checks what it can without the zip, which the caller then fills in.
// There must be a language.
func NewProblemCheck(settings ProblemSettings, rules Rules, languages Languages) (*ProblemCheck, error) {
	if _, err := rules.Resolve(settings.Limits, Limits{}); err != nil {
		return nil, Invalid(strings.TrimPrefix(err.Error(), "limits."))
	}
	// The judge loads the profile of each, so none may be a path.
	for _, name := range slices.Sorted(maps.Keys(settings.TimeFactors)) {
		if _, err := languages.require(name); err != nil {
			return nil, Invalidf("time_factor: %v", err)
		}
	}
	// The worker needs the language of the problem's programs. Where the settings name
	// none, they are most often in C++.
	extension := cmp.Or(path.Ext(settings.Checker), path.Ext(settings.Interactor), ".cpp")
	i := slices.IndexFunc(languages, func(l Language) bool { return slices.Contains(l.Extensions, extension) })
	return &ProblemCheck{Language: languages[max(i, 0)].Name, Settings: settings}, nil
}

// Labels returns the request's kind and language.
func (r *ProblemCheck) Labels() (kind, language string) { return "problem", r.Language }

// Run returns a [ProblemChecked].
func (r *ProblemCheck) Run(ctx context.Context, e *Engine) (result any, status string, err error) {
	var checked ProblemChecked
	err = e.useProblem(ctx, r.Zip, r.Settings, func(p loadedProblem) error {
		checked = ProblemChecked{Tests: p.Tests(), Warnings: []string{}}
		for _, warning := range p.Warnings() {
			checked.Warnings = append(checked.Warnings, withoutDir(warning, p.dir))
		}
		if first, count := p.PassedOver(); count > 0 {
			checked.warn("numbered files that belong to no test are ignored: %d, such as %s", count, strings.Join(first, ", "))
		}
		checked.Facts.TestCount = len(checked.Tests)
		if checked.Facts.TestCount > maxProblemTests {
			return Invalidf("it has %d tests, and the most is %d", checked.Facts.TestCount, maxProblemTests)
		}
		if err := checked.findLimits(ctx, e, p, r.Settings); err != nil {
			return err
		}
		return checked.survey(p, e.Rules(), cmp.Or(e.options.Config.Disk, defaults.Disk))
	})
	return checked, "ok", err
}

func (c *ProblemChecked) warn(format string, args ...any) {
	c.Warnings = append(c.Warnings, fmt.Sprintf(format, args...))
}

// findLimits refuses a stated limit that is over a ceiling, and lowers any other to it.
func (c *ProblemChecked) findLimits(ctx context.Context, e *Engine, p loadedProblem, s ProblemSettings) error {
	rules, stated := e.Rules(), p.Limits()
	limits := s.Limits
	limits.CPUTimeMS = cmp.Or(limits.CPUTimeMS, inWholeMS(stated.CPUTime))
	limits.MemoryBytes = cmp.Or(limits.MemoryBytes, stated.Memory)
	limits.OutputBytes = cmp.Or(limits.OutputBytes, stated.Output)
	if err := rules.checkProblemLimits(limits); err != nil {
		return err
	}
	if usual := p.DefaultMemory(); limits.MemoryBytes == 0 {
		limits.MemoryBytes = min(usual, rules.Max.MemoryBytes)
		if limits.MemoryBytes < usual {
			c.warn("the problem states no memory limit, and its usual %s is lowered to %s (--max-memory)",
				units.FormatSize(usual), units.FormatSize(limits.MemoryBytes))
		}
	}
	// Without a time limit, the example solutions run under the ceilings.
	trial, err := rules.Resolve(limits, Limits{TimeoutMS: rules.Max.TimeoutMS, OutputBytes: rules.Max.OutputBytes, Pids: executeDefaults.Pids})
	if err != nil {
		return err
	}
	p.options.Limits, p.options.TimeFactors = rules.Sandbox(trial), s.TimeFactors
	// The judge multiplies this by a language's factor, and the product must keep to the ceiling.
	greatest := slices.Max(append(slices.Collect(maps.Values(s.TimeFactors)), 1))
	p.options.Limits.WallTime = min(p.options.Limits.WallTime, time.Duration(float64(rules.Max.TimeoutMS)/greatest*float64(time.Millisecond)))
	cpuTimeMS, err := c.tryProblem(ctx, e, p)
	if err != nil {
		return err
	}
	limits.CPUTimeMS = min(cpuTimeMS, rules.Max.CPUTimeMS)
	if limits.CPUTimeMS < cpuTimeMS {
		c.warn("the problem states no time limit, and the %d ms that it would get are lowered to %d (--max-timeout)", cpuTimeMS, limits.CPUTimeMS)
	}
	c.Facts.Limits = limits
	for _, language := range slices.Sorted(maps.Keys(s.TimeFactors)) {
		if err := rules.checkProblemLimits(limits.withTimeFactor(s.TimeFactors[language])); err != nil {
			return Invalidf("with the time_factor of %.100q, %v", language, err)
		}
	}
	return nil
}

func inWholeMS(d time.Duration) int64 { return (d + time.Millisecond - 1).Milliseconds() }

// tryProblem sets up a judge, and returns the CPU time that it would allow.
func (c *ProblemChecked) tryProblem(ctx context.Context, e *Engine, p loadedProblem) (cpuTimeMS int64, _ error) {
	p.options.FailFast, p.options.CompileInTurn = true, true
	j, err := e.newJudge(ctx, p)
	if err != nil {
		return 0, err
	}
	defer j.Close()
	if fault, err := j.Fault(ctx); err != nil {
		return 0, err
	} else if fault != "" {
		return 0, Invalidf("%.8000s", withoutDir(fault, p.dir))
	}
	c.Warnings = append(c.Warnings, j.Warnings()...)
	return inWholeMS(j.Limits().CPUTime), ctx.Err()
}

// survey finds what a request's [Footprint] depends on, an answer that no solution may print,
// and a test that does not fit on a sandbox's disk.
func (c *ProblemChecked) survey(p loadedProblem, rules Rules, disk int64) error {
	sizes := map[string]int64{} // of the files with one name but for the extension
	outputLimit := cmp.Or(c.Facts.Limits.OutputBytes, rules.Max.OutputBytes)
	hasPrograms, tooLong := false, ""
	err := fs.WalkDir(os.DirFS(p.dir), ".", func(name string, child fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := child.Info()
		if err != nil {
			return err
		}
		c.Facts.LargestFile = max(c.Facts.LargestFile, info.Size())
		sizes[strings.TrimPrefix(strings.TrimSuffix(name, path.Ext(name)), "data/")] += info.Size()
		lower := strings.ToLower(name)
		hasPrograms = hasPrograms || lower == "problem.xml" || lower == "graders" || strings.HasPrefix(lower, "output_validator")
		if info.Size() > outputLimit && slices.Contains([]string{".ans", ".out", ".a"}, path.Ext(lower)) {
			tooLong = cmp.Or(tooLong, name)
		}
		return nil
	})
	if tooLong != "" {
		c.warn("%s is longer than the %s that a solution may print (output_bytes, --max-output)", tooLong, units.FormatSize(outputLimit))
	}
	c.Facts.HasPrograms = hasPrograms || len(p.options.Checker.Files)+len(p.options.Interactor.Files) > 0
	for _, test := range c.Tests {
		if sizes[test] > disk && (c.Facts.HasPrograms || p.options.InputFile != "") {
			return Invalidf("the test %.200q does not fit in the %s of a checker's or a solution's directory (--disk)", test, units.FormatSize(disk))
		}
	}
	return err
}
