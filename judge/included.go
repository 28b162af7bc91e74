package judge

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

const graderLeaks = "the grader %s holds tests or the checker, which solutions could then read: name its files one by one"

// refusal makes a compile error of a solution that the problem's rules do not allow.
func refusal(format string, args ...any) error {
	return &runner.CompileError{Output: fmt.Appendf(nil, "jail: "+format+"\n", args...)}
}

// namesOf returns a language's name, and that of the built-in one of which it is a variant.
func namesOf(language string) []string {
	profile, err := toolchain.Load(language)
	if err != nil {
		return []string{language} // the runner reports it
	}
	return []string{profile.Name, profile.Family()}
}

// include gives a solution, whose Language is known, the problem's files that go with it.
func (j *Judge) include(solution *runner.Source) error {
	p := j.problem
	if !p.HasIncluded() && p.Graders == nil {
		return nil
	}
	names := namesOf(solution.Language)
	files, err := p.Included(names...)
	if err != nil {
		return problemError{err}
	}
	graders, err := gradersFor(p.Graders, names)
	if err != nil {
		return err
	}
	keepFromGraders(solution, graders)
	for _, f := range slices.Concat(files, graders) {
		// Of two with one name, such as a header that two graders share, the later counts.
		others := slices.DeleteFunc(slices.Clone(solution.Included), func(other nsjail.File) bool { return other.Name == f.Name })
		solution.Included = append(others, f)
	}
	return nil
}

// gradersFor leaves out the source files in other languages.
func gradersFor(all []nsjail.File, names []string) (graders []nsjail.File, err error) {
	var others []string
	hasOwn := false
	for _, f := range all {
		language, mayBeData := toolchain.FamilyOf(path.Ext(f.Name))
		isOwn := slices.Contains(names, language)
		hasOwn = hasOwn || isOwn
		if isOwn || mayBeData || language == "" {
			graders = append(graders, f)
		} else if !slices.Contains(others, language) {
			others = append(others, language)
		}
	}
	if !hasOwn && others != nil {
		return nil, refusal("the problem has no grader for %s, only for %s", names[0], strings.Join(others, " and "))
	}
	return graders, nil
}

// keepFromGraders renames a solution of one file that has the name of a grader, which would replace it.
func keepFromGraders(solution *runner.Source, graders []nsjail.File) {
	if len(solution.Files) != 1 || solution.Entry != "" {
		return
	}
	file := solution.Files[0]
	if name := cmp.Or(file.Name, path.Base(file.Host)); hasFile(graders, name) {
		file.Name = "solution" + path.Ext(name)
		solution.Files = []nsjail.File{file}
	}
}
