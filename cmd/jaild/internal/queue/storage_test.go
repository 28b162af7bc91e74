package queue

import (
	"context"
	"crypto/rand"
	"strings"
	"testing"
	"time"
)

// noise is a value that takes n bytes, however it is stored.
func noise(n int) []byte {
	data := make([]byte, n)
	rand.Read(data)
	return data
}

func storedMessages(t *testing.T, q *Queue) (total int) {
	t.Helper()
	for name := range chunkPrefixes {
		info, err := q.streamInfo(t.Context(), name)
		must(t, err)
		total += int(info.State.Msgs)
	}
	return total
}

func TestRemoveFreesWhatNoRecordRefersTo(t *testing.T) {
	q := newTestQueue(t)
	other := submit(t, q, "c", "")
	before := storedMessages(t, q)
	record := NewRecord("test", "c")
	must(t, q.Submit(t.Context(), record, noise(300_000)))
	for _, size := range []int{10_000, 300_000} { // as by workers that died before their next write
		_, err := q.writePayload(t.Context(), record, noise(size))
		must(t, err)
	}
	must(t, q.Remove(t.Context(), record))
	wantEqual(t, storedMessages(t, q), before)
	wantEqual(t, recordOf(t, q, other).State, Queued)
}

func TestAFailedSubmitLeavesNothing(t *testing.T) {
	q := newTestQueue(t)
	wantError(t, q.Submit(t.Context(), NewRecord("test", "c"), noise(5<<20)), ErrFull)
	wantEqual(t, storedMessages(t, q), 0)
	for range testSettings.Length {
		submit(t, q, "c", "")
	}
	before := storedMessages(t, q)
	wantError(t, q.Submit(t.Context(), NewRecord("test", "c"), noise(300_000)), ErrFull)
	wantEqual(t, storedMessages(t, q), before)
}

func TestTheResultOfASecondRunIsFreed(t *testing.T) {
	q := newTestQueue(t)
	id := submit(t, q, "c", "")
	before := storedMessages(t, q)
	w := startWorker(t, q, func(ctx context.Context, _ Record) (any, error) {
		_, err := q.setState(ctx, id, Done, Payload{Inline: []byte(`"first"`)}, "")
		return noise(300_000), err
	})
	wantEqual(t, textOf(t, q, receive(t, w.finished).Result), "first")
	wantEqual(t, storedMessages(t, q), before)
}

// The server that took it may not be upgraded yet.
func TestAJobOfFormat1IsAnsweredInFormat1(t *testing.T) {
	q := newTestQueue(t)
	large := strings.Repeat("a", 300_000)
	record := NewRecord("test", "c")
	record.Format = 1
	must(t, q.Submit(t.Context(), record, large))
	record = receive(t, startWorker(t, q, returning(large, nil)).finished)
	wantEqual(t, []any{record.Format, record.Result.Packed, textOf(t, q, record.Result)}, []any{1, chunks{}, large})
	must(t, q.Remove(t.Context(), record))
	wantEqual(t, storedMessages(t, q), 0)
}

func TestSmallResultsGiveWayUnlessACallbackIsOwed(t *testing.T) {
	q := newTestQueue(t)
	must(t, q.Create(t.Context(), Settings{Length: 3, Keep: time.Hour, Storage: 1 << 20, Replicas: 1, Evict: true}))
	ids := []string{submit(t, q, "c", "")}
	for i := range 7 { // the last passes three quarters of 512 KiB
		record := NewRecord("test", "c")
		record.State, record.Notify = Done, i == 0
		must(t, q.StoreFinished(t.Context(), record, "", noise(60_000)))
		ids = append(ids, record.ID)
	}
	time.Sleep(minKeep)
	must(t, q.CheckRoom(t.Context(), 1))
	var kept []bool
	for _, id := range ids {
		_, err := q.Record(t.Context(), id)
		kept = append(kept, err == nil)
	}
	wantEqual(t, kept, []bool{true, true, false, true, true, true, true, true})
}

func TestPayloadsLeaveRoomForRecords(t *testing.T) {
	q := newTestQueue(t)
	must(t, q.Create(t.Context(), Settings{Length: 3, Keep: time.Hour, Storage: 1 << 20, Replicas: 1}))
	id := submit(t, q, "c", "")
	for _, size := range []int{60_000, 8_000, maxInline} { // as the results of other jobs
		var err error
		for err == nil {
			_, err = q.writePayload(t.Context(), NewRecord("test", "c"), noise(size))
		}
		wantError(t, err, ErrFull)
	}
	startWorker(t, q, returning(strings.Repeat("a", maxInline-10), nil))
	awaitLength(t, q, 0)
	wantEqual(t, recordOf(t, q, id).State, Done)
}
