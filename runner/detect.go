package runner

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/nsjail"
)

// Language returns the source's Language if it has one, and otherwise the name of the one
// that its Files are in, which need not be installed. It compiles nothing, and its errors
// are those of [Runner.Compile].
//
// It goes by the extensions, as Compile does, and also by a #! line that tells apart two
// languages with one extension, such as Python 2 and 3. Compile heeds no such line, so
// put the result in the source's Language.
func (r *Runner) Language(source Source) (string, error) {
	if source.Language != "" {
		return source.Language, nil
	}
	files, err := readFiles(source.Files, r.options.Config)
	if err != nil {
		return "", err
	}
	found, err := detect(files, source.Entry)
	if err != nil {
		return "", err
	}
	// A library may have any first line, so the main file alone decides where it is known.
	if usual := usualEntry(found.language, found.files); usual != "" {
		found.files = []nsjail.File{found.files[indexOf(found.files, usual)]}
	}
	for _, other := range found.known {
		if slices.ContainsFunc(found.files, func(f nsjail.File) bool { return other.ClaimsByShebang(f.Name, f.Data) }) {
			return other.Name, nil
		}
	}
	return found.language.Name, nil
}

// A detection is the language that some files' extensions point to.
type detection struct {
	language *toolchain.Profile
	files    []nsjail.File        // those that decided it
	known    []*toolchain.Profile // all that were considered
}

// detect finds the language of the main file, if entry names one, and else that of the files.
func detect(files []nsjail.File, entry string) (detection, error) {
	if entry == "" {
		return detectAmong(files)
	}
	if i := indexOf(files, path.Clean(entry)); i >= 0 {
		return detectAmong(files[i : i+1])
	}
	// The entry may be a class or an included file. If it is neither, arrange says so.
	if found, err := detectAmong(files); err == nil {
		return found, nil
	}
	return detectAmong([]nsjail.File{{Name: entry}})
}

func detectAmong(files []nsjail.File) (detection, error) {
	var extensions []string
	for _, f := range files {
		extensions = append(extensions, path.Ext(f.Name))
	}
	slices.Sort(extensions)
	known, listErr := toolchain.ListFor(slices.Compact(extensions)...)
	languageOf := func(f nsjail.File) *toolchain.Profile { return toolchain.LanguageOf(path.Ext(f.Name), known) }
	sources := slices.DeleteFunc(slices.Clone(files), func(f nsjail.File) bool { return languageOf(f) == nil })
	if len(sources) == 0 && listErr != nil {
		return detection{}, listErr // the profile that cannot be read may be this language
	} else if len(sources) == 0 {
		return detection{}, fmt.Errorf("%w: %w", toolchain.ErrUnknown, &toolchain.UnclearError{
			Reason: fmt.Sprintf("the extension of %q belongs to no language", files[0].Name), Language: true,
		})
	}

	sources = setAside(sources, isForeign)
	// A schema.sql or a config.lua is data to the program beside it, whatever their names.
	sources = setAside(sources, func(f nsjail.File) bool { return languageOf(f).Secondary })
	sources = setAside(sources, isProductOf(sources, languageOf))
	sources = setAside(sources, func(f nsjail.File) bool { return isTest(f) || isChore(f) })
	sources = setAside(sources, func(f nsjail.File) bool { return !isNamedMain(languageOf(f), f) })
	var names []string
	for _, f := range sources {
		if name := languageOf(f).Name; !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if len(names) > 1 {
		return detection{}, fmt.Errorf("%w: %w", toolchain.ErrUnknown, &toolchain.UnclearError{
			Reason: "the files are in " + strings.Join(names, " and "), Entry: true, Language: true,
		})
	}
	language := languageOf(sources[0])
	if i := slices.IndexFunc(sources, func(f nsjail.File) bool { return language.Disowns(f.Data) }); i >= 0 {
		return detection{}, fmt.Errorf("%w: %w", toolchain.ErrUnknown, &toolchain.UnclearError{
			Reason: fmt.Sprintf("%q has an extension of %s, but looks like another language", sources[i].Name, language.Name), Language: true,
		})
	}
	return detection{language, sources, known}, nil
}

// isNamedMain reports whether a file has a usual name of the main file, with any extension.
func isNamedMain(language *toolchain.Profile, f nsjail.File) bool {
	return slices.ContainsFunc(language.Entries, func(usual string) bool { return toolchain.Stem(usual) == toolchain.Stem(f.Name) })
}

// isProductOf returns a test for a file that a compiler has made of one of the sources,
// as sum.js of sum.ts.
func isProductOf(sources []nsjail.File, languageOf func(nsjail.File) *toolchain.Profile) func(nsjail.File) bool {
	byStem := map[string][]*toolchain.Profile{}
	for _, f := range sources {
		stem, language := toolchain.Stem(f.Name), languageOf(f)
		if language.Compiled() && !slices.Contains(byStem[stem], language) {
			byStem[stem] = append(byStem[stem], language)
		}
	}
	return func(f nsjail.File) bool {
		return slices.ContainsFunc(byStem[toolchain.Stem(f.Name)], func(language *toolchain.Profile) bool {
			return language.CompilesTo(path.Ext(f.Name))
		})
	}
}
