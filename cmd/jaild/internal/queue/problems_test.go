package queue

import (
	"io"
	"strings"
	"testing"
	"time"
)

func beginUpload(t *testing.T, q *Queue, id, zip string) *Upload {
	t.Helper()
	u, err := q.BeginUpload(t.Context(), id, -1)
	must(t, err)
	t.Cleanup(u.Close)
	must(t, u.Receive(t.Context(), strings.NewReader(zip)))
	return u
}

func commit(t *testing.T, u *Upload) *Upload {
	t.Helper()
	_, err := u.Commit(t.Context(), "details", []byte("report"))
	must(t, err)
	return u
}

func TestASweepTakesOnlyWhatIsAbandoned(t *testing.T) {
	q := newTestQueue(t)
	read := func(u *Upload) error { return q.ReadZip(t.Context(), u.Name, u.Size, io.Discard) }
	present, alone := commit(t, beginUpload(t, q, "a", "old")), commit(t, beginUpload(t, q, "b", "zip"))
	beside, first := beginUpload(t, q, "a", "new"), beginUpload(t, q, "c", "zip")
	must(t, q.sweep(t.Context(), time.Hour))
	must(t, read(beside))
	must(t, read(first))

	must(t, q.sweep(t.Context(), -time.Hour)) // to which all have been silent for long enough
	wantError(t, read(beside), ErrNoProblem)
	wantError(t, read(first), ErrNoProblem)
	// An upload that was only slow must not take the place of one that is whole.
	_, err := beside.Commit(t.Context(), "details", []byte("report"))
	wantError(t, err, ErrUnavailable)
	must(t, read(present))
	must(t, read(alone))
}

func TestRemovingAVersionLeavesALaterOne(t *testing.T) {
	q := newTestQueue(t)
	commit(t, beginUpload(t, q, "a", "old"))
	old, err := q.Problem(t.Context(), "a")
	must(t, err)
	later := commit(t, beginUpload(t, q, "a", "new"))
	must(t, q.RemoveProblem(t.Context(), "a", old))
	if found, err := q.Problem(t.Context(), "a"); found.Upload != later.Name {
		t.Errorf("the problem is %+v, %v", found, err)
	}
}
