package queue

import (
	"context"
	"encoding/json"
	"errors"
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

func jobSubject(language string) string { return subjectPrefix + subjectToken(language) }

// ensureConsumer creates or updates the consumer that all workers with a language share.
func (q *Queue) ensureConsumer(ctx context.Context, language string, description any) (consumer jetstream.Consumer, err error) {
	text, err := json.Marshal(description) // not jsonenc: format 1 has <, > and & escaped here
	if err != nil {
		return nil, err
	}
	config := jetstream.ConsumerConfig{
		Durable: subjectToken(language), FilterSubject: jobSubject(language),
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: lease, MaxAckPending: -1,
		MaxDeliver: -1, // past a limit, a job would stay in the queue and never be delivered
		Metadata:   map[string]string{languageKey: string(text)},
	}
	q.monitor.consumers.Store(config.Durable, config)
	err = q.retryWrite(ctx, func(ctx context.Context) (err error) {
		consumer, err = q.js.CreateOrUpdateConsumer(ctx, streamName, config)
		return err
	})
	return consumer, err
}

// offer is ensureConsumer that waits through outages, and through a few other failures.
func (q *Queue) offer(ctx context.Context, language string, description any) (jetstream.Consumer, error) {
	const maxFailures = 3
	for failures := 0; ; {
		consumer, err := q.ensureConsumer(ctx, language, description)
		if err == nil {
			return consumer, nil
		}
		if !errors.Is(err, ErrUnavailable) && q.CheckWritable() == nil {
			failures++
		}
		if failures == maxFailures {
			if errors.Is(err, jetstream.ErrConsumerCreate) {
				err = fmt.Errorf("%w; if NATS logs a corrupt file, remove the directory streams/%s/obs/%s from its store, which loses no job",
					err, streamName, subjectToken(language))
			}
			return nil, fmt.Errorf("offer %s to the queue: %w", language, err)
		}
		if !sleep(ctx, RetryDelay) {
			return nil, ctx.Err()
		}
	}
}

// restoreConsumers makes the consumers that this process has seen, so that the languages
// of a NATS that has been emptied are accepted even before their workers are back.
func (q *Queue) restoreConsumers(ctx context.Context) error {
	for _, config := range q.monitor.consumers.Range {
		_, err := q.js.CreateConsumer(ctx, streamName, config.(jetstream.ConsumerConfig))
		if err != nil && !errors.Is(err, jetstream.ErrConsumerExists) {
			return err
		}
	}
	return nil
}

// Languages returns the descriptions that workers have given to [Queue.Work].
func Languages[Description any](ctx context.Context, q *Queue) (all []Description, err error) {
	consumers, err := q.listConsumers(ctx)
	if err != nil {
		return nil, err
	}
	q.monitor.consumers.Clear()
	for _, info := range consumers {
		var description Description
		if err := json.Unmarshal([]byte(info.Config.Metadata[languageKey]), &description); err == nil {
			all = append(all, description)
			q.monitor.consumers.Store(info.Name, info.Config)
		}
	}
	return all, nil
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
	consumers, err := q.listConsumers(ctx)
	for _, info := range consumers {
		load.Waiting += int(info.NumPending)
		load.Running += info.NumAckPending
		load.Idle = max(load.Idle, info.NumWaiting)
	}
	return load, err
}

func (q *Queue) listConsumers(ctx context.Context) (all []*jetstream.ConsumerInfo, err error) {
	err = q.retryRead(ctx, func(ctx context.Context) error {
		stream, err := q.js.Stream(ctx, streamName)
		if err != nil {
			return err
		}
		all = nil
		consumers := stream.ListConsumers(ctx)
		for info := range consumers.Info() {
			all = append(all, info)
		}
		return consumers.Err()
	})
	return all, err
}
