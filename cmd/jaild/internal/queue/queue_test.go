package queue

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	m.Run()
}

var testSettings = Settings{Length: 3, Keep: time.Hour, Storage: 8 << 20, ProblemStorage: 8 << 20, Replicas: 1}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEqual(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %.300v\nwant %.300v", got, want)
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got the error %v, want %v", got, want)
	}
}

// openIn runs a server on dir until stop or the end of the test.
func openIn(t *testing.T, dir string) (q *Queue, stop func()) {
	t.Helper()
	q, err := Embed(dir)
	must(t, err)
	stop = sync.OnceFunc(q.Close)
	t.Cleanup(stop)
	must(t, q.Create(t.Context(), testSettings))
	return q, stop
}

// newTestQueue also makes the test parallel, since each has a server of its own.
func newTestQueue(t *testing.T) *Queue {
	t.Parallel()
	q, _ := openIn(t, t.TempDir())
	return q
}

func submit(t *testing.T, q *Queue, language, request string) (id string) {
	t.Helper()
	record := NewRecord("test", language)
	must(t, q.Submit(t.Context(), record, request))
	return record.ID
}

func recordOf(t *testing.T, q *Queue, id string) Record {
	t.Helper()
	record, err := q.Record(t.Context(), id)
	must(t, err)
	return record
}

func textOf(t *testing.T, q *Queue, p Payload) (text string) {
	t.Helper()
	must(t, q.ReadPayload(t.Context(), p, &text))
	return text
}

func TestASubmittedJobOutlivesTheServer(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	q, stop := openIn(t, dir)
	id := submit(t, q, "c", "request")
	stop()
	q, _ = openIn(t, dir)
	wantEqual(t, recordOf(t, q, id).State, Queued)
	request, err := q.Request(t.Context(), id)
	must(t, err)
	wantEqual(t, textOf(t, q, request), "request")
	length, err := q.Length(t.Context())
	must(t, err)
	wantEqual(t, length, 1)
}

func TestFormat2IsWritten(t *testing.T) {
	q := newTestQueue(t)
	at := time.Date(2025, 1, 2, 3, 4, 5, 0, time.UTC)
	record := NewRecord("test", "c")
	record.State, record.Notify, record.CreatedAt, record.FinishedAt = Done, true, at, at
	must(t, q.StoreFinished(t.Context(), record, "<in>", "&"))
	for key, want := range map[string]string{
		record.ID + ".request": `{"format":2,"request":{"bytes":7,"inline":"<in>"}}`,
		record.ID: `{"format":2,"id":"` + record.ID + `","kind":"test","language":"c","state":"done","notify":true,` +
			`"created_at":"2025-01-02T03:04:05Z","finished_at":"2025-01-02T03:04:05Z","result":{"bytes":4,"inline":"&"}}`,
	} {
		entry, err := q.records.Get(t.Context(), key)
		must(t, err)
		wantEqual(t, string(entry.Value()), want+"\n")
	}
	consumer, err := q.ensureConsumer(t.Context(), "c++.2-X", "<")
	must(t, err)
	config := consumer.CachedInfo().Config
	wantEqual(t, []string{config.Durable, config.FilterSubject, config.Metadata["jail_language"]}, []string{"c_2b_2b_2e2-_58", "jail.jobs.c_2b_2b_2e2-_58", `"\u003c"`})
}

func TestPayloadsOfAnySizeAreRead(t *testing.T) {
	q := newTestQueue(t)
	const framing = len(`""` + "\n")
	for size, inline := range map[int]bool{1 << 10: true, 1<<10 + 1: false, 2 << 20: false} { // a message holds 1 MiB
		text := strings.Repeat("<", size-framing)
		p, err := q.Request(t.Context(), submit(t, q, "c", text))
		must(t, err)
		wantEqual(t, []any{p.Bytes, p.Inline != nil, p.Packed == chunks{}}, []any{int64(size), inline, inline})
		wantEqual(t, textOf(t, q, p), text)
	}
	wantError(t, q.ReadPayload(t.Context(), Payload{Object: "expired"}, new(string)), ErrNotFound)
}

