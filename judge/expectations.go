package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/jail/jail/judge/internal/problem"
)

// verdictIn reports whether v is in a list of Kattis verdicts. That format has no
// names for running out of memory or output, so those count as RTE, or RTE and WA.
func verdictIn(v Verdict, list []string) bool {
	names := []string{string(v)}
	switch v {
	case RuntimeError, MemoryLimit:
		names = append(names, "RTE")
	case PartlyCorrect:
		names = append(names, "WA")
	case OutputLimit:
		names = append(names, "RTE", "WA")
	}
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(list, name) })
}

// unmet says how a result fails an expectation. It is empty if that is met.
func (j *Judge) unmet(r Result, want problem.Expectation) string {
	either := func(list []string) string { return strings.ReplaceAll(strings.Join(list, " or "), "RTE", "RE") }
	if want.Overall != nil && !verdictIn(r.Verdict, want.Overall) {
		return fmt.Sprintf("it is %s, and should be %s", r.Verdict, either(want.Overall))
	}
	if r.Verdict == CompileError {
		if verdictIn(r.Verdict, want.Required) || want.Permitted == nil && want.Required == nil && !want.Partial && want.Score == nil {
			return ""
		}
		return "it does not compile"
	}
	hasRequired, hasMessage := want.Required == nil, want.Message == ""
	for _, t := range r.Tests {
		if !want.Covers(t.Name) {
			continue
		} else if want.Permitted != nil && !verdictIn(t.Verdict, want.Permitted) {
			return fmt.Sprintf("%s is %s, and should be %s", t.Name, t.Verdict, either(want.Permitted))
		}
		hasRequired = hasRequired || verdictIn(t.Verdict, want.Required)
		hasMessage = hasMessage || strings.Contains(cmp.Or(t.wholeMessage, t.Message), want.Message)
	}
	switch {
	case len(r.Tests) < j.problem.Count():
		return "" // the tests that were not run might meet the rest of it
	case !hasRequired:
		return "no test is " + either(want.Required)
	case !hasMessage:
		return fmt.Sprintf("no test's message has %q", want.Message)
	case !want.Partial && want.Score == nil:
		return ""
	case r.groups == nil:
		return "it should have a score, but the problem is not scored"
	}
	groups := r.groups
	if want.Partial && !j.problem.IsPartial(groups[0].Outcome) {
		return fmt.Sprintf("its score of %v is not a partial one", groups[0].Score)
	}
	for i, g := range groups {
		const slack = 1e-6
		if want.Score != nil && (want.Tests == "" && i == 0 || want.Tests != "" && want.NamesGroup(g.Name)) && (g.Score < want.Score[0]-slack || g.Score > want.Score[1]+slack) {
			return fmt.Sprintf("a score of %v should be from %v to %v", g.Score, want.Score[0], want.Score[1])
		}
	}
	return ""
}
