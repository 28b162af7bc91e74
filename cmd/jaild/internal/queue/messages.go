package queue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// The subjects under which JetStream keeps the keys of a bucket, and the two parts of an object.
const (
	keyPrefix    = "$KV." + recordBucket + "."
	objectPrefix = "$O." + objectBucket + ".M."
	chunkPrefix  = "$O." + objectBucket + ".C."
)

// probeSubjects has a subject of each stream that no job uses.
var probeSubjects = map[string]string{
	streamName: subjectPrefix + "_", recordStream: keyPrefix + "probe", objectStream: chunkPrefix + "probe",
	problemStream: uploadPrefix + "probe",
}

// kvOperation is the header of the message that stands for a deleted key.
const kvOperation = "KV-Operation"

// publish stores a message once, however many attempts that takes. JetStream drops a
// message whose id it has seen in the last two minutes.
func (q *Queue) publish(ctx context.Context, subject, messageID string, data []byte) error {
	return q.retryWrite(ctx, func(ctx context.Context) error {
		_, err := q.js.Publish(ctx, subject, data, jetstream.WithMsgID(messageID), jetstream.WithRetryAttempts(0))
		return err
	})
}

// writeProbe shows that a stream takes writes. A stream that is full counts as one that does.
func (q *Queue) writeProbe(ctx context.Context, stream string) error {
	probe := nats.NewMsg(probeSubjects[stream])
	if stream != streamName {
		probe.Header.Set(jetstream.MsgRollup, jetstream.MsgRollupSubject) // replaces the last probe
		probe.Header.Set(kvOperation, "DEL")
	}
	_, err := q.js.PublishMsg(ctx, probe, jetstream.WithRetryAttempts(0))
	if err != nil && !errors.Is(asErrFull(err), ErrFull) {
		return err
	} else if stream != streamName {
		return nil
	}
	// A work queue cannot replace a message, and the probe would take a job's place.
	return q.purge(ctx, streamName, probe.Subject)
}

// getMessage reads a message of one of the buckets, or returns [ErrNotFound].
func (q *Queue) getMessage(ctx context.Context, stream string, which server.JSApiMsgGetRequest) (*server.StoredMsg, error) {
	replicated := q.monitor.replicated.Load()
	if stream == objectStream && !replicated {
		return q.askOnlyReplica(ctx, q.payloads, which)
	}
	message, err := q.askLeader(ctx, stream, which)
	if !errors.Is(err, ErrNotFound) || !replicated {
		return message, err
	}
	// A leader that was cut off answers from its old data until it learns that it has
	// been replaced. Only the true leader can complete a write, so ask again after one.
	err = q.retryWrite(ctx, func(ctx context.Context) error { return q.writeProbe(ctx, stream) })
	if err != nil {
		return nil, err
	}
	return q.askLeader(ctx, stream, which)
}

// askOnlyReplica reads a part of a large payload by "direct get". That sends it as it is,
// where askLeader's answer is base64 within JSON, which is slow to decode.
func (q *Queue) askOnlyReplica(ctx context.Context, stream jetstream.Stream, which server.JSApiMsgGetRequest) (*server.StoredMsg, error) {
	var raw *jetstream.RawStreamMsg
	err := q.retryRead(ctx, func(ctx context.Context) (err error) {
		if which.LastFor != "" {
			raw, err = stream.GetLastMsgForSubject(ctx, which.LastFor)
		} else {
			raw, err = stream.GetMsg(ctx, which.Seq, jetstream.WithGetMsgSubject(which.NextFor))
		}
		return err
	})
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, ErrNotFound
	} else if err != nil {
		return nil, err
	}
	return &server.StoredMsg{Subject: raw.Subject, Sequence: raw.Sequence, Data: raw.Data, Time: raw.Time}, nil
}

// askLeader reads a message from a stream's leader. The client library reads buckets by
// "direct get", which any replica may answer, even one that lacks an acknowledged write.
func (q *Queue) askLeader(ctx context.Context, stream string, which server.JSApiMsgGetRequest) (*server.StoredMsg, error) {
	request, err := json.Marshal(which)
	if err != nil {
		return nil, err
	}
	var message *server.StoredMsg
	err = q.retryRead(ctx, func(ctx context.Context) error {
		reply, err := q.js.Conn().RequestWithContext(ctx, fmt.Sprintf(server.JSApiMsgGetT, stream), request)
		if err != nil {
			return err
		}
		var answer struct {
			Error   *jetstream.APIError
			Message *server.StoredMsg
		}
		switch err := json.Unmarshal(reply.Data, &answer); {
		case err != nil:
			return err
		case answer.Message != nil:
			message = answer.Message
			return nil
		case answer.Error == nil:
			return jetstream.ErrInvalidJetStreamResponse
		case answer.Error.ErrorCode == jetstream.JSErrCodeMessageNotFound:
			return ErrNotFound
		}
		return answer.Error
	})
	return message, err
}

// getKey returns the value of a key, whose revision is the message's sequence number.
func (q *Queue) getKey(ctx context.Context, key string) (*server.StoredMsg, error) {
	message, err := q.getMessage(ctx, recordStream, server.JSApiMsgGetRequest{LastFor: keyPrefix + key})
	if err == nil && len(message.Data) == 0 { // the mark of a deleted key
		return nil, ErrNotFound
	}
	return message, err
}

// updateKey sets a key while it has that revision, and otherwise returns
// [jetstream.ErrKeyRevisionMismatch]. Zero is the revision of a new key.
func (q *Queue) updateKey(ctx context.Context, key string, value []byte, revision uint64) error {
	return q.retryWrite(ctx, func(ctx context.Context) error {
		_, mismatch := q.records.Update(ctx, key, value, revision)
		if !errors.Is(mismatch, jetstream.ErrKeyRevisionMismatch) {
			return mismatch
		}
		// The other writer may be an earlier attempt, whose answer was lost.
		switch current, err := q.getKey(ctx, key); {
		case errors.Is(err, ErrNotFound) && revision == 0:
			return errUndecided
		case err != nil:
			return err
		case string(current.Data) == string(value):
			return nil
		case current.Sequence <= revision:
			return errUndecided
		}
		return mismatch
	})
}

// purge removes the messages of one subject.
func (q *Queue) purge(ctx context.Context, stream, subject string, options ...jetstream.StreamPurgeOpt) error {
	handle, err := q.js.Stream(ctx, stream)
	if err != nil {
		return err
	}
	return handle.Purge(ctx, append(options, jetstream.WithPurgeSubject(subject))...)
}
