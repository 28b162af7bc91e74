package toolchain

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/jail/jail/internal/sandbox/egress"
	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/nsjail"
)

// A spec is what the keys of a profile say. A file is applied on top of the one
// that it extends: grants and tables add up, and other values are replaced.
type spec struct {
	packageName string
	tools       map[string][]string
	requires    []string
	binds       []grant
	tmpfs       []nsjail.Tmpfs
	hosts       []string
	seccomp     string

	program, compiler stage
	live              stage // only its env is used

	command, versionCommand, run, compile []string
	syntaxCheck                           []string
	out                                   []string
	cache                                 cacheSpec

	outOfMemory, stackTrace, crash, severalMains []string // regular expressions
	crashExitCode                                int      // zero stands for any

	outline    outlineSpec
	shebangs   map[string][]string // regular expressions, by extension
	lookalikes []string            // regular expressions

	importPaths map[string][]string
	importEnv   map[string]string

	// These are optional: where one is nil, that of [Profile.defaults] applies.
	macros, shareEnv *bool
	includeFlags     *[]string

	templates []template
}

type grant struct {
	nsjail.Bind
	optional bool
	// forHostTools marks a built-in profile's grant, which an image's tools have no use for.
	forHostTools bool
}

// A stage holds the settings that exist twice: for the program and for its compiler.
type stage struct {
	env    map[string]string
	limits nsjail.Limits
	disk   int64
	// cacheDir is the value of {cache}, where that is fixed.
	cacheDir string
}

// A template is a text that may have placeholders. They can be checked only after
// the whole profile is merged, when all its tools are known.
type template struct {
	doc  *document
	key  []string
	text string
}

type (
	// A table maps each key to a field or to another table. The key "*" stands for any.
	table map[string]any
	// A field checks a key's value and stores it.
	field = func(key []string, value any) error
)

// keys defines the format. Stored profiles depend on it: add keys, and change none.
// A key that a flag of `jail run` has too takes that flag's name.
func (p *Profile) keys(d *document) table {
	readEarlier := func([]string, any) error { return nil } // by parse and by parentOf
	return table{
		"version":         readEarlier,
		"extends":         readEarlier,
		"description":     anyText(&p.Description),
		"package":         anyText(&p.packageName),
		"image":           scalar(&p.Image, d.imageName),
		"tools":           table{"*": p.setTool(d)},
		"requires":        list(&p.requires, checkPattern),
		"command":         p.setCommand(d, &p.command),
		"version_command": p.setCommand(d, &p.versionCommand),
		"ro":              each(p.addBind(d, grant{})),
		"ro_optional":     each(p.addBind(d, grant{optional: true})),
		"rw":              each(p.addBind(d, grant{Bind: nsjail.Bind{Writable: true}})),
		"cow":             each(p.addBind(d, grant{Bind: nsjail.Bind{CopyOnWrite: true}})),
		"tmpfs":           each(p.addTmpfs),
		"allow_hosts":     each(p.addHost),
		"pass_env":        each(p.addPassEnv),
		"seccomp":         scalar(&p.seccomp, d.filterName),
		"env":             table{"*": p.setEnv(d, &p.program)},
		"live_env":        table{"*": p.setEnv(d, &p.live)},
		"limits":          p.program.limitKeys(),
		"source": table{
			"extensions":      list(&p.Extensions, checkExtension),
			"entry":           list(&p.Entries, checkBoxName),
			"binary":          boolean(&p.Binary),
			"secondary":       boolean(&p.Secondary),
			"lookalikes":      list(&p.lookalikes, d.checkRegexp),
			"sample":          anyText(&p.Sample),
			"run":             p.setCommand(d, &p.run),
			"check":           p.setCommand(d, &p.syntaxCheck),
			"shebang":         table{"*": p.setShebang(d)},
			"comments":        list(&p.outline.comments, d.checkRegexp),
			"main":            list(&p.outline.main, d.checkRegexp),
			"imports":         list(&p.outline.imports, d.checkRegexp),
			"out_of_memory":   list(&p.outOfMemory, d.checkRegexp),
			"stack_trace":     list(&p.stackTrace, d.checkRegexp),
			"crash":           list(&p.crash, d.checkRegexp),
			"crash_exit_code": scalar(&p.crashExitCode, parseExitCode),
		},
		"compile": table{
			"command":       p.setCommand(d, &p.compile),
			"out":           list(&p.out, checkBoxName),
			"env":           table{"*": p.setEnv(d, &p.compiler)},
			"limits":        p.compiler.limitKeys(),
			"macros":        optional(&p.macros, boolean),
			"include_flags": optional(&p.includeFlags, anyList),
			"several_mains": list(&p.severalMains, d.checkRegexp),
		},
		"cache": table{
			"missing":      p.setCommand(d, &p.cache.missing),
			"fill":         p.setCommand(d, &p.cache.fill),
			"warm":         list(&p.cache.warm, checkCacheName),
			"optional":     boolean(&p.cache.optional),
			"for_programs": boolean(&p.cache.forPrograms),
			"for_commands": boolean(&p.cache.forCommands),
			"depends":      list(&p.cache.depends, checkDependency),
		},
		"judge0": table{
			"ids":         p.Judge0.setIDs,
			"name":        anyText(&p.Judge0.Name),
			"source_file": p.Judge0.setSourceFile,
		},
		"workspace": table{
			"share_env":    optional(&p.shareEnv, boolean),
			"import_paths": table{"*": variables(&p.importPaths, relativeDirs)},
			"import_env":   table{"*": variables(&p.importEnv, anyText)},
		},
	}
}

