package transfer

import (
	"strings"
	"testing"
)

func patternsAt(t *testing.T, name string, texts ...string) Patterns {
	t.Helper()
	p, err := ParsePatterns(texts)
	if err != nil {
		t.Fatal(err)
	}
	for part := range strings.SplitSeq(name, "/") {
		p = p.within(part)
	}
	return p
}

func TestWaysToMatchDoNotMultiply(t *testing.T) {
	for _, repeated := range []string{"**/*/", "**/**/", "**/a/"} {
		pattern, dirs := strings.Repeat(repeated, 12)+"z", strings.Repeat("a/", 20)
		if p := patternsAt(t, dirs+"y", pattern); p.chosen() || len(p.include) > 25 {
			t.Errorf("%s: chosen is %v, with %d ways left", pattern, p.chosen(), len(p.include))
		}
		if !patternsAt(t, dirs+"z", pattern).chosen() {
			t.Errorf("%s does not match", pattern)
		}
	}
}

func TestAQuotedNameMatchesOnlyItself(t *testing.T) {
	for name, other := range map[string]string{"*": "a", "**/a": "b/a", "?": "a", "[a]": "a", `\a`: "a", "!a": "b"} {
		if pattern := QuotePattern(name); !patternsAt(t, name, pattern).chosen() || patternsAt(t, other, pattern).chosen() {
			t.Errorf("%s is quoted as %s", name, pattern)
		}
	}
}
