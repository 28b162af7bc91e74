package engine

// This file has what the judging and the checking of a stored problem share.

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/jail/jail/cmd/jaild/internal/problemcache"
	"github.com/jail/jail/internal/fspath"
	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/judge"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/profiles"
	"github.com/jail/jail/runner"
)

// A ProblemStore has the problems that were uploaded.
type ProblemStore interface {
	// Find returns the present version of a problem. If there is none, the error is [Invalid].
	Find(ctx context.Context, id string) (Problem, error)
	// Download copies a zip, or fails with [ErrGone].
	Download(ctx context.Context, zip problemcache.Zip, to io.Writer) error
}

// ErrGone means that the store does not have all of a zip.
var ErrGone = errors.New("the store does not have the problem's zip")

// A Problem is one version of a stored problem. Its JSON is stored.
type Problem struct {
	// Version is a hash of the zip and the settings.
	Version  string           `json:"version"`
	Zip      problemcache.Zip `json:"zip"`
	Settings ProblemSettings  `json:"settings"`
	ProblemFacts
}

// ProblemFacts are what a [ProblemCheck] has found, so that no request has to again.
type ProblemFacts struct {
	// Limits has the CPU time and the memory. The rest is zero unless it was stated.
	Limits      Limits `json:"limits"`
	TestCount   int    `json:"test_count"`
	LargestFile int64  `json:"largest_file"`
	// HasPrograms is true if a checker, an interactor or a validator may run.
	HasPrograms bool `json:"has_programs"`
}

// ProblemSettings say what the flags of `jail judge` would. Files are named within the problem.
type ProblemSettings struct {
	TestSet       string             `json:"testset,omitempty"`
	Checker       string             `json:"checker,omitempty"`
	CheckerPoints float64            `json:"checker_points,omitempty"`
	NoChecker     bool               `json:"no_checker,omitempty"`
	Interactor    string             `json:"interactor,omitempty"`
	Graders       []string           `json:"grader,omitempty"`
	InputFile     string             `json:"input_file,omitempty"`
	OutputFile    string             `json:"output_file,omitempty"`
	OutputOnly    bool               `json:"output_only,omitempty"`
	Tolerance     float64            `json:"tolerance,omitempty"`
	Points        map[string]float64 `json:"points,omitempty"`
	TimeFactors   map[string]float64 `json:"time_factor,omitempty"`
	Limits
}

const (
	// maxProblemPrograms bounds what a request holds in memory of a problem's programs, and
	// again of the graders that its settings name.
	maxProblemPrograms = 16 << 20
	// maxProblemTests is as many as fit in a zip without links.
	maxProblemTests = 25_000
)