func (s *stage) limitKeys() table {
	l := &s.limits
	return table{
		"timeout":    scalar(&l.WallTime, units.Duration),
		"cpu_time":   scalar(&l.CPUTime, units.Duration),
		"memory":     scalar(&l.Memory, units.Memory),
		"stack":      scalar(&l.Stack, units.Size),
		"disk":       scalar(&s.disk, units.Size),
		"output":     scalar(&l.Output, units.Size),
		"cpus":       scalar(&l.CPUs, units.Rate),
		"pids":       scalar(&l.Pids, units.Count),
		"open_files": scalar(&l.OpenFiles, units.Count),
	}
}

func (p *Profile) apply(d *document) error { return p.keys(d).apply(d, nil, d.values) }

func (t table) apply(d *document, parent []string, values map[string]any) error {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		key := append(slices.Clip(parent), name)
		target, known := t[name]
		if !known {
			target = t["*"]
		}
		switch target := target.(type) {
		case field:
			if err := target(key, values[name]); err != nil {
				return d.errorAt(key, err)
			}
		case table:
			inner, ok := values[name].(map[string]any)
			if !ok {
				return d.errorAt(key, fmt.Errorf("write a table, headed [%s]", strings.Join(key, ".")))
			}
			if err := target.apply(d, key, inner); err != nil {
				return err
			}
		default:
			return d.errorAt(key, t.unknownKey(name))
		}
	}
	return nil
}

// unknownKey returns an error that says where the key belongs, or what may have been meant.
func (t table) unknownKey(name string) error {
	top := new(Profile).keys(nil)
	if top[name] != nil {
		return errors.New("there is no such key here: move it above the first [table]")
	}
	for _, heading := range slices.Sorted(maps.Keys(top)) {
		if inner, ok := top[heading].(table); ok && inner[name] != nil {
			return fmt.Errorf("there is no such key here: it belongs under [%s]", heading)
		}
	}
	return fmt.Errorf("there is no such key: the nearest is %q", nearest(name, slices.Sorted(maps.Keys(t))))
}

// check applies the rules that involve several keys, and so need the merged profile.
// It also settles the names of the main file.
func (p *Profile) check(d *document) error {
	for _, t := range p.templates {
		if err := checkPlaceholders(t.text, p.tools); err != nil {
			return t.doc.errorAt(t.key, err)
		}
	}
	for _, rule := range []struct {
		table  string
		broken bool
		needs  string
	}{
		{"source", (p.run == nil) != (p.Extensions == nil) && !p.IsExecutable(), "both extensions and run"},
		{"compile", (p.compile == nil) != (p.out == nil), "both command and out"},
		{"compile", p.compile != nil && p.run == nil, "a [source] table"},
		{"cache", p.cache.missing != nil && p.cache.fill == nil, "both missing and fill"},
		{"cache", p.cache.missing != nil && p.compile == nil, "a [compile] table"},
		{"cache", p.cache.fill != nil && p.cache.missing == nil && p.cache.warm == nil, "missing or warm beside fill"},
		{"cache", slices.ContainsFunc(p.cache.depends, p.namesUnknownTool), "the name of a tool between the braces in depends"},
	} {
		if rule.broken {
			return d.errorAt([]string{rule.table}, errors.New("it needs "+rule.needs))
		}
	}
	// A language that changes the extensions has no use for the names that it inherits.
	p.Entries = slices.DeleteFunc(p.Entries, func(name string) bool { return !slices.Contains(p.Extensions, path.Ext(name)) })
	if len(p.Entries) == 0 && p.Extensions != nil {
		p.Entries = []string{"main" + p.Extensions[0]}
	} else if p.IsExecutable() {
		p.Entries = []string{"main"}
	}
	return p.settleJudge0(d)
}

