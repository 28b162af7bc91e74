package problem

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/nsjail"
)

const (
	timeLimitFile = ".timelimit"
	domjudgeFile  = "domjudge-problem.ini"
)

// loadDOMjudge takes the time limit from DOMjudge's files, if there is none yet.
func (p *Problem) loadDOMjudge(top listing) error {
	if p.Limits.CPUTime == 0 {
		text, err := p.smallFile(timeLimitFile, maxYAML)
		if err == nil {
			err = p.setTimeLimit(timeLimitFile, string(text))
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	ini, ok := top.find(domjudgeFile)
	if !ok {
		return nil
	}
	needsLimit := p.Limits.CPUTime == 0
	text, err := p.smallFile(ini.path, maxYAML)
	if !needsLimit {
		err = nil
	}
	for line := range strings.Lines(string(text)) {
		line, _, _ = strings.Cut(line, ";")
		key, value, _ := strings.Cut(line, "=")
		key, value = strings.ToLower(strings.TrimSpace(key)), strings.Trim(value, " \t\n'\"")
		if key == "timelimit" && needsLimit && err == nil {
			err = p.setTimeLimit(ini.path, value)
		} else if strings.HasPrefix(key, "special_") && value != "" && p.Validators == nil {
			p.warn("%s: %.40q names a program of the DOMjudge server, which is not used: give it as a checker or a validator", ini.path, key)
		}
	}
	return err
}

func (p *Problem) setTimeLimit(file, text string) error {
	text = strings.TrimSpace(text)
	seconds, ok := units.Decimal([]byte(text))
	if !ok || !(seconds >= 0.001 && seconds <= 1e6) {
		return fmt.Errorf("%s: the time limit is %.40q, and must be seconds from 0.001 to 1000000, such as 2.5", file, text)
	}
	p.Limits.CPUTime = time.Duration(seconds * float64(time.Second)).Round(time.Microsecond)
	return nil
}

// domjudgeVerdicts maps DOMjudge's words for a result, in lower case and with
// underscores, to the verdicts that meet them.
func domjudgeVerdicts(word string) []string {
	switch word {
	case "correct", "accepted":
		return []string{"AC"}
	case "wrong_answer", "no_output":
		return []string{"WA"}
	case "timelimit", "time_limit_exceeded":
		return []string{"TLE"}
	case "run_error", "run_time_error":
		return []string{"RTE"}
	case "output_limit":
		return []string{"OLE"}
	case "compiler_error":
		return []string{"CE"}
	case "check_manually":
		return []string{"AC", "WA", "TLE", "RTE", "CE"}
	}
	return nil
}

func domjudgeWord(text string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(text)), "-", "_")
}

var expectedTag = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)@EXPECTED_(?:RESULTS|SCORE)@: *([\w ,.-]+)`)
})

// taggedExpectation returns what the first tag such as @EXPECTED_RESULTS@: CORRECT in a
// solution's files asks for. Text that only speaks of the tag is passed over.
func taggedExpectation(files []nsjail.File) (e Expectation, found bool) {
	for _, f := range files {
		for _, match := range expectedTag().FindAllSubmatch(f.Data, -1) {
			if score, ok := units.Decimal(bytes.TrimSpace(match[1])); ok {
				return Expectation{Score: &[2]float64{score, score}}, true
			}
			for word := range strings.SplitSeq(string(match[1]), ",") {
				e.Overall = append(e.Overall, domjudgeVerdicts(domjudgeWord(word))...)
			}
			if e.Overall != nil {
				return e, true
			}
		}
	}
	return e, false
}
