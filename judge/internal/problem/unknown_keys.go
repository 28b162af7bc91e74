package problem

import (
	"slices"
	"strings"

	"github.com/xrash/smetrics"
)

// decidingKeys are those of any version of the format that can change a verdict or a score.
const decidingKeys = "problem_format_version type limits languages constants validation validator_flags grading scoring " +
	"time_limit memory output code args output_validator_args output_validator_flags on_reject grader_flags accept_score " +
	"reject_score range max_score score_aggregation require_pass"

// decidingWords are parts of what else people may write for such a key.
const decidingWords = "limit timeout memory validator validation checker interact toleran sensitive scor grader grading points aggregat depend"

// mayDecide reports whether a key looks like one that can change a verdict or a score.
func mayDecide(key string) bool {
	key = strings.ToLower(key)
	isOthers := strings.HasPrefix(key, "input_") || strings.HasPrefix(key, "answer_") || strings.Contains(key, "visualizer")
	return isNear(key, decidingKeys) ||
		!isOthers && slices.ContainsFunc(strings.Fields(decidingWords), func(word string) bool { return strings.Contains(key, word) })
}

// isNear reports whether name is one of the words, but for about one slip of the keyboard.
func isNear(name, words string) bool {
	const slip = 2 // the cost of a wrong letter, or of two that have changed places
	return len(name) < 100 && slices.ContainsFunc(strings.Fields(words), func(word string) bool {
		return strings.HasPrefix(name, word[:1]) && smetrics.WagnerFischer(name, word, 1, 1, slip) <= slip+len(word)/8
	})
}

// finishFile is m.done for the top of a file, where a key that cannot change a verdict
// is only worth a warning.
func (p *Problem) finishFile(m mapping, ignored ...string) error {
	for _, key := range m.keys() {
		if slices.Contains(ignored, key) {
			m.take(key)
		} else if !mayDecide(key) {
			m.take(key)
			p.warn("%s: the unknown key %.80q is ignored", m.file, key)
		}
	}
	return m.done()
}
