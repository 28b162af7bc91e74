package queue

// This file frees the uploads that a server left behind when it died: one that it was
// receiving, or one that it had just replaced or removed. Problems do not expire, so
// nothing else would.

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
)

// abandonedAfter is how long an upload may be silent.
const abandonedAfter = time.Minute

// keepSweeping sweeps at once, and then at intervals until ctx ends.
func (q *Queue) keepSweeping(ctx context.Context) {
	started := time.Now()
	for {
		silence := abandonedAfter
		if q.embedded != nil { // no other process uploads, so all that is older than this one is over
			silence = min(silence, time.Since(started))
		}
		if err := q.sweep(ctx, silence); err != nil && !errors.Is(err, ErrUnavailable) && ctx.Err() == nil {
			slog.Warn("cannot look for abandoned uploads", "error", err)
		}
		if !sleep(ctx, abandonedAfter/2) {
			return
		}
	}
}

// sweep removes the uploads that no problem uses and that have been silent for so long.
func (q *Queue) sweep(ctx context.Context, silence time.Duration) error {
	asked := time.Now()
	info, err := q.listProblemSubjects(ctx, ">")
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	// The times of messages are those of NATS's clock.
	silentSince := info.TimeStamp.Add(-silence - time.Since(asked))
	for token, uploads := range uploadsByToken(info.State.Subjects) {
		if len(uploads) == 1 && info.State.Subjects[problemPrefix+token] > 0 {
			continue
		}
		for upload, subjects := range uploads {
			err = errors.Join(err, q.removeIfAbandoned(ctx, token, upload, subjects, silentSince))
		}
	}
	return err
}

// uploadsByToken returns the subjects of each upload of each problem.
func uploadsByToken(subjects map[string]uint64) map[string]map[string][]string {
	found := map[string]map[string][]string{}
	for subject := range subjects {
		rest, isUpload := strings.CutPrefix(subject, uploadPrefix)
		words := strings.Split(rest, ".")
		if !isUpload || len(words) < 2 {
			continue
		}
		token, upload := words[0], words[0]+"."+words[1]
		if found[token] == nil {
			found[token] = map[string][]string{}
		}
		found[token][upload] = append(found[token][upload], subject)
	}
	return found
}

func (q *Queue) removeIfAbandoned(ctx context.Context, token, upload string, subjects []string, silentSince time.Time) error {
	for _, subject := range subjects {
		last, err := q.askLeader(ctx, problemStream, server.JSApiMsgGetRequest{LastFor: subject})
		if errors.Is(err, ErrNotFound) {
			continue
		} else if err != nil || last.Time.After(silentSince) {
			return err
		}
	}
	// The description is read last, since an upload falls silent only after its commit.
	present, err := q.problemAt(ctx, token)
	if err != nil && !errors.Is(err, ErrNoProblem) || present.Upload == upload {
		return err
	}
	slog.Info("an abandoned upload is removed")
	return q.retryWrite(ctx, func(ctx context.Context) error { return q.purgeUpload(ctx, upload) })
}

// listProblemSubjects counts the messages of each subject that matches the filter.
func (q *Queue) listProblemSubjects(ctx context.Context, filter string) (info *jetstream.StreamInfo, err error) {
	err = q.retryRead(ctx, func(ctx context.Context) error {
		stream, err := q.js.Stream(ctx, problemStream)
		if err == nil {
			info, err = stream.Info(ctx, jetstream.WithSubjectFilter(filter))
		}
		return err
	})
	return info, err
}
