package judge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jail/jail/judge/internal/problem"
)

// verdictIn reports whether v is in a list of the format's verdicts, which has no
// names for running out of memory or output.
func verdictIn(v Verdict, list []string) bool {
	names := []string{string(v)}
	switch v {
	case RuntimeError, MemoryLimit:
		names = append(names, "RTE")
	case OutputLimit:
		names = append(names, "RTE", "WA")
	}
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(list, name) })
}

// unmet says how a result fails a demand, or returns the empty string.
func (j *Judge) unmet(r Result, d problem.Expectation) string {
	if r.Verdict == CompileError {
		if verdictIn(r.Verdict, d.Required) || d.Permitted == nil && d.Required == nil && !d.Partial {
			return ""
		}
		return "it does not compile"
	}
	either := func(list []string) string { return strings.ReplaceAll(strings.Join(list, " or "), "RTE", "RE") }
	found, said := d.Required == nil, d.Message == ""
	for _, t := range r.Tests {
		if !d.Covers(t.Name) {
			continue
		} else if d.Permitted != nil && !verdictIn(t.Verdict, d.Permitted) {
			return fmt.Sprintf("%s is %s, and should be %s", t.Name, t.Verdict, either(d.Permitted))
		}
		found = found || verdictIn(t.Verdict, d.Required)
		said = said || strings.Contains(t.Message, d.Message)
	}
	switch {
	case len(r.Tests) < j.problem.Count():
		return "" // the tests that were not run may hold the rest
	case !found:
		return "no test is " + either(d.Required)
	case !said:
		return fmt.Sprintf("no test's message has %q", d.Message)
	case !d.Partial && d.Score == nil:
		return ""
	case r.Score == nil:
		return "it should have a score, but the problem is not scored"
	}
	groups, _ := j.problem.Score(j.totalsOf(r.Tests).outcomes) // conclude has seen any error
	if d.Partial && (!groups[0].Passed || j.problem.IsBest(groups[0].Score)) {
		return fmt.Sprintf("its score of %v is not a partial one", groups[0].Score)
	}
	for i, g := range groups {
		const slack = 1e-6
		if d.Score != nil && (d.Tests == "" && i == 0 || d.Tests != "" && d.NamesGroup(g.Name)) && (g.Score < d.Score[0]-slack || g.Score > d.Score[1]+slack) {
			return fmt.Sprintf("a score of %v should be from %v to %v", g.Score, d.Score[0], d.Score[1])
		}
	}
	return ""
}
