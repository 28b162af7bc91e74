package problem

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"time"
)

const maxXML = 16 << 20

// A polygonFile holds what judging needs of problem.xml.
type polygonFile struct {
	XMLName xml.Name `xml:"problem"`
	Judging struct {
		InputFile  string           `xml:"input-file,attr"`
		OutputFile string           `xml:"output-file,attr"`
		RunCount   int              `xml:"run-count,attr"`
		Percent    bool             `xml:"treat-points-from-checker-as-percent,attr"`
		TestSets   []polygonTestSet `xml:"testset"`
	} `xml:"judging"`
	Resources  []polygonResource `xml:"files>resources>file"`
	Checker    *polygonProgram   `xml:"assets>checker"`
	Interactor *polygonProgram   `xml:"assets>interactor"`
	Scorer     *polygonProgram   `xml:"assets>scorer"`
	Solutions  []polygonSolution `xml:"assets>solutions>solution"`
	Tags       []struct {
		Value string `xml:"value,attr"`
	} `xml:"tags>tag"`

	chosen *polygonTestSet
	// checkerAsks is true if the checker wants to know a test's group. Others are not
	// told, since an old testlib.h refuses the arguments.
	checkerAsks bool
}

type polygonTestSet struct {
	Name          string `xml:"name,attr"`
	TimeLimitMS   int64  `xml:"time-limit"`
	Memory        int64  `xml:"memory-limit"`
	Count         int    `xml:"test-count"`
	InputPattern  string `xml:"input-path-pattern"`
	AnswerPattern string `xml:"answer-path-pattern"`
	Tests         []struct {
		Group  string  `xml:"group,attr"`
		Points float64 `xml:"points,attr"`
	} `xml:"tests>test"`
	Groups []polygonGroup `xml:"groups>group"`
}

// loadPolygon reads a package of Codeforces's Polygon.
func (p *Problem) loadPolygon(file entry) error {
	if err := p.checkUsable(file); err != nil {
		return err
	}
	text, err := p.smallFile(file.path, maxXML)
	if err != nil {
		return err
	}
	// Only titles can be other than ASCII, so the declared encoding does not matter.
	decoder := xml.NewDecoder(bytes.NewReader(bytes.ToValidUTF8(text, []byte("?"))))
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	p.polygon = new(polygonFile)
	if err = decoder.Decode(p.polygon); err == nil {
		err = p.readPolygon(p.polygon)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file.path, err)
	}
	return nil
}

func (p *Problem) readPolygon(f *polygonFile) (err error) {
	isRunTwice := f.Judging.RunCount > 1
	for _, tag := range f.Tags {
		isRunTwice = isRunTwice || tag.Value == "run-twice"
	}
	if isRunTwice {
		return errors.New("a run-twice problem is not supported")
	} else if f.Scorer != nil {
		return errors.New("a scorer is not supported")
	}
	if f.chosen, err = p.chooseTestSet(f.Judging.TestSets); err != nil {
		return err
	}
	set := f.chosen
	if set.TimeLimitMS < 0 || set.TimeLimitMS > 1e9 || set.Memory < 0 {
		return fmt.Errorf("the limits of %d ms and %d bytes are out of range", set.TimeLimitMS, set.Memory)
	}
	p.Limits.CPUTime, p.Limits.Memory = time.Duration(set.TimeLimitMS)*time.Millisecond, set.Memory
	// In an interactive problem, the names are those of the interactor's files.
	if name := f.Judging.InputFile; name != "stdin" && f.Interactor == nil {
		p.InputFile = name
	}
	if name := f.Judging.OutputFile; name != "stdout" && f.Interactor == nil {
		p.OutputFile = name
	}
	if err := p.loadPolygonTests(set); err != nil {
		return err
	}
	if err := p.loadPolygonPoints(set); err != nil {
		return err
	}
	switch {
	case f.Judging.Percent:
		p.CheckerPoints = Percent
	case p.Groups != nil:
		p.CheckerPoints = OfTheTest
	default:
		p.CheckerPoints = Unbounded
	}
	return p.loadPolygonPrograms(f)
}

// chooseTestSet returns the set that was asked for, or else the main one.
func (p *Problem) chooseTestSet(sets []polygonTestSet) (*polygonTestSet, error) {
	if len(sets) == 0 {
		return nil, errors.New("it has no judging/testset, as a package of Polygon does")
	}
	var names []string
	for _, set := range sets {
		names = append(names, set.Name)
	}
	i := slices.Index(names, cmp.Or(p.testSet, "tests"))
	if i < 0 && p.testSet != "" {
		return nil, fmt.Errorf("it has no test set %q, but %.200q", p.testSet, names)
	}
	i = max(i, 0)
	if p.testSet == "" && len(sets) > 1 {
		p.warn("problem.xml has the test sets %.40q, of which %.40q is judged", names[:min(len(names), 10)], names[i])
	}
	return &sets[i], nil
}

func (p *Problem) loadPolygonTests(set *polygonTestSet) error {
	count := cmp.Or(len(set.Tests), set.Count)
	if count < 1 || count > maxEntries/2 || set.Count != 0 && set.Count != count {
		return fmt.Errorf("the test set %q counts %d tests and lists %d: it must have from 1 to %d", set.Name, set.Count, len(set.Tests), maxEntries/2)
	}
	set.AnswerPattern = cmp.Or(set.AnswerPattern, set.InputPattern+".a")
	numbered := regexp.MustCompile(`^[^%]*%0?\d?d[^%]*$`)
	for _, pattern := range []string{set.InputPattern, set.AnswerPattern} {
		if !numbered.MatchString(pattern) {
			return fmt.Errorf("the pattern %.100q must have one number, as tests/%%02d does", pattern)
		}
	}
	var missing []string
	for i := range count {
		var files [2]entry
		for role, pattern := range []string{set.InputPattern, set.AnswerPattern} {
			name := fmt.Sprintf(strings.TrimSpace(pattern), i+1)
			e, err := p.lookUp(name)
			isOptional := role == 1 && p.polygon.Interactor != nil
			switch isMissing := errors.Is(err, fs.ErrNotExist); {
			case isMissing && !isOptional:
				missing = append(missing, name)
			case err != nil && !isMissing:
				return err
			case e.isDir:
				return fmt.Errorf("%s must be a file", e.path)
			}
			files[role] = e
		}
		p.stored = append(p.stored, storedTest{input: files[0].ref, answer: files[1].ref})
	}
	if missing != nil {
		return fmt.Errorf("its tests must first be generated: %d of their files are missing, such as %s; download the full package for Linux or Windows, "+
			"and not the standard one, or run doall.sh if you trust it", len(missing), missing[0])
	}
	return nil
}

// checkerArgs returns the arguments that tell the checker where a test belongs.
func (f *polygonFile) checkerArgs(test int) []string {
	args := []string{"--testset", f.chosen.Name}
	if tests := f.chosen.Tests; test < len(tests) && tests[test].Group != "" {
		args = append(args, "--group", tests[test].Group)
	}
	return args
}
