package toolchain

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/jail/jail/nsjail"
)

var (
	// A stored profile may have a tool with any other name. If one is added here, such
	// a tool must still be accepted and take precedence.
	builtinPlaceholders = []string{"compiler_flags", "cpus", "entry", "heap_mb", "memory_mb", "missing", "sources", "stack_kb", "stem"}
	// These stand for any number of arguments.
	listPlaceholders = []string{"compiler_flags", "missing", "sources"}
)

// These are not among builtinPlaceholders, because a stored profile may have a tool of
// the same name, which then takes precedence.
const (
	cachePlaceholder   = "cache"
	classPlaceholder   = "entry_class"
	jvmHeapPlaceholder = "jvm_heap_mb"
	stdbufPlaceholder  = "libstdbuf"
)

var laterPlaceholders = []string{cachePlaceholder, classPlaceholder, jvmHeapPlaceholder, stdbufPlaceholder}

func isPlaceholder(name string) bool {
	return name != "" && name[0] >= 'a' && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") == ""
}

// substitute replaces each {name} in one pass, so that a value is never read as
// a placeholder. A shell's ${name} stays as it is, and {{name}} gives {name}.
func substitute(text string, value func(name string) string) string {
	var out strings.Builder
	for {
		head, rest, closed := strings.Cut(text, "}")
		if !closed {
			return out.String() + text
		}
		open := strings.LastIndex(head, "{")
		before, name := head[:max(open, 0)], head[open+1:]
		switch {
		case open < 0 || !isPlaceholder(name) || strings.HasSuffix(before, "$"):
			out.WriteString(head + "}")
		case strings.HasSuffix(before, "{") && strings.HasPrefix(rest, "}"):
			out.WriteString(before + name)
		default:
			out.WriteString(before + value(name))
		}
		text = rest
	}
}

func checkPlaceholders(text string, tools map[string][]string) (err error) {
	substitute(text, func(name string) string {
		if slices.Contains(listPlaceholders, name) && text != "{"+name+"}" {
			err = fmt.Errorf("{%s} must be an argument by itself", name)
		} else if tools[name] == nil && !slices.Contains(laterPlaceholders, name) && !slices.Contains(builtinPlaceholders, name) {
			known := append(slices.Sorted(maps.Keys(tools)), builtinPlaceholders...)
			err = fmt.Errorf("there is no placeholder {%.80s}: the nearest is {%s}", name, nearest(name, known))
		}
		return ""
	})
	return err
}

// expand fills in each text, and leaves out one that needs a value which is missing.
func expand(texts []string, values map[string]string, lists map[string][]string) (out []string) {
	for _, text := range texts {
		if items, ok := lists[text]; ok {
			out = append(out, items...)
			continue
		}
		complete := true
		text = substitute(text, func(name string) string {
			value, ok := values[name]
			complete = complete && ok
			return value
		})
		if complete {
			out = append(out, text)
		}
	}
	return out
}

// limitValues returns what a runtime is told about its limits.
func limitValues(limits nsjail.Limits) map[string]string {
	limits = limits.WithDefaults()
	cpus := runtime.NumCPU()
	if limits.CPUs > 0 {
		cpus = int(min(math.Ceil(limits.CPUs), float64(cpus)))
	}
	values := map[string]string{"cpus": strconv.Itoa(cpus)}
	if mb := limits.Memory >> 20; mb > 0 {
		// A runtime needs some 40 MiB beside its heap, and more as the heap grows.
		heap := max(min(mb*3/4, mb-40), mb/4, 4)
		values["memory_mb"], values["heap_mb"] = strconv.FormatInt(mb, 10), strconv.FormatInt(heap, 10)
		// The JVM's heap holds its young objects too, and its collector's tables are small.
		values[jvmHeapPlaceholder] = strconv.FormatInt(max(heap, min(mb-40, mb-32-mb/32)), 10)
	}
	if stack := stackLimit(limits); stack >= 1<<20 {
		// Some is held back for the arguments, and for the frames that report an overflow.
		values["stack_kb"] = strconv.FormatUint((stack-min(stack/4, 4<<20))>>10, 10)
	}
	return values
}

// stackLimit never overstates the program's stack. A runtime that believes it has
// more would crash on an overflow instead of throwing an error.
func stackLimit(limits nsjail.Limits) uint64 {
	stack := uint64(1 << 30) // the JVM refuses to start with more
	if asked := cmp.Or(limits.Stack, limits.Memory); asked > 0 {
		stack = min(stack, uint64(asked))
	}
	var own syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_STACK, &own); err != nil {
		return 0
	}
	return min(stack, own.Max)
}
