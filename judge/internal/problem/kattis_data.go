package problem

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/jail/jail/judge/internal/compare"
)

// A dataLoader reads a package's data directory.
type dataLoader struct {
	*Problem
	packageSettings
	groups map[string]*Group
	// hasGroups is true if secret's directories are test groups, in the current format.
	hasGroups   bool
	needsScorer bool
}

func (p *Problem) loadData(top listing, s packageSettings) error {
	data, ok := top.find("data")
	if !ok {
		return errors.New("it has no data folder")
	}
	p.legacyScores = !p.modern
	before, count := *p, p.catalog.count
	err := p.loadDataDir(top, data, s)
	if legacy, ok := errors.AsType[legacyGrading](err); ok {
		s.legacyFile = legacy.file
		*p, p.catalog.count = before, count
		p.legacyScores = true
		err = p.loadDataDir(top, data, s)
	}
	return err
}

func (p *Problem) loadDataDir(top listing, data entry, s packageSettings) error {
	l := &dataLoader{Problem: p, packageSettings: s, groups: map[string]*Group{}}
	settings, err := l.withRules(Settings{ValidatorArgs: s.validatorFlags}, "problem.yaml")
	if err != nil {
		return err
	}
	root := &Group{grading: grading{aggregation: "sum", accept: 1, stops: true, bounds: [2]float64{math.Inf(-1), math.Inf(1)}}}
	if err := l.loadDir(data, "", root, settings); err != nil {
		return err
	} else if p.Count() == 0 {
		return fmt.Errorf("it has no tests in %s/sample or %[1]s/secret", data.path)
	} else if !s.scoring {
		return nil
	}
	if p.legacyScores {
		p.Groups = root
		if l.needsScorer {
			return p.loadCustomGrader(top)
		}
		return nil
	}
	p.Groups = l.groups["secret"]
	if p.Groups == nil {
		return fmt.Errorf("it has no %s/secret to score", data.path)
	}
	return p.Groups.shareOutScore()
}

// withRules returns s with its Rules parsed, unless the problem has its own validator.
func (l *dataLoader) withRules(s Settings, file string) (_ *Settings, err error) {
	if l.Validators == nil {
		if s.Rules, err = compare.ParseFlags(s.ValidatorArgs); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
	}
	return &s, nil
}

// readSettings reads the remaining keys of a group's or a test's YAML file.
func (l *dataLoader) readSettings(m mapping, inherited *Settings) (*Settings, error) {
	if m.file == "" {
		return inherited, *m.err
	}
	s := *inherited
	m.words("args", &s.Args)
	l.readValidatorArgs(m, "output_validator_flags", &s)
	l.readValidatorArgs(m, "output_validator_args", &s)
	if m.take("static_validation_score") != nil {
		m.refuse("static validation")
	}
	if err := l.finishFile(m, "input_validator_flags", "input_validator_args", "input_visualizer_args", "output_visualizer_args",
		"static_validator_args", "full_feedback", "hint", "description"); err != nil {
		return nil, err
	}
	return l.withRules(s, m.file)
}

// readValidatorArgs reads arguments, or the name of one validator, or a map of both.
func (l *dataLoader) readValidatorArgs(m mapping, key string, s *Settings) {
	var name string
	var args []string
	if m.holdsMapping(key) {
		both := m.mapping(key)
		both.text("name", &name)
		args = []string{}
		both.words("flags", &args)
		_ = both.done() // m shares the error
	} else {
		m.words(key, &args)
	}
	if name == "" && len(args) == 1 && len(l.Validators) > 1 && l.validatorNamed(args[0]) != "" {
		name, args = args[0], args[:0]
	}
	if args == nil {
		return
	}
	s.ValidatorArgs, s.Validator = slices.Concat(l.validatorFlags, args), l.validatorNamed(name)
	if name != "" && s.Validator == "" && len(l.Validators) > 1 {
		m.fail(key, "names %q, which is not in output_validators", name)
	}
}

// validatorNamed returns the full name of a validator, or "" if there is none such.
func (l *dataLoader) validatorNamed(name string) string {
	for _, v := range l.Validators {
		if v.Name == name || strings.TrimSuffix(v.Name, path.Ext(v.Name)) == name {
			return v.Name
		}
	}
	return ""
}

// loadDir adds the tests beneath dir, whose name is empty for data itself. If it is
// a test group, it becomes a member of parent.
func (l *dataLoader) loadDir(dir entry, name string, parent *Group, settings *Settings) error {
	entries, err := l.list(dir.path)
	if err != nil {
		return err
	}
	file, _ := entries.find("test_group.yaml", "testdata.yaml")
	m := l.readMapping(file)
	if !l.legacyScores && m.hasAny(legacyGradingKeys...) {
		return legacyGrading{file.path}
	} else if l.legacyFile != "" && m.hasAny("max_score", "score_aggregation", "require_pass", "scoring") {
		return fmt.Errorf("%s scores by the keys of 2025-09, and %s has legacy keys such as on_reject: use one kind", file.path, l.legacyFile)
	} else if name == "secret" {
		l.hasGroups = l.isDraft || !l.scoring || l.anyHasSettings(entries)
	}
	group := l.groupFor(m, name, parent)
	if settings, err = l.readSettings(m, settings); err != nil {
		return err
	}
	before := l.Count()
	if err := l.loadEntries(entries, name, group, settings); err != nil {
		return err
	}
	if group != parent {
		l.groups[name] = group
	}
	if group != parent && l.Count() > before {
		parent.members = append(parent.members, member{group: group})
	}
	return nil
}

