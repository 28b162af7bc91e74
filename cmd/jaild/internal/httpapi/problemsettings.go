package httpapi

import (
	"errors"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jail/jail/cmd/internal/flags"
	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/internal/units"
)

// repeatableSettings may be given more than once.
var repeatableSettings = []string{"grader", "points", "time_factor"}

// settingParsers has each query parameter of an upload. They are named as the settings are in JSON.
func settingParsers(s *engine.ProblemSettings) map[string]func(string) error {
	return map[string]func(string) error{
		"checker":        flags.Text(&s.Checker),
		"checker_points": flags.Parsed(&s.CheckerPoints, parsePositive),
		"testset":        flags.Text(&s.TestSet),
		"no_checker":     flags.Parsed(&s.NoChecker, parseSwitch),
		"interactor":     flags.Text(&s.Interactor),
		"grader":         flags.Append(&s.Graders),
		"input_file":     flags.Text(&s.InputFile),
		"output_file":    flags.Text(&s.OutputFile),
		"output_only":    flags.Parsed(&s.OutputOnly, parseSwitch),
		"tolerance":      flags.Parsed(&s.Tolerance, parsePositive),
		"points":         namedNumber(&s.Points, "FOLDER=POINTS, such as subtask1=30", 0, 1e9),
		"time_factor":    namedNumber(&s.TimeFactors, "LANGUAGE=FACTOR, such as python=3, with a factor from 0.01 to 100", 0.01, 100),
		"timeout_ms":     flags.Parsed(&s.TimeoutMS, parseLimit),
		"cpu_time_ms":    flags.Parsed(&s.CPUTimeMS, parseLimit),
		"memory_bytes":   flags.Parsed(&s.MemoryBytes, parseLimit),
		"stack_bytes":    flags.Parsed(&s.StackBytes, parseLimit),
		"output_bytes":   flags.Parsed(&s.OutputBytes, parseLimit),
		"pids":           flags.Parsed(&s.Pids, parseLimit),
	}
}

func parseProblemSettings(query string) (settings engine.ProblemSettings, _ error) {
	values, err := url.ParseQuery(query)
	if err != nil {
		return settings, badRequest("the query is malformed: %.200v", err)
	}
	parsers := settingParsers(&settings)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		parse, known := parsers[name]
		if !known {
			return settings, engine.Invalidf("unknown parameter %.100q: the known ones are %s", name, strings.Join(slices.Sorted(maps.Keys(parsers)), ", "))
		} else if len(values[name]) > 1 && !slices.Contains(repeatableSettings, name) {
			return settings, engine.Invalidf("%s is given more than once", name)
		}
		for _, value := range values[name] {
			if value == "" || !utf8.ValidString(value) {
				return settings, engine.Invalidf("%s needs a value, in UTF-8", name)
			} else if err := parse(value); err != nil {
				return settings, engine.Invalidf("%s is %.100q: %v", name, value, err)
			}
		}
	}
	return settings, nil
}

func parseSwitch(text string) (bool, error) {
	if text != "true" && text != "false" {
		return false, errors.New("write true or false")
	}
	return text == "true", nil
}

func parsePositive(text string) (float64, error) {
	if value, ok := units.Decimal([]byte(text)); ok && value > 0 {
		return value, nil
	}
	return 0, errors.New("write a number above 0")
}

func parseLimit(text string) (int64, error) {
	if value, err := strconv.ParseInt(text, 10, 64); err == nil && value > 0 {
		return value, nil
	}
	return 0, errors.New("write a whole number above 0")
}

// namedNumber parses NAME=NUMBER into a map. form says how to write it.
func namedNumber(into *map[string]float64, form string, least, most float64) func(string) error {
	return func(text string) error {
		at := strings.LastIndexByte(text, '=')
		value, ok := units.Decimal([]byte(text[at+1:]))
		if at < 1 || !ok || value < least || value > most {
			return errors.New("write " + form)
		}
		if _, given := (*into)[text[:at]]; given {
			return errors.New("that name is given more than once")
		} else if *into == nil {
			*into = map[string]float64{}
		}
		(*into)[text[:at]] = value
		return nil
	}
}
