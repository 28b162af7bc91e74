package engine

import (
	"cmp"

	"github.com/jail/jail/internal/defaults"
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
	footprint, _ := r.footprint(e)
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
