package problem

import (
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/jail/jail/judge/internal/compare"
)

// A dataLoader reads a package's data directory.
type dataLoader struct {
	*Problem
	flags   []string // from problem.yaml, ahead of each group's own
	scoring bool
	groups  map[string]*Group
}

func (p *Problem) loadData(top listing, flags []string, scoring bool) error {
	data, ok := top.find("data")
	if !ok {
		return errors.New("it has no data folder")
	}
	l := &dataLoader{p, flags, scoring, map[string]*Group{}}
	settings, err := l.withRules(Settings{ValidatorArgs: flags}, "problem.yaml")
	if err != nil {
		return err
	}
	root := &Group{grading: grading{aggregation: "sum", accept: 1, stops: true, bounds: [2]float64{math.Inf(-1), math.Inf(1)}}}
	if err := l.loadDir(data, "", root, settings); err != nil {
		return err
	} else if p.Count() == 0 {
		return fmt.Errorf("it has no tests in %s/sample or %[1]s/secret", data.path)
	} else if !scoring {
		return nil
	}
	p.Groups = root
	if p.Modern {
		p.Groups = l.groups["secret"]
		if p.Groups == nil {
			return fmt.Errorf("it has no %s/secret to score", data.path)
		}
	}
	return nil
}

// withRules returns s with its Rules parsed, unless the problem has its own validator.
func (l *dataLoader) withRules(s Settings, file string) (_ *Settings, err error) {
	if l.Validator == nil {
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
	var own []string
	m.words("args", &s.Args)
	m.words("output_validator_flags", &own)
	m.words("output_validator_args", &own)
	if own != nil {
		s.ValidatorArgs = slices.Concat(l.flags, own)
	}
	if m.take("static_validation_score") != nil {
		m.refuse("static validation")
	}
	if err := m.done("input_validator_flags", "input_validator_args", "input_visualizer_args", "output_visualizer_args",
		"static_validator_args", "full_feedback", "hint", "description"); err != nil {
		return nil, err
	}
	return l.withRules(s, m.file)
}

// loadDir adds the tests beneath dir, whose name is empty for data itself.
func (l *dataLoader) loadDir(dir entry, name string, group *Group, settings *Settings) error {
	entries, err := l.list(dir.path)
	if err != nil {
		return err
	}
	file, _ := entries.find("test_group.yaml", "testdata.yaml")
	m := l.readMapping(file)
	if !l.Modern {
		l.readLegacyGrading(m, group)
	} else if group.Name == name && name != "" {
		l.readModernGrading(m, group)
	}
	if settings, err = l.readSettings(m, settings); err != nil {
		return err
	}
	// The format orders by name, so that a comes before a-b although a-b.in sorts before a.in.
	slices.SortStableFunc(entries.refs, func(a, b ref) int { return strings.Compare(stem(l.catalog.entry(a)), stem(l.catalog.entry(b))) })
	shared := &testTraits{dir: name, settings: settings}
	if l.scoring && !(l.Modern && group.Name == "sample") {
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

func (l *dataLoader) loadSubdir(dir entry, parentName string, parent *Group, settings *Settings) error {
	name := path.Join(parentName, dir.name())
	if parentName == "" {
		name = strings.ToLower(name)
		switch {
		case strings.HasPrefix(name, "invalid_"), strings.HasPrefix(name, "valid_"), name == "bad":
			return nil // these test the validators
		case name != "sample" && name != "secret":
			return fmt.Errorf("%s must be in sample or secret", dir.path)
		}
	}
	if l.Modern && parentName != "" && parentName != "secret" {
		return l.loadDir(dir, name, parent, settings) // a directory that is not a group
	}
	group := &Group{Name: name, grading: parent.grading, first: len(l.stored)}
	group.ignoreSample = false
	if err := l.loadDir(dir, name, group, settings); err != nil {
		return err
	}
	group.end = len(l.stored)
	l.groups[name] = group
	if group.end > group.first {
		parent.members = append(parent.members, member{group: group})
	}
	return nil
}

// loadTest takes a test's files by their extensions.
func (l *dataLoader) loadTest(files map[string]entry, group *Group, shared *testTraits) (err error) {
	input, answer, yaml, extras := files[".in"], files[".ans"], files[".yaml"], files[".files"]
	if answer.path == "" || answer.isDir {
		return fmt.Errorf("the input %s has no answer: add %s.ans", input.path, stem(input))
	}
	test := storedTest{input.ref, answer.ref, shared}
	if l.Modern && (yaml.path != "" || extras.path != "") {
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

func (l *dataLoader) readLegacyGrading(m mapping, g *Group) {
	var onReject, grader string
	m.text("on_reject", &onReject, "break", "continue")
	if onReject != "" {
		g.stops = onReject == "break"
	}
	m.text("grading", &grader, "default", "custom")
	if grader == "custom" {
		m.refuse("a custom grader")
	}
	m.number("accept_score", &g.accept)
	m.number("reject_score", &g.reject)
	m.interval("range", &g.bounds)
	var flags []string
	m.words("grader_flags", &flags)
	if flags != nil {
		g.aggregation, g.alwaysAccept, g.acceptIfAny = "sum", false, false
	}
	for _, flag := range flags {
		switch flag {
		case "sum", "avg", "min", "max":
			g.aggregation = flag
		case "worst_error", "first_error", "always_accept":
			g.alwaysAccept = flag == "always_accept"
		case "accept_if_any_accepted":
			g.acceptIfAny = true
		case "ignore_sample":
			g.ignoreSample = true
		default:
			m.fail("grader_flags", "has the unknown flag %q", flag)
		}
	}
	if !l.scoring && (g.alwaysAccept || g.acceptIfAny || g.ignoreSample) {
		m.refuse("a pass-fail problem whose grader_flags excuse failed tests")
	}
}

func (l *dataLoader) readModernGrading(m mapping, g *Group) {
	g.grading = grading{aggregation: "pass-fail", bounds: [2]float64{0, math.Inf(1)}}
	if g.Name == "secret" {
		g.aggregation, g.bounds[1] = "sum", 100
	}
	if m.values["max_score"] == "unbounded" {
		m.take("max_score")
		g.bounds[1] = math.Inf(1)
	}
	m.number("max_score", &g.bounds[1])
	m.text("score_aggregation", &g.aggregation, "pass-fail", "sum", "min")
	if l.scoring && g.Name != "sample" && g.aggregation == "pass-fail" && math.IsInf(g.bounds[1], 1) && *m.err == nil {
		*m.err = fmt.Errorf("data/%s/test_group.yaml must give a max_score", g.Name)
	}
	var required []string
	m.words("require_pass", &required)
	for _, name := range required {
		if other := l.groups[name]; other != nil {
			g.requires = append(g.requires, other)
		} else if name != "sample" {
			m.fail("require_pass", "names %q, which is not an earlier group", name)
		}
	}
}
