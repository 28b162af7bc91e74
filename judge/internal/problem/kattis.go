package problem

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// loadPackage reads a Kattis package.
func (p *Problem) loadPackage(top listing, settings entry) error {
	m := p.readMapping(settings)
	version := "legacy"
	m.text("problem_format_version", &version, "legacy", "legacy-icpc", "2023-07-draft", "2023-07", "2025-09-draft", "2025-09")
	p.Modern = !strings.HasPrefix(version, "legacy")
	scoring := p.readType(m)
	p.readLimits(m.mapping("limits"))

	var flags []string
	validator, custom := top.find("output_validator", "output_validators")
	if custom && !p.Modern {
		// Templates leave the directory in place, with nothing in it.
		if inside, err := p.list(validator.path); err == nil && len(inside.refs) == 0 {
			validator, custom = entry{}, false
		}
	}
	if p.Modern {
		p.readModern(m)
		if p.Interactive && !custom {
			m.fail("type", "is interactive, but there is no output_validator folder")
		}
	} else {
		m.words("validator_flags", &flags)
		p.readLegacy(m, validator)
	}
	if err := m.done("name", "uuid", "version", "author", "credits", "source", "source_url", "license", "rights_owner",
		"embargo_until", "keywords", "allow_file_writing"); err != nil {
		return err
	}
	if e, ok := top.find("include"); ok {
		return unsupported(e.path, "code included with every solution")
	} else if e, ok := top.find("static_validator"); ok {
		return unsupported(e.path, "static validation")
	}
	if custom {
		if err := p.loadValidator(validator); err != nil {
			return err
		}
	}
	return p.loadData(top, flags, scoring)
}

func (p *Problem) readType(m mapping) (scoring bool) {
	var types []string
	m.words("type", &types)
	for _, word := range types {
		switch word {
		case "pass-fail":
		case "scoring":
			scoring = true
		case "interactive":
			p.Interactive = true
		case "multi-pass", "submit-answer":
			m.refuse("the problem type " + word)
		default:
			m.fail("type", "is %q, and must be pass-fail, scoring or interactive", word)
		}
	}
	return scoring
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
	// m shares its error with the parent mapping, whose done returns it.
	if !p.Modern {
		amount(m, "time_multiplier", &p.Timing.Multiplier, 1)
		_ = m.done("time_safety_margin")
		return
	}
	p.Timing.Multiplier, p.Timing.Margin = 2, 1.5
	amount(m, "time_resolution", &p.Timing.Resolution, time.Second)
	multipliers := m.mapping("time_multipliers")
	amount(multipliers, "ac_to_time_limit", &p.Timing.Multiplier, 1)
	amount(multipliers, "time_limit_to_tle", &p.Timing.Margin, 1)
	_ = multipliers.done()
	_ = m.done("validation_passes")
}

func (p *Problem) readModern(m mapping) {
	languages := []string{"all"}
	m.words("languages", &languages)
	if !slices.Equal(languages, []string{"all"}) {
		m.refuse("a restriction of languages")
	}
	var pairs []string
	constants := m.mapping("constants")
	for _, name := range constants.keys() {
		pairs = append(pairs, "{{"+name+"}}", constants.scalar(name, constants.take(name)))
	}
	if pairs != nil {
		p.constants = strings.NewReplacer(pairs...)
	}
}

func (p *Problem) readLegacy(m mapping, validator entry) {
	var validation []string
	m.words("validation", &validation)
	for _, word := range validation {
		switch word {
		case "default", "custom", "score":
		case "interactive":
			p.Interactive = true
		case "multi-pass":
			m.refuse("multi-pass validation")
		default:
			m.fail("validation", "has %q, and must be default or custom, with interactive or score", word)
		}
	}
	if custom := p.Interactive || slices.Contains(validation, "custom"); custom && validator.path == "" {
		m.fail("validation", "is custom, but there is no output_validators folder")
	} else if !custom && validator.path != "" {
		m.fail("validation", "must be custom for %s to be used", validator.path)
	}
	for _, key := range []string{"grading", "scoring"} {
		var objective string
		m.mapping(key).text("objective", &objective, "min", "max")
		p.minimize = p.minimize || objective == "min"
	}
}

// loadValidator reads output_validator, which is a program, or
// output_validators, which holds one.
func (p *Problem) loadValidator(e entry) error {
	inside, err := p.list(e.path)
	if err != nil {
		return err
	}
	hasDir := slices.ContainsFunc(inside.refs, func(r ref) bool { return p.catalog.entry(r).isDir })
	if len(inside.refs) == 1 {
		e = inside.at(0)
	} else if hasDir && strings.EqualFold(e.path, "output_validators") {
		return unsupported(e.path, "more than one output validator")
	}
	p.Validator, err = p.program(e)
	if err == nil && p.Validator == nil {
		err = fmt.Errorf("%s is empty", e.path)
	}
	return err
}
