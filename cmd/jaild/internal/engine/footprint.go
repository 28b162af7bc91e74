package engine

import (
	"cmp"

	"github.com/jail/jail/internal/defaults"
	"github.com/jail/jail/internal/sandbox/stream"
)

// A Footprint is the most memory that a request can take while it runs.
type Footprint struct {
	// Result is what this process needs to make the result.
	Result int64
	// Sandboxes is the sum of the limits of those that run at the same time.
	Sandboxes int64
}

// Footprint returns that of a run which captures so many bytes and has that memory
// limit. The compilers of the languages run before it, one at a time.
func (e *Engine) Footprint(captured, memory int64, languages ...string) Footprint {
	for _, name := range languages {
		memory = max(memory, e.compileMemory[name])
	}
	// The bytes are held as they came, and once more in the result.
	return Footprint{Result: 2 * (captured + maxCompilerOutput), Sandboxes: memory}
}

// The methods below ignore limits that are out of range, since Run refuses those at once.

// Footprint counts both streams, and the files to return as a third.
func (r *Execute) Footprint(e *Engine) Footprint {
	limits, err := e.Rules().Resolve(r.Limits, executeDefaults)
	if err != nil {
		return Footprint{}
	}
	streams := int64(2)
	if len(r.Out) > 0 {
		streams++
	}
	return e.Footprint(streams*limits.OutputBytes, limits.MemoryBytes, r.Language)
}

// Footprint counts the output of one test, and a checker and an interactor beside the solution.
func (r *Judge) Footprint(e *Engine) Footprint {
	if r.Problem != "" {
		limits, err := r.limitsWithProblem(e)
		if err != nil {
			return Footprint{}
		}
		return e.problemFootprint(limits, r.stored.ProblemFacts, r.Language)
	}
	footprint, _ := r.footprint(e)
	return footprint
}

// Footprint is that of the highest limits and of tests of a usual size, since only the
// run finds the problem's own.
func (r *ProblemCheck) Footprint(e *Engine) Footprint {
	usual := ProblemFacts{TestCount: 1000, LargestFile: 8 << 20, HasPrograms: true}
	return e.problemFootprint(e.Rules().Max, usual, e.languages.names()...)
}

// problemFootprint counts the verdicts of all tests, and the input and the answer of one.
func (e *Engine) problemFootprint(limits Limits, facts ProblemFacts, languages ...string) Footprint {
	const perTest = 2 << 10 // its name, its message and its figures
	// The sandbox has a copy of the input in memory.
	memory := limits.MemoryBytes + facts.LargestFile
	if facts.HasPrograms {
		// A checker starts only once the solution and the interactor have ended.
		memory += e.Rules().Max.MemoryBytes
		languages = e.languages.names()
	}
	footprint := e.Footprint(limits.OutputBytes, memory, languages...)
	footprint.Result += int64(facts.TestCount)*perTest + 2*min(facts.LargestFile, stream.SmallInput)
	return footprint
}

// footprint also reports whether the compilers run at once. They do only if that keeps
// no other job waiting for memory.
func (r *Judge) footprint(e *Engine) (_ Footprint, compileAtOnce bool) {
	most := e.Rules().Max
	limits, err := e.Rules().Resolve(r.Limits, Limits{MemoryBytes: executeDefaults.MemoryBytes})
	if err != nil {
		return Footprint{}, false
	}
	memory, languages := limits.MemoryBytes, []string{r.Language}
	for _, program := range []*Source{r.Checker, r.Interactor} {
		if program != nil {
			memory += most.MemoryBytes
			languages = append(languages, program.Language)
		}
	}
	footprint := e.Footprint(cmp.Or(limits.OutputBytes, most.OutputBytes), memory, languages...)
	var compilers int64
	for _, name := range languages {
		compilers += e.compileMemory[name]
	}
	if compilers > max(footprint.Sandboxes, e.options.JobMemory-footprint.Result) {
		return footprint, false
	}
	footprint.Sandboxes = max(footprint.Sandboxes, compilers)
	return footprint, true
}

// Footprint counts both streams and the largest value.
func (r *Call) Footprint(e *Engine) Footprint {
	limits, err := e.Rules().Resolve(r.Limits, callDefaults)
	if err != nil {
		return Footprint{}
	}
	footprint := e.Footprint(2*limits.OutputBytes, limits.MemoryBytes)
	footprint.Result += defaults.MaxPluginFrame
	return footprint
}
