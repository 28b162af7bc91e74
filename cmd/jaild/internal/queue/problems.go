package queue

// This file reads and removes stored problems. upload.go writes them.
//
// A problem is an object of JetStream's object store, named by its id: the chunks of its
// zip, and then a description that points to them. Each upload has chunks of its own, so
// the one message that replaces the description replaces the whole problem.

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
)

// These names are on users' disks.
const (
	problemPrefix = "$O." + problemBucket + ".M."
	// An upload is named by its problem's token and a random word. Its subject holds the
	// zip, and the two beneath it hold the report and the last sign of life.
	uploadPrefix = "$O." + problemBucket + ".C."
	reportSuffix = ".report"
	aliveSuffix  = ".alive"

	// problemKey holds a storedProblem in the object's metadata.
	problemKey = "jail_problem"
)

// ErrNoProblem means that a problem was never stored, or has been removed or replaced.
var ErrNoProblem = errors.New("there is no such problem")

// A Problem is one version of a stored problem.
type Problem struct {
	// Upload names its content, for [Queue.ReadZip] and [Queue.ReadReport].
	Upload string `json:"-"`
	// Details is the JSON that was given to [Upload.Commit].
	Details json.RawMessage `json:"details"`
	// ReportBytes is the length of its report.
	ReportBytes int64 `json:"report_bytes"`

	sequence uint64 // of its description
}

type storedProblem struct {
	Format int `json:"format"`
	Problem
}

// problemToken is an id as the object store spells it in a subject.
func problemToken(id string) string { return base64.URLEncoding.EncodeToString([]byte(id)) }

// hasProblemStore reports whether a problem has ever been uploaded.
func (q *Queue) hasProblemStore(ctx context.Context) (bool, error) {
	// NATS does not know a stream whose settings were damaged, until it is made again.
	if q.embedded != nil && exists(q.embedded.streamDir(problemStream)) {
		return true, nil
	}
	_, err := q.streamInfo(ctx, problemStream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return false, nil
	}
	return err == nil, err
}

// asNoProblem turns the errors for a missing message and a missing store into [ErrNoProblem].
func asNoProblem(err error) error {
	if errors.Is(err, ErrNotFound) || errors.Is(err, jetstream.ErrStreamNotFound) {
		return ErrNoProblem
	}
	return err
}

// Problem returns the present version of a problem. The id need not be trusted.
func (q *Queue) Problem(ctx context.Context, id string) (Problem, error) {
	return q.problemAt(ctx, problemToken(id))
}

func (q *Queue) problemAt(ctx context.Context, token string) (Problem, error) {
	message, err := q.getMessage(ctx, problemStream, server.JSApiMsgGetRequest{LastFor: problemPrefix + token})
	if err != nil {
		return Problem{}, asNoProblem(err)
	}
	var info jetstream.ObjectInfo
	if err := json.Unmarshal(message.Data, &info); err != nil {
		return Problem{}, fmt.Errorf("a stored problem is damaged: %w", err)
	} else if info.Deleted { // by another client of the object store
		return Problem{sequence: message.Sequence}, ErrNoProblem
	}
	var stored storedProblem
	err = decodeRecord([]byte(info.Metadata[problemKey]), &stored)
	stored.Upload, stored.sequence = info.NUID, message.Sequence
	return stored.Problem, err
}

// ReadZip copies the zip of an upload, whose size the caller knows. It fails with
// [ErrNoProblem] if the upload has been removed, also halfway.
func (q *Queue) ReadZip(ctx context.Context, upload string, size int64, to io.Writer) error {
	return asNoProblem(q.readSubject(ctx, uploadPrefix+upload, size, to))
}

// ReadReport is [Queue.ReadZip] for the report that was given to [Upload.Commit].
func (q *Queue) ReadReport(ctx context.Context, p Problem, to io.Writer) error {
	return asNoProblem(q.readSubject(ctx, uploadPrefix+p.Upload+reportSuffix, p.ReportBytes, to))
}

// readSubject copies the messages of a subject in their order, until they add up to size.
func (q *Queue) readSubject(ctx context.Context, subject string, size int64, to io.Writer) error {
	stream, err := q.openStream(ctx, problemStream)
	if err != nil {
		return err
	}
	for next := (server.JSApiMsgGetRequest{NextFor: subject}); size > 0; {
		var chunk *server.StoredMsg
		if q.monitor.replicated.Load() {
			chunk, err = q.getMessage(ctx, problemStream, next)
		} else {
			chunk, err = q.askOnlyReplica(ctx, stream, next)
		}
		if err != nil {
			return err
		}
		if _, err := to.Write(chunk.Data); err != nil {
			return err
		}
		size -= int64(len(chunk.Data))
		next.Seq = chunk.Sequence + 1
	}
	return nil
}

// RemoveProblem removes one version, and leaves a later one alone. It writes nothing, so
// it works in a store that is full.
func (q *Queue) RemoveProblem(ctx context.Context, id string, p Problem) error {
	err := q.retryWrite(context.WithoutCancel(ctx), func(ctx context.Context) error {
		return q.purge(ctx, problemStream, problemPrefix+problemToken(id), jetstream.WithPurgeSequence(p.sequence+1))
	})
	if err == nil {
		q.discardUpload(p.Upload)
	}
	return err
}

// discardUpload frees an upload that no problem uses. If that fails, a sweep does it.
func (q *Queue) discardUpload(upload string) {
	q.cleanUp(func(ctx context.Context) error { return q.purgeUpload(ctx, upload) })
}

func (q *Queue) purgeUpload(ctx context.Context, upload string) error {
	if err := q.purge(ctx, problemStream, uploadPrefix+upload); err != nil {
		return err
	}
	return q.purge(ctx, problemStream, uploadPrefix+upload+".*")
}
