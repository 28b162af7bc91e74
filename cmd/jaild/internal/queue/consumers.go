package queue

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// languageKey holds a language's description in its consumer's metadata.
const languageKey = "jail_language"

// subjectToken escapes a language's name for use in a subject and as a consumer's name.
func subjectToken(language string) string {
	var out strings.Builder
	for _, c := range []byte(language) {
		if c == '-' || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' {
			out.WriteByte(c)
		} else {
			fmt.Fprintf(&out, "_%02x", c)
		}
	}
	return out.String()
}

// ensureConsumer creates or updates the consumer that all workers with a language share.
func (q *Queue) ensureConsumer(ctx context.Context, language string, description any) (jetstream.Consumer, error) {
	text, err := json.Marshal(description) // not jsonenc: format 1 has <, > and & escaped here
	if err != nil {
		return nil, err
	}
	return q.js.CreateOrUpdateConsumer(ctx, streamName, jetstream.ConsumerConfig{
		Durable: subjectToken(language), FilterSubject: subjectPrefix + subjectToken(language),
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: lease, MaxDeliver: maxDeliveries, MaxAckPending: -1,
		Metadata: map[string]string{languageKey: string(text)},
	})
}

// Languages returns the descriptions that workers have given to [Queue.Work].
func Languages[Description any](ctx context.Context, q *Queue) (all []Description, err error) {
	err = q.eachConsumer(ctx, func(info *jetstream.ConsumerInfo) {
		var description Description
		if err := json.Unmarshal([]byte(info.Config.Metadata[languageKey]), &description); err == nil {
			all = append(all, description)
		}
	})
	return all, err
}

// A Load is how busy the workers of all machines are.
type Load struct {
	// Waiting and Running count jobs.
	Waiting, Running int
	// Idle counts the workers that wait for a job. A worker waits once for each of its
	// languages, so this is the highest count of any one language.
	Idle int
}

// Load is JetStream's view of the workers.
func (q *Queue) Load(ctx context.Context) (load Load, err error) {
	err = q.eachConsumer(ctx, func(info *jetstream.ConsumerInfo) {
		load.Waiting += int(info.NumPending)
		load.Running += info.NumAckPending
		load.Idle = max(load.Idle, info.NumWaiting)
	})
	return load, err
}

func (q *Queue) eachConsumer(ctx context.Context, visit func(*jetstream.ConsumerInfo)) error {
	stream, err := q.js.Stream(ctx, streamName)
	if err != nil {
		return err
	}
	consumers := stream.ListConsumers(ctx)
	for info := range consumers.Info() {
		visit(info)
	}
	return consumers.Err()
}
