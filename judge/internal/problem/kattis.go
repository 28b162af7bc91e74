package problem

import (
	"slices"
	"strings"
	"time"
)

// packageMemory is what the format calls typical, for a package that states none.
const packageMemory = 2 << 30

// A packageSettings holds what problem.yaml says of the rest of a Kattis package.
type packageSettings struct {
	isDraft, scoring bool
	validation       []string // nil if the key is absent
	validatorFlags   []string
	legacyFile       string // the first with legacy keys for grading, in a later version
}

// loadPackage reads a Kattis package. Real ones mix the keys of the format's versions,
// so a key is taken in any version.
func (p *Problem) loadPackage(top listing, file entry) error {
	m := p.readMapping(file)
	version := "legacy"
	m.choice("problem_format_version", &version, "legacy", "legacy-icpc", "draft", "2023-07-draft", "2023-07", "2025-09-draft", "2025-09")
	p.modern = !strings.HasPrefix(version, "legacy")
	p.DefaultMemory = packageMemory
	s := packageSettings{isDraft: p.modern && version != "2025-09"}
	p.readType(m, &s)
	p.readLimits(m.mapping("limits"))
	p.readLanguages(m)
	m.words("validator_flags", &s.validatorFlags)
	for _, key := range []string{"grading", "scoring"} {
		var objective string
		m.mapping(key).choice("objective", &objective, "min", "max")
		p.minimize = p.minimize || objective == "min"
	}
	p.readConstants(m.mapping("constants"))
	if err := p.finishFile(m, "name", "uuid", "version", "author", "credits", "source", "source_url", "license", "rights_owner",
		"embargo_until", "keywords", "allow_file_writing"); err != nil {
		return err
	}
	if e, ok := top.find("static_validator"); ok {
		return unsupported(e.path, "static validation")
	}
	if err := p.loadValidators(top, m, s.validation); err != nil {
		return err
	}
	if err := p.loadIncluded(top); err != nil {
		return err
	}
	return p.loadData(top, s)
}

// readType reads type, and validation, which says the same in the legacy format.
func (p *Problem) readType(m mapping, s *packageSettings) {
	var types []string
	m.words("type", &types)
	m.words("validation", &s.validation)
	for _, word := range types {
		if !slices.Contains([]string{"pass-fail", "scoring", "interactive", "multi-pass", "submit-answer"}, word) {
			m.fail("type", "is %q, and must be pass-fail, scoring, interactive, multi-pass or submit-answer", word)
		}
	}
	for _, word := range s.validation {
		if !slices.Contains([]string{"default", "custom", "score", "interactive", "multi-pass"}, word) {
			m.fail("validation", "has %q, and must be default or custom, with interactive, multi-pass or score", word)
		}
	}
	types = append(types, s.validation...)
	s.scoring = slices.Contains(types, "scoring")
	p.Interactive = slices.Contains(types, "interactive")
	p.OutputOnly = slices.Contains(types, "submit-answer")
	if slices.Contains(types, "multi-pass") {
		p.Passes = 2
	}
	if p.OutputOnly && (p.Interactive || p.Passes > 1) {
		m.fail("type", "is submit-answer, which cannot be interactive or multi-pass too")
	}
}

func (p *Problem) readLimits(m mapping) {
	const mib = 1 << 20
	amount(m, "time_limit", &p.Limits.CPUTime, time.Second)
	amount(m, "memory", &p.Limits.Memory, mib)
	amount(m, "output", &p.Limits.Output, mib)
	amount(m, "code", &p.CodeLimit, 1<<10)
	amount(m, "compilation_time", &p.CompileLimits.WallTime, time.Second)
	amount(m, "compilation_memory", &p.CompileLimits.Memory, mib)
	amount(m, "validation_time", &p.ValidatorLimits.CPUTime, time.Second)
	amount(m, "validation_memory", &p.ValidatorLimits.Memory, mib)
	amount(m, "validation_output", &p.ValidatorLimits.Output, mib)
	if p.Passes > 1 {
		amount(m, "validation_passes", &p.Passes, 1)
	}
	if p.modern {
		p.Timing.Multiplier, p.Timing.Margin = 2, 1.5
	}
	amount(m, "time_multiplier", &p.Timing.Multiplier, 1)
	amount(m, "time_resolution", &p.Timing.Resolution, time.Second)
	multipliers := m.mapping("time_multipliers")
	amount(multipliers, "ac_to_time_limit", &p.Timing.Multiplier, 1)
	amount(multipliers, "time_limit_to_tle", &p.Timing.Margin, 1)
	// These share their error with the whole file's mapping, which returns it.
	_ = multipliers.done()
	_ = m.done("time_safety_margin", "validation_passes", "generator_time", "visualizer_time")
}

func (p *Problem) readLanguages(m mapping) {
	var codes []string
	m.words("languages", &codes)
	if !slices.Contains(codes, "all") {
		for _, code := range codes {
			p.Languages = append(p.Languages, profileOf(code))
		}
	}
}

// profileOf returns the name of the profile for one of the format's language codes.
func profileOf(code string) string {
	switch code {
	case "python3", "python3numpy":
		return "python"
	case "cgmp", "cppgmp":
		return strings.TrimSuffix(code, "gmp")
	case "javaalgs4":
		return "java"
	}
	return code
}

func (p *Problem) readConstants(m mapping) {
	var pairs []string
	for _, name := range m.keys() {
		if !m.holdsMapping(name) {
			m.values[name] = map[string]any{"value": m.values[name]}
		}
		variants := m.mapping(name)
		value := m.scalar(name, variants.values["value"]).text
		pairs = append(pairs, "{{"+name+"}}", value)
		for _, variant := range variants.keys() {
			pairs = append(pairs, "{{"+name+"."+variant+"}}", variants.scalar(variant, variants.take(variant)).text)
		}
	}
	if pairs != nil {
		p.constants = strings.NewReplacer(pairs...)
	}
}