func TestOnlyAJobsOwnIDFindsIt(t *testing.T) {
	q := newTestQueue(t)
	id := submit(t, q, "c", "")
	for _, other := range []string{NewRecord("", "").ID, "", ">", "*", id + requestSuffix, "{" + id + "}"} {
		_, err := q.Record(t.Context(), other)
		wantError(t, err, ErrNotFound)
		_, err = q.Request(t.Context(), other)
		wantError(t, err, ErrNotFound)
	}
}

func TestAFullQueueRefusesAndKeepsNothing(t *testing.T) {
	q := newTestQueue(t)
	for free := testSettings.Length; free > 0; free-- {
		must(t, q.CheckRoom(t.Context(), free))
		wantError(t, q.CheckRoom(t.Context(), free+1), ErrFull)
		submit(t, q, "c", "")
	}
	refused := NewRecord("test", "c")
	wantError(t, q.Submit(t.Context(), refused, ""), ErrFull)
	_, err := q.Record(t.Context(), refused.ID)
	wantError(t, err, ErrNotFound)
	_, err = q.Request(t.Context(), refused.ID)
	wantError(t, err, ErrNotFound)
}

func TestStorageKeepsRoomForResults(t *testing.T) {
	q := newTestQueue(t) // with 4 MiB for large payloads
	must(t, q.Submit(t.Context(), NewRecord("test", "c"), noise(2900<<10)))
	must(t, q.CheckRoom(t.Context(), 1))
	must(t, q.Submit(t.Context(), NewRecord("test", "c"), noise(200<<10)))
	wantError(t, q.CheckRoom(t.Context(), 1), ErrFull)
	_, err := q.writePayload(t.Context(), NewRecord("test", "c"), noise(500<<10))
	must(t, err)

	smaller := testSettings
	smaller.Storage = 6 << 20
	if err := q.Create(t.Context(), smaller); err == nil {
		t.Error("the storage was made smaller than what it holds")
	}
}

// A racedBucket lets a rival act between a writer's read and its write.
type racedBucket struct {
	jetstream.KeyValue
	rival func()
}

func (b racedBucket) Update(ctx context.Context, key string, value []byte, revision uint64) (uint64, error) {
	b.rival()
	return b.KeyValue.Update(ctx, key, value, revision)
}

func TestTheFirstFinalStateWins(t *testing.T) {
	q := newTestQueue(t)
	for rival, want := range map[State]State{Canceled: Canceled, Running: Failed} {
		id := submit(t, q, "c", "")
		raced := *q
		raced.records = racedBucket{q.records, sync.OnceFunc(func() {
			_, err := q.setState(t.Context(), id, rival, Payload{}, "")
			wantError(t, err, nil)
		})}
		record, err := raced.setState(t.Context(), id, Failed, Payload{}, "")
		must(t, err)
		wantEqual(t, []State{record.State, recordOf(t, q, id).State}, []State{want, want})
	}
}

func TestAClientThatLeavesCancelsItsJob(t *testing.T) {
	q := newTestQueue(t)
	id := submit(t, q, "c", "")
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := q.Await(ctx, id)
	wantError(t, err, context.DeadlineExceeded)
	wantEqual(t, recordOf(t, q, id).State, Canceled)
}

func TestOpenNeedsCreate(t *testing.T) {
	q := newTestQueue(t)
	id := submit(t, q, "c", "")
	opened := &Queue{js: q.js, monitor: q.monitor}
	must(t, opened.Open(t.Context()))
	wantEqual(t, recordOf(t, opened, id).ID, id)
	q.monitor.stop() // or it would make the stream again
	must(t, q.js.DeleteStream(t.Context(), streamName))
	wantError(t, q.Open(t.Context()), ErrNotSetUp)
}

func TestANewerFormatIsRefused(t *testing.T) {
	q := newTestQueue(t)
	newer := NewRecord("test", "c")
	newer.Format = format + 1
	must(t, q.Submit(t.Context(), newer, ""))
	_, err := q.Record(t.Context(), newer.ID)
	wantError(t, err, ErrNewer)

	info, err := q.streamInfo(t.Context(), streamName)
	must(t, err)
	info.Config.Metadata[formatKey] = "4"
	_, err = q.js.UpdateStream(t.Context(), info.Config)
	must(t, err)
	wantError(t, q.Open(t.Context()), ErrNewer)
	wantError(t, q.Create(t.Context(), testSettings), ErrNewer)

	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "format"), []byte("4\n"), 0o600))
	_, err = Embed(dir)
	wantError(t, err, ErrNewer)
}
