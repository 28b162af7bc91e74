package queue

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A source is the consumer of one of a worker's languages.
type source struct {
	jetstream.Consumer
	language    string
	description any
	// waiting is true while a request for its next job is open, so it has none queued.
	// Only fetchJobs uses it.
	waiting bool
}

// An arrival ends the wait for a source's next job. Its message is nil if none came.
type arrival struct {
	source  *source
	message jetstream.Msg
}

// fetchJobs starts the oldest job of all languages whenever a slot is free. JetStream
// cannot show a consumer's next message without delivering it, so this takes the first
// of each language and returns all but one. It keeps no job that it cannot start.
func (w *Worker) fetchJobs() {
	for w.awaitSlot() {
		messages := w.firstJobs()
		for len(messages) == 0 && w.taking.Err() == nil {
			messages = (<-w.arrivals).appendTo(messages)
			if len(messages) == 0 {
				messages = w.firstJobs()
			}
		}
		slices.SortFunc(messages, func(a, b jetstream.Msg) int { return cmp.Compare(sequence(a), sequence(b)) })
		if w.taking.Err() == nil {
			w.start(messages[0])
			messages = messages[1:]
		}
		w.giveBack(messages)
	}
	for slices.ContainsFunc(w.sources, func(s *source) bool { return s.waiting }) {
		w.giveBack((<-w.arrivals).appendTo(nil))
	}
}

// awaitSlot takes a slot, unless the worker is stopping. Jobs that arrive meanwhile go back.
func (w *Worker) awaitSlot() bool {
	for w.taking.Err() == nil {
		select {
		case w.slots <- struct{}{}:
			return true
		case arrived := <-w.arrivals:
			w.giveBack(arrived.appendTo(nil))
		case <-w.taking.Done():
		}
	}
	return false
}

// appendTo ends the wait of a source, and appends its message if it has one.
func (arrived arrival) appendTo(messages []jetstream.Msg) []jetstream.Msg {
	arrived.source.waiting = false
	if arrived.message == nil {
		return messages
	}
	return append(messages, arrived.message)
}

// firstJobs takes the first job of each language, and starts to wait for those that have none.
func (w *Worker) firstJobs() (messages []jetstream.Msg) {
	first := make([]jetstream.Msg, len(w.sources))
	var fetches sync.WaitGroup
	for i, s := range w.sources {
		if !s.waiting && w.queue.CheckWritable() == nil {
			fetches.Go(func() {
				if batch, err := s.FetchNoWait(1); err == nil { // the wait below reports an error
					first[i] = <-batch.Messages()
				}
			})
		}
	}
	fetches.Wait()
	for i, s := range w.sources {
		if first[i] != nil {
			messages = append(messages, first[i])
		} else if !s.waiting {
			s.waiting = true
			go func() { w.arrivals <- arrival{s, w.nextJob(s)} }()
		}
	}
	for len(w.arrivals) > 0 && len(messages) > 0 {
		messages = (<-w.arrivals).appendTo(messages)
	}
	return messages
}

// nextJob waits a while for a job, and returns nil if none comes.
func (w *Worker) nextJob(s *source) jetstream.Msg {
	if !w.queue.awaitRecovery(w.taking) {
		return nil
	}
	ctx, cancel := context.WithTimeout(w.taking, lease)
	defer cancel()
	// Without heartbeats, a request that a node has taken with it would be waited for to its end.
	message, err := s.Next(jetstream.FetchContext(ctx), jetstream.FetchHeartbeat(heartbeat))
	if err == nil || ctx.Err() != nil || errors.Is(err, nats.ErrTimeout) {
		return message
	}
	slog.Debug("cannot take a job", "language", s.language, "error", err)
	// The consumer may have been deleted. Without one, the language's jobs would wait for ever.
	if _, err := w.queue.offer(w.taking, s.language, s.description); err != nil && w.taking.Err() == nil {
		w.queue.monitor.setBroken(err)
	}
	sleep(w.taking, attemptDelay)
	return nil
}

// giveBack returns jobs to the front of the queue. It waits for JetStream to confirm
// that, since the next fetch could otherwise overtake them.
func (w *Worker) giveBack(messages []jetstream.Msg) {
	ctx, cancel := context.WithTimeout(w.reporting, heartbeat)
	defer cancel()
	for _, message := range messages {
		// If this fails, the job comes back when its lease runs out.
		_, _ = w.queue.js.Conn().RequestWithContext(ctx, message.Reply(), []byte("-NAK"))
	}
}

// sequence is a job's place in the queue.
func sequence(message jetstream.Msg) uint64 {
	delivery, err := message.Metadata()
	if err != nil {
		return 0
	}
	return delivery.Sequence.Stream
}

// waitingSince returns when a job entered the queue. After a failed run it joins the
// line anew, so that it does not use up its runs while others have had none.
func (w *Worker) waitingSince(ctx context.Context, message jetstream.Msg) time.Time {
	delivery, err := message.Metadata()
	if err != nil {
		return time.Now()
	}
	if delivery.NumDelivered > 1 {
		var record Record
		if _, err := w.queue.read(ctx, string(message.Data()), "", &record); err == nil && record.Runs > 0 {
			return time.Now()
		}
	}
	return delivery.Timestamp
}
