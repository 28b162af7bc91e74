package judge

import (
	"errors"
	"fmt"
	"testing"

	"github.com/jail/jail/nsjail"
)

func TestVerdictPrecedence(t *testing.T) {
	var (
		ok      = TestResult{Verdict: Accepted, CPUTimeMS: 7}
		slow    = TestResult{Verdict: TimeLimit, Message: "slow", CPUTimeMS: 7}
		crashed = TestResult{Verdict: RuntimeError, Message: "crashed", CPUTimeMS: 7}

		broken  = problemError{errors.New("broken")}
		sandbox = errors.New("no sandbox")
		busy    = errors.Join(sandbox, nsjail.ErrOverloaded)
	)
	yes := func(message string) *ruling { return &ruling{accepted: true, message: message} }
	no := func(message string) *ruling { return &ruling{message: message} }

	for _, c := range []struct {
		name     string
		evidence evidence
		verdict  Verdict // empty if the error must be passed on
		message  string
	}{
		{"the checker accepts", evidence{solution: ok, checker: yes("c")}, Accepted, "c"},
		{"the checker rejects", evidence{solution: ok, checker: no("c")}, WrongAnswer, "c"},
		{"a rejection always has a reason", evidence{solution: ok, checker: no("")}, WrongAnswer, "the checker rejected the output"},
		{"a crash beats a right output", evidence{solution: crashed, checker: yes("c")}, RuntimeError, "crashed"},
		{"a limit beats a wrong output", evidence{solution: slow, checker: no("c")}, TimeLimit, "slow"},

		{"the interactor accepts", evidence{solution: ok, interactor: yes("i")}, Accepted, "i"},
		{"the interactor rejects", evidence{solution: ok, interactor: no("i")}, WrongAnswer, "i"},
		{"an early rejection beats a crash", evidence{solution: crashed, interactor: no("i"), interactorFirst: true}, WrongAnswer, "i"},
		{"an early rejection beats a limit", evidence{solution: slow, interactor: no("i"), interactorFirst: true}, WrongAnswer, "i"},
		{"a crash beats a late rejection", evidence{solution: crashed, interactor: no("i")}, RuntimeError, "crashed"},
		{"a limit beats an early acceptance", evidence{solution: slow, interactor: yes("i"), interactorFirst: true}, TimeLimit, "slow"},

		{"both accept, and the checker speaks", evidence{solution: ok, interactor: yes("i"), checker: yes("c")}, Accepted, "c"},
		{"the checker overrules an acceptance", evidence{solution: ok, interactor: yes("i"), checker: no("c")}, WrongAnswer, "c"},
		{"the checker cannot overrule a rejection", evidence{solution: ok, interactor: no("i"), checker: yes("c")}, WrongAnswer, "i"},

		{"the problem's fault beats an acceptance", evidence{err: broken, solution: ok, checker: yes("c")}, JudgeError, "broken"},
		{"the problem's fault beats a crash", evidence{err: broken, solution: crashed}, JudgeError, "broken"},
		{"the problem's fault beats an early rejection", evidence{err: broken, solution: ok, interactor: no("i"), interactorFirst: true}, JudgeError, "broken"},
		{"the problem's fault is found when wrapped", evidence{err: fmt.Errorf("stdin: %w", broken), solution: ok}, JudgeError, "broken"},
		{"the problem's fault beats the host's", evidence{err: errors.Join(sandbox, broken), solution: ok}, JudgeError, "broken"},

		{"an overloaded host beats the problem's fault", evidence{err: errors.Join(broken, busy), solution: slow}, "", ""},
		{"the host's fault is no acceptance", evidence{err: sandbox, solution: ok, checker: yes("c")}, "", ""},
		{"the host's fault is no crash", evidence{err: sandbox, solution: crashed}, "", ""},
		{"the host's fault is no rejection", evidence{err: sandbox, solution: ok, interactor: no("i"), interactorFirst: true}, "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := c.evidence.decide()
			if got.Verdict != c.verdict || got.Message != c.message {
				t.Errorf("got %s %q, want %s %q", got.Verdict, got.Message, c.verdict, c.message)
			}
			if c.verdict == "" && !errors.Is(err, sandbox) || c.verdict != "" && err != nil {
				t.Errorf("the error is %v", err)
			}
			if c.verdict != "" && got.CPUTimeMS != 7 {
				t.Errorf("the solution's figures are lost: %+v", got)
			}
			if accepted := c.evidence.acceptedSoFar(); accepted != (c.verdict == Accepted) {
				t.Errorf("acceptedSoFar is %v", accepted)
			}
		})
	}
}
