package advice

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jail/jail/cmd/internal/flags"
	"github.com/jail/jail/nsjail"
)

// maxUnlikely is how many of the unlikely denials are printed. The result object has all.
const maxUnlikely = 8

// List writes the denials for a person, and ends with the command that grants the
// likely ones. If they were saved in a profile, the command takes them from there.
func List(denials []nsjail.Denial, line Line, savedProfile string) string {
	if len(denials) == 0 {
		return "jail: the sandbox denied nothing that would have worked outside\n"
	}
	var out strings.Builder
	likely := slices.DeleteFunc(slices.Clone(denials), func(d nsjail.Denial) bool { return !d.Likely })
	if len(likely) > 0 {
		out.WriteString("jail: the sandbox denied these, the likeliest cause of a failure first:\n")
		writeDenials(&out, likely)
	}
	if others := denials[len(likely):]; len(others) > 0 {
		out.WriteString("jail: these were denied, and are sensitive or seldom needed:\n")
		writeDenials(&out, others[:min(len(others), maxUnlikely)])
		if len(others) > maxUnlikely {
			fmt.Fprintf(&out, "  and %d more, which --json lists\n", len(others)-maxUnlikely)
		}
	}
	cure := cureOf(denials)
	if len(cure) == 0 {
		return out.String()
	}
	line = line.without("explain", "save-profile")
	if savedProfile != "" {
		line = line.clearedFor(cure...)
		cure = slices.Concat([]string{"--profile", profilePath(savedProfile)}, pairsOf(cure, "--in"), pairsOf(cure, "--net"))
	}
	fmt.Fprintf(&out, "jail: the program chose what to try, so read this before you run it:\n  %s\n", line.With(cure...))
	return out.String()
}

func writeDenials(out *strings.Builder, denials []nsjail.Denial) {
	for _, d := range denials {
		text := d.Text
		if d.Flags != nil {
			text += " (" + Words(d.Flags...) + ")"
		}
		out.WriteString("  " + flags.OneLine(text) + "\n")
	}
}

// cureOf returns the flags of the likely denials as pairs, each setting once.
func cureOf(denials []nsjail.Denial) (pairs []string) {
	seen := map[string]bool{}
	for _, d := range denials {
		for pair := range slices.Chunk(d.Flags, 2) {
			if setting := optionOf(pair).setting(); d.Likely && !seen[setting] {
				seen[setting] = true
				pairs = append(pairs, pair...)
			}
		}
	}
	return pairs
}

func pairsOf(pairs []string, flag string) (chosen []string) {
	for pair := range slices.Chunk(pairs, 2) {
		if pair[0] == flag {
			chosen = append(chosen, pair...)
		}
	}
	return chosen
}
