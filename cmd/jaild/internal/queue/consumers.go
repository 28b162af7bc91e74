package queue

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// aboutKey holds a language's description in its consumer's metadata.
const aboutKey = "jail_language"

// token spells a language's name as NATS allows in subjects and consumers' names.
func token(language string) string {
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

// offer makes the consumer that all workers with a language share.
func (q *Queue) offer(ctx context.Context, language string, about any) (jetstream.Consumer, error) {
	text, err := json.Marshal(about)
	if err != nil {
		return nil, err
	}
	return q.js.CreateOrUpdateConsumer(ctx, streamName, jetstream.ConsumerConfig{
		Durable: token(language), FilterSubject: subjectPrefix + token(language),
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: lease, MaxDeliver: maxDeliveries, MaxAckPending: -1,
		Metadata: map[string]string{aboutKey: string(text)},
	})
}

// Languages returns what workers have said about each language that they offered.
func Languages[About any](ctx context.Context, q *Queue) (all []About, err error) {
	err = q.eachConsumer(ctx, func(info *jetstream.ConsumerInfo) {
		var about About
		if json.Unmarshal([]byte(info.Config.Metadata[aboutKey]), &about) == nil {
			all = append(all, about)
		}
	})
	return all, err
}

// A Load is how busy the workers of all machines are.
type Load struct {
	// Waiting and Running count jobs.
	Waiting, Running int
	// Idle counts the workers that ask for a job, in the language that most ask for.
	Idle int
}

// Load is JetStream's view of the workers.
func (q *Queue) Load(ctx context.Context) (load Load, err error) {
	err = q.eachConsumer(ctx, func(info *jetstream.ConsumerInfo) {
		load = Load{load.Waiting + int(info.NumPending), load.Running + info.NumAckPending, max(load.Idle, info.NumWaiting)}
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
