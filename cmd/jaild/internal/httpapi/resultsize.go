package httpapi

import (
	"slices"

	"github.com/jail/jail/cmd/internal/callresult"
	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/cmd/jaild/internal/judge0"
	"github.com/jail/jail/nsjail"
)

// resultSize returns the memory that a job's result holds until it is sent or stored.
func resultSize(result any) int64 {
	const perEntry = 256 // the keys and figures of a file or a test
	size := 0
	switch r := result.(type) {
	case engine.Executed:
		size = outputSize(r.Report) + len(r.CompileOutput) + perEntry*len(r.OmittedFiles)
		for _, f := range r.Files {
			size += perEntry + len(f.Name) + len(f.ContentBase64)
			if f.Content != nil {
				size += len(*f.Content)
			}
		}
	case callresult.Object:
		size = outputSize(r.Report) + 2*len(r.Value) // encoding copies it
		if r.Error != nil {
			size += len(r.Error.Message) + len(r.Error.Stack)
		}
	case engine.ProblemChecked:
		for _, text := range slices.Concat(r.Tests, r.Warnings) {
			size += perEntry + len(text)
		}
	case engine.Judged:
		size = len(r.CompileOutput) + len(r.Message)
		for _, test := range r.Tests {
			size += perEntry + len(test.Name) + len(test.Message)
		}
	case judge0.Outcome:
		size = 2*(len(r.Stdout)+len(r.Stderr)+len(r.CompileOutput)) + cap(r.Filesystem) // rendering copies text
	}
	return int64(size)
}

func outputSize(r nsjail.Report) int {
	return len(r.Stdout) + cap(r.StdoutBase64) + len(r.Stderr) + cap(r.StderrBase64)
}

// largestResult is at least the [engine.Footprint.Result] of any job: three streams held
// twice, and a plugin's value or a submission's unpacked files.
func largestResult(rules engine.Rules) int64 {
	return 6*min(rules.Max.OutputBytes, maxCounted) + 32<<20
}
