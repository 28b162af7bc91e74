package problem

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/jail/jail/internal/units"
)

const (
	timeLimitFile = ".timelimit"
	domjudgeFile  = "domjudge-problem.ini"
)

// loadDOMjudge takes the time limit from DOMjudge's files, if there is none yet.
func (p *Problem) loadDOMjudge(top listing) error {
	if p.Limits.CPUTime != 0 {
		return nil
	}
	if text, err := p.smallText(timeLimitFile); err == nil {
		return p.setTimeLimit(timeLimitFile, text)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	ini, ok := top.find(domjudgeFile)
	if !ok {
		return nil
	}
	text, err := p.smallText(ini.path)
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, ";")
		if key, value, _ := strings.Cut(line, "="); err == nil && strings.EqualFold(strings.TrimSpace(key), "timelimit") {
			err = p.setTimeLimit(ini.path, strings.Trim(value, " \t\n'\""))
		}
	}
	return err
}

// smallText reads a file by name, since a listing leaves out names with a leading dot.
func (p *Problem) smallText(name string) (string, error) {
	info, err := fs.Stat(p.files, name)
	if err != nil {
		return "", err
	} else if !info.Mode().IsRegular() || info.Size() > maxYAML {
		return "", fmt.Errorf("%s must be a file of at most %d KiB", name, maxYAML>>10)
	}
	data, err := p.Bytes(Data{Path: name, Size: info.Size()})
	return string(data), err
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
