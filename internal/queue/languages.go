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
	stream, err := q.js.Stream(ctx, streamName)
	if err != nil {
		return nil, err
	}
	consumers := stream.ListConsumers(ctx)
	for info := range consumers.Info() {
		var about About
		if json.Unmarshal([]byte(info.Config.Metadata[aboutKey]), &about) == nil {
			all = append(all, about)
		}
	}
	return all, consumers.Err()
}
