package queue

// This file lets a server ask a job's worker how far it has come. Nothing of that is
// stored, and an answer that is lost costs only time, since the result has it all.

import (
	"context"
	"encoding/json"
	"strconv"

	"github.com/nats-io/nats.go"
)

const progressPrefix = "jail.progress."

// ShareProgress answers [Queue.Progress] for a job, until stop is called. since returns
// what the job has done after so many steps, as a value that fits in one message.
func (q *Queue) ShareProgress(id string, since func(steps int) any) (stop func()) {
	subscription, err := q.js.Conn().Subscribe(progressPrefix+id, func(question *nats.Msg) {
		steps, err := strconv.Atoi(string(question.Data))
		if err != nil || steps < 0 {
			return
		}
		if answer, err := json.Marshal(since(steps)); err == nil {
			_ = question.Respond(answer) // the server asks again
		}
	})
	if err != nil {
		return func() {}
	}
	return func() { _ = subscription.Unsubscribe() } // it fails only without a connection
}

// Progress asks for what a job has done after so many steps. It reports whether a worker
// has answered, which none does unless the job is running.
func (q *Queue) Progress(ctx context.Context, id string, steps int, into any) bool {
	return attempt(ctx, func(ctx context.Context) error {
		answer, err := q.js.Conn().RequestWithContext(ctx, progressPrefix+id, strconv.AppendInt(nil, int64(steps), 10))
		if err != nil {
			return err
		}
		return json.Unmarshal(answer.Data, into)
	}) == nil
}