func (p *Profile) setCommand(d *document, to *[]string) field {
	return func(key []string, value any) error {
		return list(to, func(arg string) error {
			p.templates = append(p.templates, template{d, key, arg})
			return nil
		})(key, value)
	}
}

func (p *Profile) setEnv(d *document, s *stage) field {
	return func(key []string, value any) error {
		if err := variables(&s.env, anyText)(key, value); err != nil {
			return err
		}
		p.templates = append(p.templates, template{d, key, s.env[key[len(key)-1]]})
		return nil
	}
}

func (p *Profile) setTool(d *document) field {
	return func(key []string, value any) error {
		name := key[len(key)-1]
		if !isPlaceholder(name) || slices.Contains(builtinPlaceholders, name) {
			return fmt.Errorf("a tool's name has only a-z, 0-9 and _, starts with a letter, and is none of %s", strings.Join(builtinPlaceholders, ", "))
		}
		var places []string
		if err := anyList(&places)(key, value); err != nil {
			return err
		} else if places == nil || slices.Contains(places, "") {
			return errors.New("name at least one program, and no empty one")
		}
		for i, place := range places {
			// If the user has no home, a place that starts with ~ stays as written and is never found.
			if full, err := d.hostPath(place); err == nil && strings.Contains(place, "/") {
				places[i] = full
			}
		}
		if p.tools == nil {
			p.tools = map[string][]string{}
		}
		p.tools[name] = places
		return nil
	}
}

// checkRegexp leaves the patterns of built-in profiles to a test, because every
// `jail exec` loads them all and needs none.
func (d *document) checkRegexp(pattern string) error {
	if d.file == "" {
		return nil
	}
	_, err := regexp.Compile(pattern)
	return err
}

func checkPattern(pattern string) error {
	if _, err := path.Match(pattern, ""); err != nil || !path.IsAbs(pattern) {
		return errors.New("write a path that starts with /, where * stands for any part of a name")
	}
	return nil
}

func (p *Profile) addBind(d *document, kind grant) func(string) error {
	return func(text string) (err error) {
		g := kind
		g.forHostTools = d.file == ""
		if i := strings.LastIndex(text, ":/"); i >= 0 {
			text, g.Target = text[:i], text[i+1:]
		}
		g.Source, err = d.hostPath(text)
		p.binds = append(p.binds, g)
		return err
	}
}

func (p *Profile) addTmpfs(text string) error {
	tmpfs, err := ParseTmpfs(text)
	p.tmpfs = append(p.tmpfs, tmpfs)
	return err
}

// ParseTmpfs reads PATH or PATH:SIZE, as the key tmpfs and the flag --tmpfs take it.
func ParseTmpfs(text string) (tmpfs nsjail.Tmpfs, err error) {
	target, size, sized := strings.Cut(text, ":")
	if !path.IsAbs(target) {
		return tmpfs, errors.New("write PATH or PATH:SIZE, where PATH starts with /")
	}
	tmpfs.Target = target
	if sized {
		tmpfs.Size, err = units.Size(size)
	}
	return tmpfs, err
}

func (p *Profile) addHost(host string) error {
	p.hosts = append(p.hosts, host)
	_, err := egress.ParseGrants([]string{host})
	return err
}

func (p *Profile) addPassEnv(name string) error {
	p.PassEnv = append(p.PassEnv, name)
	return checkEnvName(name)
}

func (d *document) filterName(name string) (string, error) {
	known := []string{"default", "strict", "debug"}
	if slices.Contains(known, name) {
		return name, nil
	} else if !strings.ContainsAny(name, "./") {
		return "", fmt.Errorf("%.80q is neither a filter nor a file's path: the nearest is %q", name, nearest(name, known))
	}
	return d.hostPath(name)
}
