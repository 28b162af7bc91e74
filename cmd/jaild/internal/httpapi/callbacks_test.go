package httpapi

import (
	"context"
	"testing"
	"time"
)

func TestCallbacksAreBoundedInNumber(t *testing.T) {
	limits := newCallbackLimits(newBudget(Options{}))
	admit := func(bytes int64, patience time.Duration) func() {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		release, err := limits.acquire(ctx, bytes)
		if err != nil {
			return nil
		}
		return release
	}
	var release func()
	for i := range maxCallbacks {
		if release = admit(1, time.Minute); release == nil {
			t.Fatalf("only %d were admitted", i)
		}
	}
	if admit(1, time.Millisecond) != nil || admit(callbackMemory, time.Millisecond) != nil {
		t.Error("one too many was admitted")
	}
	release()
	if admit(2*callbackMemory, time.Minute) == nil {
		t.Error("one that needs more than all the memory is never sent")
	}
}