var problemID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`)

// CheckProblemID refuses what cannot name a problem.
func CheckProblemID(id string) error {
	if !problemID.MatchString(id) {
		return Invalidf("%.140q is no problem's id: write up to 128 ASCII letters, digits, dots, dashes and underscores, the first a letter or a digit", id)
	}
	return nil
}

// useProblem calls use with a problem that is loaded from the cache, and with the options
// that its settings and this machine's rules make.
func (e *Engine) useProblem(ctx context.Context, zip problemcache.Zip, settings ProblemSettings, use func(loadedProblem) error) error {
	if e.problemsRefused != nil {
		return e.problemsRefused
	}
	err := e.problems.Use(ctx, zip, func(dir string) error {
		p, err := judge.LoadWith(dir, judge.LoadOptions{TestSet: settings.TestSet, MaxProgramBytes: maxProblemPrograms})
		if err != nil {
			return problemFault(err, dir)
		}
		defer p.Close()
		options, err := e.optionsFor(p, settings)
		if err != nil {
			return problemFault(err, dir)
		}
		return use(loadedProblem{p, dir, options})
	})
	if unusable, ok := errors.AsType[problemcache.Unusable](err); ok {
		return Invalid(unusable)
	} else if errors.Is(err, problemcache.ErrChanged) {
		return fmt.Errorf("%w: %w", nsjail.ErrOverloaded, err) // the host's fault, and worth another run
	}
	return err
}

type loadedProblem struct {
	*judge.Problem
	dir     string
	options judge.Options
}

func (e *Engine) optionsFor(p *judge.Problem, s ProblemSettings) (judge.Options, error) {
	options := judge.Options{
		NoChecker: s.NoChecker, Tolerance: s.Tolerance, InputFile: s.InputFile, OutputFile: s.OutputFile, OutputOnly: s.OutputOnly, Points: s.Points,
		CheckerPoints: s.CheckerPoints, Languages: e.problemLanguages(),
		CheckerConfig: e.options.Config, CheckerCompileLimits: e.options.CompileLimits, CheckerLimits: e.Rules().Sandbox(e.Rules().Max),
	}
	var errChecker, errInteractor error
	options.Checker, errChecker = e.programOf(p, "checker", s.Checker)
	options.Interactor, errInteractor = e.programOf(p, "interactor", s.Interactor)
	var errGraders error
	options.Graders, errGraders = gradersOf(p, s)
	return options, cmp.Or(errChecker, errInteractor, errGraders)
}

func gradersOf(p *judge.Problem, s ProblemSettings) (graders []nsjail.File, _ error) {
	size := 0
	for _, name := range s.Graders {
		for _, secret := range []string{s.Checker, s.Interactor} {
			if secret != "" && fspath.Within(path.Clean(secret), path.Clean(name)) {
				return nil, fmt.Errorf("grader: %s holds %s, which solutions could then read", name, secret)
			}
		}
		files, err := p.Files(name)
		if err != nil {
			return nil, fmt.Errorf("grader: %w", err)
		}
		for _, f := range files {
			size += len(f.Data)
		}
		if size > maxProblemPrograms {
			return nil, fmt.Errorf("the graders take more than %s", units.FormatSize(maxProblemPrograms))
		}
		graders = append(graders, files...)
	}
	return graders, nil
}

// binaryLanguage is the profile of a program that is built already.
const binaryLanguage = "executable"

// problemLanguages are those of a problem's own programs. A service with Bash takes
// binaries too, since any script could start one.
func (e *Engine) problemLanguages() []string {
	names := e.languages.names()
	if slices.Contains(names, "bash") {
		names = append(names, binaryLanguage)
	}
	return names
}

// programOf reads the program that a setting names, if it names one. The judge takes
// such a program for its caller's own, so its language is checked here.
func (e *Engine) programOf(p *judge.Problem, setting, name string) (source runner.Source, err error) {
	if name == "" {
		return source, nil
	}
	source, err = p.Program(name)
	if err == nil {
		source.Language, err = e.offline.Language(source)
	}
	if errors.Is(err, profiles.ErrUnknown) && len(source.Files) == 1 && bytes.HasPrefix(source.Files[0].Data, []byte("\x7fELF")) {
		source.Language, err = binaryLanguage, nil
	}
	if err == nil && !slices.Contains(e.problemLanguages(), source.Language) {
		_, err = e.languages.require(source.Language)
	}
	if err != nil {
		return source, fmt.Errorf("%s: %w", setting, err)
	}
	return source, nil
}

// newJudge is [judge.New] for a problem whose faults are the client's.
func (e *Engine) newJudge(ctx context.Context, p loadedProblem) (*judge.Judge, error) {
	j, err := judge.New(ctx, e.offline, p.Problem, p.options)
	switch {
	case err == nil || ctx.Err() != nil || errors.Is(err, nsjail.ErrOverloaded):
		return j, err
	case errors.Is(err, judge.ErrLooseChecker):
		return nil, Invalidf("%v: name it with checker=FILE, or add no_checker=true", problemFault(err, p.dir))
	}
	return nil, problemFault(err, p.dir)
}

// problemFault returns the judge's error as an [Invalid], without the cache's path. A host
// that is short of something is no fault of the problem, so that error stays as it is.
func problemFault(err error, dir string) error {
	errno, _ := errors.AsType[syscall.Errno](err)
	if slices.Contains([]syscall.Errno{syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.EAGAIN, syscall.EIO}, errno) {
		return err
	}
	return Invalid(withoutDir(err.Error(), dir))
}

func withoutDir(text, dir string) string {
	return strings.NewReplacer("problem "+dir+": ", "", dir+"/", "", dir, "the problem").Replace(text)
}
