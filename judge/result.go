package judge

import (
	"time"

	"github.com/jail/jail/judge/internal/problem"
	"github.com/jail/jail/nsjail"
)

// A Verdict is how a test or a solution fared.
type Verdict string

// The verdicts. A later release may add more.
const (
	Accepted      Verdict = "AC"
	PartlyCorrect Verdict = "PC" // a testlib checker gave some of the points
	WrongAnswer   Verdict = "WA"
	TimeLimit     Verdict = "TLE" // of CPU time or wall time
	MemoryLimit   Verdict = "MLE"
	OutputLimit   Verdict = "OLE"
	RuntimeError  Verdict = "RE" // a signal, an exit code other than 0, or a forbidden call
	CompileError  Verdict = "CE"
	JudgeError    Verdict = "JE"      // a fault of the problem or its checker; from [Judge.Review], also of the host
	Skipped       Verdict = "skipped" // from [Judge.Review] only: the language is not installed
)

// A Result is a solution's. It marshals to JSON as `jail judge --json` prints it.
type Result struct {
	// Solution is the name given to [Judge.Run], and may be empty.
	Solution string `json:"solution"`
	// Verdict is JudgeError if any test's is, and otherwise that of the first test
	// that failed, or PartlyCorrect if no test did worse. It is empty only beside an error.
	Verdict Verdict `json:"verdict"`
	// Message gives the reason for a verdict that no test does. It is empty otherwise.
	Message string `json:"message,omitempty"`
	// CompileOutput is the compiler's, and empty if that said nothing.
	CompileOutput string `json:"compile_output"`
	// Tests are in the problem's order. It is empty if none was run, and
	// with [Options.OmitTests].
	Tests []TestResult `json:"tests"`
	// Score is nil unless every test was judged, and the problem is scored or its
	// checker gave points.
	Score *Score `json:"score,omitempty"`
	// Unexpected says how a solution of [Judge.Review] differs from what its
	// directory promises. It is empty if it does not.
	Unexpected string `json:"unexpected,omitempty"`
	// Limits are those of [Judge.Limits], stretched by the time factor of the solution's
	// language. They are zero if no test was run.
	Limits nsjail.Limits `json:"-"`

	groups []problem.GroupScore // nil unless the problem is scored
}

// A TestResult is one run's. Message and Excerpt hold bytes of the program's
// choosing: escape them before they reach a terminal or a page.
type TestResult struct {
	_ [0]func() // not comparable, so that it may gain any field

	// Name and Verdict are never empty.
	Name    string  `json:"name"`
	Verdict Verdict `json:"verdict"`
	// The figures are the solution's own, and zero if it was not started.
	// WallTimeMS includes any wait for a CPU, which its limit does not.
	CPUTimeMS       float64 `json:"cpu_time_ms"`
	WallTimeMS      float64 `json:"wall_time_ms"`
	PeakMemoryBytes int64   `json:"peak_memory_bytes"`
	// Message is the reason, and may be empty for Accepted. It can quote the answer.
	Message string `json:"message"`
	// Points is what the test earned by the score that its checker gave. It is nil if
	// that gave none.
	Points *float64 `json:"points,omitempty"`
	// Expected and Got are nil unless the comparison of tokens found a difference.
	Expected *Excerpt `json:"-"`
	Got      *Excerpt `json:"-"`

	points float64
	// wholeMessage is empty unless Message is shortened, and an expectation may need the rest.
	wholeMessage string
	// countedWallTime leaves out the wait for a CPU, as the limit does.
	countedWallTime time.Duration
}

// An Excerpt is a token with a little of its line.
type Excerpt struct {
	// Before is empty at the start of the line.
	Before string
	// Token is empty at the end of the text.
	Token string
	// After is empty at the end of the line.
	After string
}

// A Score is a problem's or a test group's.
type Score struct {
	// Name is the group's, which in a Kattis package is its path under data. It is empty
	// for the whole problem.
	Name string `json:"name,omitempty"`
	// Points may be zero, or negative in the legacy format.
	Points float64 `json:"points"`
	// Max is zero if the problem states none.
	Max float64 `json:"max,omitempty"`
	// Groups lists those at every depth, in order. It is nil within a group.
	Groups []Score `json:"groups,omitempty"`
}
