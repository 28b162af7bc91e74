package judge0

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/jail/jail/nsjail"
)

// A Status says how far a submission has come, or how it ended.
type Status struct {
	ID          int    `json:"id"`
	Description string `json:"description"`
}

// The ids of the statuses are Judge0's.
const (
	inQueue = iota + 1
	processing
	accepted
	wrongAnswer
	timeLimitExceeded
	compilationError
	errorSIGSEGV
	errorSIGXFSZ
	errorSIGFPE
	errorSIGABRT
	errorNonzero
	errorOther
	internalError
	execFormatError
)

// Statuses are in the order of their ids.
var Statuses = []Status{
	{inQueue, "In Queue"}, {processing, "Processing"}, {accepted, "Accepted"}, {wrongAnswer, "Wrong Answer"},
	{timeLimitExceeded, "Time Limit Exceeded"}, {compilationError, "Compilation Error"},
	{errorSIGSEGV, "Runtime Error (SIGSEGV)"}, {errorSIGXFSZ, "Runtime Error (SIGXFSZ)"},
	{errorSIGFPE, "Runtime Error (SIGFPE)"}, {errorSIGABRT, "Runtime Error (SIGABRT)"},
	{errorNonzero, "Runtime Error (NZEC)"}, {errorOther, "Runtime Error (Other)"},
	{internalError, "Internal Error"}, {execFormatError, "Exec Format Error"},
}

// An Outcome is how a submission ended. It is stored in the queue. A nil figure
// is one that was not measured.
type Outcome struct {
	StatusID      int      `json:"status_id"`
	Stdout        []byte   `json:"stdout"`
	Stderr        []byte   `json:"stderr"`
	CompileOutput []byte   `json:"compile_output"`
	Message       string   `json:"message"`
	ExitCode      *int     `json:"exit_code"`
	ExitSignal    *int     `json:"exit_signal"`
	Time          *float64 `json:"time"`
	WallTime      *float64 `json:"wall_time"`
	Memory        *int64   `json:"memory"`
	// Filesystem is a zip, and nil if the program did not run.
	Filesystem []byte `json:"post_execution_filesystem,omitempty"`
}

// cannotExecute is the exit status of a Bash whose exec has failed.
const cannotExecute = 126

// outcomeOf gives one run its status. It leaves the figures to the caller.
func (s *Submission) outcomeOf(r nsjail.Result) Outcome {
	o := Outcome{StatusID: errorOther, Stdout: r.Stdout, Stderr: r.Stderr, ExitCode: &r.ExitCode}
	if r.Signal != 0 {
		o.ExitCode, o.ExitSignal = nil, new(int(r.Signal))
	}
	// cpu_extra_time lets a program run on past its limit, so that its time is known.
	late := s.CPUTimeLimit > 0 && r.CPUTime > time.Duration(s.CPUTimeLimit*float64(time.Second))
	switch {
	case r.Status == nsjail.CPUTimeLimit || late:
		o.StatusID, o.Message = timeLimitExceeded, "Time limit exceeded"
	case r.Status == nsjail.WallTimeLimit:
		o.StatusID, o.Message = timeLimitExceeded, "Time limit exceeded (wall clock)"
	case r.Status == nsjail.MemoryLimit:
		o.Message = "Memory limit exceeded"
	case r.Status == nsjail.OutputLimit:
		o.StatusID, o.Message = errorSIGXFSZ, "Output limit exceeded"
	case r.Status == nsjail.ForbiddenSyscall:
		o.Message = strings.TrimSpace("Forbidden system call " + r.Syscall)
	case r.Status == nsjail.Signaled:
		bySignal := map[syscall.Signal]int{syscall.SIGSEGV: errorSIGSEGV, syscall.SIGXFSZ: errorSIGXFSZ, syscall.SIGFPE: errorSIGFPE, syscall.SIGABRT: errorSIGABRT}
		o.StatusID, o.Message = cmp.Or(bySignal[r.Signal], errorOther), fmt.Sprint("Caught fatal signal ", int(r.Signal))
	case s.LanguageID == executable && r.ExitCode == cannotExecute && bytes.Contains(r.Stderr, []byte("Exec format error")):
		// Bash executes the file, so the kernel's refusal shows only in what Bash prints.
		o.StatusID, o.Message = execFormatError, "Exec format error"
	case r.Status == nsjail.NonzeroExit:
		o.StatusID, o.Message = errorNonzero, fmt.Sprint("Exited with error status ", r.ExitCode)
		if s.LanguageID == sdkDefault && bytes.Contains(s.stderrOf(r), []byte("SyntaxError")) {
			o.Message += ". The client named no language that this server has, so the source was run as Python"
		}
	case r.Status != nsjail.OK:
		o.StatusID, o.Message = internalError, "The run was "+string(r.Status)
	case s.ExpectedOutput == nil || bytes.Equal(trimLineEnds(s.ExpectedOutput), trimLineEnds(r.Stdout)):
		o.StatusID = accepted
	default:
		o.StatusID = wrongAnswer
	}
	return o
}

// trimLineEnds drops white space from the end of each line and of the whole.
func trimLineEnds(text []byte) []byte {
	const space = " \t\n\v\f\r\x00"
	out := make([]byte, 0, len(text)+1)
	for line := range bytes.Lines(text) {
		out = append(append(out, bytes.TrimRight(line, space)...), '\n')
	}
	return bytes.TrimRight(out, space)
}
