package httpapi

import (
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/judge"
)

// A recorder takes deadlines, as a connection does.
type recorder struct{ *httptest.ResponseRecorder }

func (recorder) SetWriteDeadline(time.Time) error { return nil }

func TestTheEventsOfTwoRunsAreNotMixed(t *testing.T) {
	// run returns tests whose names are the letters, and whose times are that run's own.
	run := func(letters string, wallTime float64) (tests []judge.TestResult) {
		for _, name := range strings.Split(letters, "") {
			tests = append(tests, judge.TestResult{Name: name, Verdict: judge.Accepted, WallTimeMS: wallTime})
		}
		return tests
	}
	for want, final := range map[string][]judge.TestResult{
		"1a 2b 3c":       run("abc", 1),
		"1a 2b 1x 2y 3z": run("xyz", 2),
		"1a 2b 1x":       run("x", 2),
	} {
		w, options := recorder{httptest.NewRecorder()}, Options{ClientTimeout: time.Hour}
		c := &requestContext{service: &service{options: options}, w: w, memory: reservation{budget: newBudget(options)}}
		v := &verdictEvents{events: &events{c: c}}
		v.sendTests(run("ab", 1))
		if err := v.sendRest(engine.Judged{Result: judge.Result{Tests: final}}); err != nil {
			t.Fatal(err)
		}
		var sent []string
		for _, match := range regexp.MustCompile(`"number":(\d+),"name":"(.)"`).FindAllStringSubmatch(w.Body.String(), -1) {
			sent = append(sent, match[1]+match[2])
		}
		if got := strings.Join(sent, " "); got != want {
			t.Errorf("sent %s, want %s", got, want)
		}
	}
}
