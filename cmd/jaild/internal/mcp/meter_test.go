package mcp

import (
	"strings"
	"testing"
)

func TestASearchFindsATextThatIsSplitAndThenPushedOut(t *testing.T) {
	m := &meter{searches: map[chan struct{}][]byte{}}
	found, stop := m.search([]byte("ready"))
	defer stop()
	m.write(&m.stdout, []byte("rea"))
	m.write(&m.stderr, []byte("dy"))
	if isClosed(found) {
		t.Error("found across two streams")
	}
	m.write(&m.stdout, []byte("dy"+strings.Repeat("x", maxText)))
	if !isClosed(found) {
		t.Error("not found")
	}
}
