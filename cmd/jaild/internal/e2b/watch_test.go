package e2b

import (
	"strings"
	"testing"

	"github.com/jail/jail/nsjail"
)

func TestAWatcherThatIsNotPolledEndsAndSaysSo(t *testing.T) {
	w, event := new(polledWatcher), nsjail.FileEvent{Name: strings.Repeat("x", 1024-eventOverhead)}
	kept := 0
	for kept < 1000 && w.keep(event, nil) {
		kept++
	}
	if events, err := w.take(); kept != 256 || len(events) != kept || err != nil {
		t.Errorf("it kept %d events and gave %d, %v", kept, len(events), err)
	}
	if _, err := w.take(); err == nil {
		t.Error("the loss of events is not reported")
	}
}