// anyHasSettings reports whether any of the directories has the file that makes it a group.
func (l *dataLoader) anyHasSettings(entries listing) bool {
	for e := range entries.all() {
		for _, name := range []string{"test_group.yaml", "testdata.yaml"} {
			if !e.isDir {
				break
			} else if _, err := fs.Stat(l.files, path.Join(e.path, name)); err == nil {
				return true
			}
		}
	}
	return false
}

func (l *dataLoader) loadEntries(entries listing, name string, group *Group, settings *Settings) (err error) {
	// The format orders by name, so that a comes before a-b although a-b.in sorts before a.in.
	slices.SortStableFunc(entries.refs, func(a, b ref) int { return strings.Compare(stem(l.catalog.entry(a)), stem(l.catalog.entry(b))) })
	shared := &testTraits{dir: name, settings: settings}
	if l.scoring && (l.legacyScores || group.Name != "sample") {
		shared.group = group
	}
	l.stored = slices.Grow(l.stored, len(entries.refs)/2)
	beside := map[string]entry{} // the entries with the same stem as e, by extension
	for i := range entries.refs {
		e := entries.at(i)
		if i == 0 || stem(e) != stem(entries.at(i-1)) {
			clear(beside)
			for next := i; next < len(entries.refs) && stem(entries.at(next)) == stem(e); next++ {
				beside[extension(entries.at(next))] = entries.at(next)
			}
		}
		_, hasInput := beside[".in"]
		switch other := beside[extension(e)]; {
		case e.unusable() && mayBeTestData(e):
			err = l.checkUsable(e)
		case e.isDir && extension(e) == ".files" && hasInput:
		case e.isDir:
			err = l.loadSubdir(e, name, group, settings)
		case extension(e) == ".in" && name == "":
			err = fmt.Errorf("%s must be in sample or secret", e.path)
		case (extension(e) == ".in" || extension(e) == ".ans") && other != e:
			err = fmt.Errorf("%s and %s are the same file of a test: remove one", e.path, other.path)
		case extension(e) == ".in":
			err = l.loadTest(beside, group, shared)
		case extension(e) == ".ans" && !hasInput:
			err = fmt.Errorf("the answer %s has no input", e.path)
		case !hasInput:
			l.Ignored.add(e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func extension(e entry) string { return strings.ToLower(path.Ext(e.path)) }

func stem(e entry) string { return strings.TrimSuffix(e.name(), path.Ext(e.path)) }

// mayBeTestData reports whether an entry in data is named like a test's file or a group.
func mayBeTestData(e entry) bool {
	isPlainName := extension(e) == "" && !hasWordOf(otherWords, strings.ToLower(e.name()))
	return isPlainName || slices.Contains([]string{".in", ".ans", ".files"}, extension(e))
}

func (l *dataLoader) loadSubdir(dir entry, parentName string, parent *Group, settings *Settings) error {
	if parentName != "" {
		return l.loadDir(dir, path.Join(parentName, dir.name()), parent, settings)
	}
	switch name := strings.ToLower(dir.name()); {
	case name == "sample" || name == "secret":
		return l.loadDir(dir, name, parent, settings)
	case strings.HasPrefix(name, "invalid_"), strings.HasPrefix(name, "valid_"), slices.Contains([]string{"bad", "fuzz", "testing_tool_test"}, name):
		return nil // these test the package's own programs
	}
	return l.walk(dir, func(e entry) error {
		if extension(e) == ".in" {
			return fmt.Errorf("%s must be in sample or secret", dir.path)
		}
		return nil
	})
}

// loadTest takes a test's files by their extensions.
func (l *dataLoader) loadTest(files map[string]entry, group *Group, shared *testTraits) (err error) {
	input, answer, yaml, extras := files[".in"], files[".ans"], files[".yaml"], files[".files"]
	// Only a validator reads the answer of such a problem, and many need none.
	mayLackAnswer := l.Interactive || l.Passes > 0
	if answer.path == "" && !mayLackAnswer || answer.isDir {
		return fmt.Errorf("the input %s has no answer: add %s.ans", input.path, stem(input))
	}
	test := storedTest{input.ref, answer.ref, shared}
	if l.modern && (yaml.path != "" || extras.path != "") {
		test.testTraits = new(*shared)
		test.settings, err = l.readSettings(l.readMapping(yaml), shared.settings)
		if err == nil && extras.path != "" {
			test.extras, err = l.collect(extras)
		}
	}
	if l.scoring {
		group.members = append(group.members, member{test: len(l.stored)})
	}
	l.stored = append(l.stored, test)
	return err
}
