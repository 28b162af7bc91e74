package judge

import (
	"cmp"
	"errors"

	"github.com/jail/jail/nsjail"
)

// evidence is all that a test's verdict is decided from.
type evidence struct {
	// err is what went wrong in reading the test or in running any of its programs.
	err error
	// solution says how the solution ended, and has its figures. Accepted means only
	// that it ended well.
	solution TestResult
	// interactor and checker are nil if they have not ruled. A difference between
	// tokens counts as a checker's rejection.
	interactor, checker *ruling
	// interactorFirst is true if the interactor ended without learning of the solution's end.
	interactorFirst bool
	// isPartial is true if the output was accepted for only some of the test's points.
	isPartial bool
	// inputPiped is true if the host lacked the memory to give the solution a file as its input.
	inputPiped bool
}

// decide gives a test its verdict. The first case that applies wins.
func (e evidence) decide() (TestResult, error) {
	result := e.solution
	cause, problemAtFault := errors.AsType[problemError](e.err)
	var decider *ruling
	switch {
	case errors.Is(e.err, nsjail.ErrOverloaded):
		// Whatever else went wrong may have followed from that.
		return TestResult{}, e.err
	case problemAtFault:
		result.Verdict, result.Message = JudgeError, cause.Error()
	case e.err != nil:
		return TestResult{}, e.err
	case e.interactorFirst && e.interactor.rejects():
		// How the solution ended after that, killed or not, says nothing about it.
		result.Verdict, decider = WrongAnswer, e.interactor
	case result.Verdict != Accepted:
		// The solution's own failure explains whatever was wrong with its output.
	case e.interactor.rejects():
		result.Verdict, decider = WrongAnswer, e.interactor
	case e.checker.rejects():
		result.Verdict, decider = WrongAnswer, e.checker
	case e.isPartial:
		result.Verdict, decider = PartlyCorrect, e.lastRuling()
	default:
		decider = e.lastRuling()
	}
	if decider != nil {
		result.Message, result.wholeMessage = decider.reason(), decider.wholeMessage
	}
	return result, nil
}

// acceptedSoFar reports whether nothing in e speaks against the solution. Only then
// is a checker asked.
func (e evidence) acceptedSoFar() bool {
	result, _ := e.decide() // an error leaves the verdict empty
	return result.Verdict == Accepted
}

// lastRuling returns the ruling that gives an accepted test its message and score.
func (e evidence) lastRuling() *ruling {
	return cmp.Or(e.checker, e.interactor, &ruling{accepted: true})
}

// rejects is false if there is no ruling.
func (r *ruling) rejects() bool { return r != nil && !r.accepted }

func (r *ruling) reason() string {
	if r.accepted {
		return r.message
	}
	return cmp.Or(r.message, "the checker rejected the output")
}
