package problem

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// loadPackage reads a Kattis package.
func (p *Problem) loadPackage(top listing, settings entry) error {
	t := p.readMapping(settings)
	version := "legacy"
	t.text("problem_format_version", &version, "legacy", "legacy-icpc", "2023-07-draft", "2023-07", "2025-09-draft", "2025-09")
	p.Modern = !strings.HasPrefix(version, "legacy")
	scoring := p.readType(t)
	p.readLimits(t.mapping("limits"))

	var flags []string
	validator, custom := top.find("output_validator", "output_validators")
	if custom && !p.Modern {
		// Templates leave the directory in place, with nothing in it.
		if inside, err := p.list(validator.path); err == nil && len(inside.refs) == 0 {
			validator, custom = entry{}, false
		}
	}
	if p.Modern {
		p.readModern(t)
		if p.Interactive && !custom {
			t.fail("type", "is interactive, but there is no output_validator folder")
		}
	} else {
		t.words("validator_flags", &flags)
		p.readLegacy(t, validator)
	}
	if err := t.done("name", "uuid", "version", "author", "credits", "source", "source_url", "license", "rights_owner",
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

func (p *Problem) readType(t mapping) (scoring bool) {
	var types []string
	t.words("type", &types)
	for _, word := range types {
		switch word {
		case "pass-fail":
		case "scoring":
			scoring = true
		case "interactive":
			p.Interactive = true
		case "multi-pass", "submit-answer":
			t.refuse("the problem type " + word)
		default:
			t.fail("type", "is %q, and must be pass-fail, scoring or interactive", word)
		}
	}
	return scoring
}

func (p *Problem) readLimits(t mapping) {
	const mib = 1 << 20
	amount(t, "time_limit", &p.Limits.CPUTime, time.Second)
	amount(t, "memory", &p.Limits.Memory, mib)
	amount(t, "output", &p.Limits.Output, mib)
	amount(t, "code", &p.CodeLimit, 1<<10)
	amount(t, "compilation_time", &p.CompileLimits.WallTime, time.Second)
	amount(t, "compilation_memory", &p.CompileLimits.Memory, mib)
	amount(t, "validation_time", &p.ValidatorLimits.CPUTime, time.Second)
	amount(t, "validation_memory", &p.ValidatorLimits.Memory, mib)
	amount(t, "validation_output", &p.ValidatorLimits.Output, mib)
	// t shares its error with the parent mapping, whose done returns it.
	if !p.Modern {
		amount(t, "time_multiplier", &p.Timing.Multiplier, 1)
		_ = t.done("time_safety_margin")
		return
	}
	p.Timing.Multiplier, p.Timing.Margin = 2, 1.5
	amount(t, "time_resolution", &p.Timing.Resolution, time.Second)
	multipliers := t.mapping("time_multipliers")
	amount(multipliers, "ac_to_time_limit", &p.Timing.Multiplier, 1)
	amount(multipliers, "time_limit_to_tle", &p.Timing.Margin, 1)
	_ = multipliers.done()
	_ = t.done("validation_passes")
}

func (p *Problem) readModern(t mapping) {
	languages := []string{"all"}
	t.words("languages", &languages)
	if !slices.Equal(languages, []string{"all"}) {
		t.refuse("a restriction of languages")
	}
	var pairs []string
	constants := t.mapping("constants")
	for _, name := range constants.keys() {
		pairs = append(pairs, "{{"+name+"}}", constants.scalar(name, constants.take(name)))
	}
	if pairs != nil {
		p.constants = strings.NewReplacer(pairs...)
	}
}

func (p *Problem) readLegacy(t mapping, validator entry) {
	var validation []string
	t.words("validation", &validation)
	for _, word := range validation {
		switch word {
		case "default", "custom", "score":
		case "interactive":
			p.Interactive = true
		case "multi-pass":
			t.refuse("multi-pass validation")
		default:
			t.fail("validation", "has %q, and must be default or custom, with interactive or score", word)
		}
	}
	if custom := p.Interactive || slices.Contains(validation, "custom"); custom && validator.path == "" {
		t.fail("validation", "is custom, but there is no output_validators folder")
	} else if !custom && validator.path != "" {
		t.fail("validation", "must be custom for %s to be used", validator.path)
	}
	for _, key := range []string{"grading", "scoring"} {
		var objective string
		t.mapping(key).text("objective", &objective, "min", "max")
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
