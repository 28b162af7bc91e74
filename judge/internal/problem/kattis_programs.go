package problem

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/jail/jail/internal/headers"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/nsjail"
)

// loadValidators reads output_validator, which is a program, or output_validators, which
// holds programs. Its errors go through m, which is problem.yaml.
func (p *Problem) loadValidators(top listing, m mapping, validation []string) (err error) {
	dir, found := top.find("output_validator", "output_validators")
	var inside listing
	if found {
		if inside, err = p.list(dir.path); err != nil {
			return err
		}
	}
	needed := p.Interactive || p.Passes > 0 || slices.Contains(validation, "custom")
	switch {
	case len(inside.refs) == 0 && found && p.modern:
		return fmt.Errorf("%s is empty", dir.path)
	case len(inside.refs) == 0 && needed && p.modern:
		m.fail("type", "needs a validator, but there is no output_validator folder")
	case len(inside.refs) == 0 && needed:
		m.fail("validation", "is custom, but there is no output_validators folder")
	case len(inside.refs) == 0: // Templates leave the directory in place.
	case !needed && (!p.modern || validation != nil):
		m.fail("validation", "must be custom for %s to be used", dir.path)
	case len(inside.refs) == 1:
		return p.addValidator(inside.at(0), nil)
	case strings.EqualFold(dir.path, "output_validator"):
		return p.addValidator(dir, nil)
	default:
		return p.addValidators(dir, inside)
	}
	return *m.err
}

func (p *Problem) addValidator(e entry, beside []nsjail.File) error {
	program, err := p.program(e)
	if err == nil && program.Files == nil {
		err = fmt.Errorf("%s is empty", e.path)
	}
	program.Files = append(program.Files, beside...)
	p.Validators = append(p.Validators, program)
	return err
}

// addValidators takes each directory and each source file in dir as a program. Some
// packages put the files of a single program there instead.
func (p *Problem) addValidators(dir entry, inside listing) error {
	var programs []entry
	var shared []nsjail.File
	for e := range inside.all() {
		if e.isDir {
			programs = append(programs, e)
			continue
		}
		file, err := p.program(e)
		if err != nil {
			return err
		} else if headers.IsHeader(e.path) {
			shared = append(shared, file.Files...)
		} else if isWholeProgram(file.Files[0]) {
			programs = append(programs, e)
		}
	}
	_, hasMain := inside.find("build", "run", "main.py", "__main__.py", "main.js", "index.js", "main.sh", "main.rb", "main.php")
	if (hasMain || len(programs) < 2) && !slices.ContainsFunc(programs, func(e entry) bool { return e.isDir }) {
		return p.addValidator(dir, nil)
	} else if len(programs) > 1 && (p.Interactive || p.Passes > 0) {
		return unsupported(dir.path, "more than one validator in an interactive or multi-pass problem")
	}
	for _, e := range programs {
		beside := shared
		if e.isDir {
			beside = nil
		}
		if err := p.addValidator(e, beside); err != nil {
			return err
		}
	}
	return nil
}

// isWholeProgram reports whether a file is source code that can be run by itself.
func isWholeProgram(f nsjail.File) bool {
	language, mayBeData := toolchain.FamilyOf(path.Ext(f.Name))
	needsMain := slices.Contains([]string{"c", "cpp", "go", "java", "rust"}, language)
	return isExecutable(f.Data) || language != "" && !mayBeData && (!needsMain || regexp.MustCompile(`\bmain\s*\(`).Match(f.Data))
}

// loadCustomGrader reads the program in graders, which adds up the scores of a group.
func (p *Problem) loadCustomGrader(top listing) error {
	dir, ok := top.find("graders")
	if !ok {
		return errors.New("a testdata.yaml has grading: custom, but there is no graders folder")
	}
	inside, err := p.list(dir.path)
	if err != nil {
		return err
	} else if len(inside.refs) == 1 {
		dir = inside.at(0)
	}
	if p.Scorer, err = p.program(dir); err == nil && p.Scorer.Files == nil {
		err = fmt.Errorf("%s is empty", dir.path)
	}
	return err
}

// An inclusion is the files that go with every solution in one language.
type inclusion struct {
	files []File
	err   error // concerns only the solutions that need them
}

func (p *Problem) loadIncluded(top listing) error {
	dir, ok := top.find("include")
	if !ok {
		return nil
	}
	languages, err := p.list(dir.path)
	p.included = map[string]inclusion{}
	for e := range languages.all() {
		code := strings.ToLower(e.name())
		// Of python3 and python3numpy, the plain one is listed first.
		if _, seen := p.included[profileOf(code)]; !seen && (e.isDir || e.unusable()) {
			files, err := p.collect(e)
			p.included[profileOf(code)] = inclusion{files, err}
		}
	}
	return err
}

// HasIncluded reports whether the package has files that go with solutions in any language.
func (p *Problem) HasIncluded() bool { return len(p.included) > 0 }

// Included returns the files that go with a solution, given the names of its language.
func (p *Problem) Included(names ...string) ([]nsjail.File, error) {
	for _, name := range append(slices.Clip(names), "default") {
		if i, ok := p.included[name]; ok && i.err != nil {
			return nil, i.err
		} else if ok {
			return p.readSource(i.files)
		}
	}
	return nil, nil
}
