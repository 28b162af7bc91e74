package queue

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ErrNoRoom means that the storage for problems, or its disk, cannot take an upload.
var ErrNoRoom = errors.New("there is no room for the problem")

var errProblemsFull = fmt.Errorf("%w within --problem-storage, which also holds the version that it replaces: delete a problem", ErrNoRoom)

// An Upload is a problem on its way into the store. Nothing uses it before
// [Upload.Commit]. It must be closed.
type Upload struct {
	// Name is for [Queue.ReadZip].
	Name string
	// Size and Digest are the zip's, once it has been received. Digest is SHA-256.
	Size   int64
	Digest hash.Hash

	queue     *Queue
	id        string
	stopSigns func()
	// mayBeInUse is true once a description has been sent that may have been stored.
	mayBeInUse bool
}

// BeginUpload starts a new version of a problem. size is the zip's, or negative if that
// is not known yet.
func (q *Queue) BeginUpload(ctx context.Context, id string, size int64) (*Upload, error) {
	if err := q.CheckWritable(); err != nil {
		return nil, err
	}
	info, err := q.ensureProblemStore(ctx)
	if err != nil {
		return nil, err
	}
	if size > info.Config.MaxBytes-int64(info.State.Bytes) {
		return nil, errProblemsFull
	} else if err := q.checkDiskForUpload(max(size, 0)); err != nil {
		return nil, err
	}
	u := &Upload{Name: problemToken(id) + "." + rand.Text(), Digest: sha256.New(), queue: q, id: id}
	signs, cancel := context.WithCancel(q.monitor.ctx)
	var signing sync.WaitGroup
	signing.Go(func() { u.showLife(signs) })
	u.stopSigns = func() {
		cancel()
		signing.Wait()
	}
	return u, nil
}

func (q *Queue) ensureProblemStore(ctx context.Context) (*jetstream.StreamInfo, error) {
	info, err := q.streamInfo(ctx, problemStream)
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return info, err
	}
	if err := q.raiseFormat(ctx); err != nil {
		return nil, err
	}
	err = q.retryWrite(ctx, func(ctx context.Context) error {
		return q.createStream(ctx, problemStream, *q.monitor.settings.Load())
	})
	if hasCode(err, server.JSStorageResourcesExceededErr, server.JSClusterNoPeersErrF) {
		return nil, fmt.Errorf("%w: NATS cannot reserve --problem-storage, so lower that or raise its max_file_store", ErrNoRoom)
	} else if err != nil {
		return nil, err
	}
	return q.streamInfo(ctx, problemStream)
}

// checkDiskForUpload keeps a margin, so that an upload does not leave the jobs without a disk.
func (q *Queue) checkDiskForUpload(size int64) error {
	const margin = 16 << 20
	err := q.checkDisk(int(size + margin))
	if errors.Is(err, errDiskShort) {
		return fmt.Errorf("%w on the server's disk", ErrNoRoom)
	}
	return err
}

// showLife keeps a sweep from taking the upload for a leftover, until ctx ends.
func (u *Upload) showLife(ctx context.Context) {
	for sleep(ctx, abandonedAfter/10) {
		sign := nats.NewMsg(uploadPrefix + u.Name + aliveSuffix)
		sign.Header.Set(jetstream.MsgRollup, jetstream.MsgRollupSubject)
		// An upload outlasts many signs that are lost.
		_ = attempt(ctx, func(ctx context.Context) error {
			_, err := u.queue.js.PublishMsg(ctx, sign, jetstream.WithRetryAttempts(0))
			return err
		})
	}
}

// Receive stores the zip, and holds only one chunk of it at a time. It returns the
// reader's errors as they are.
func (u *Upload) Receive(ctx context.Context, zip io.Reader) (err error) {
	u.Size, err = u.writeSubject(ctx, uploadPrefix+u.Name, io.TeeReader(zip, u.Digest))
	return err
}

// chunks is how many messages hold the zip.
func (u *Upload) chunks() uint32 { return uint32((u.Size + chunkSize - 1) / chunkSize) }

func (u *Upload) writeSubject(ctx context.Context, subject string, from io.Reader) (size int64, _ error) {
	chunk := bytes.NewBuffer(make([]byte, 0, chunkSize+bytes.MinRead))
	for {
		chunk.Reset()
		n, err := chunk.ReadFrom(io.LimitReader(from, chunkSize))
		if n == 0 || err != nil {
			return size, err
		}
		if err := u.queue.checkDiskForUpload(n); err != nil {
			return size, err
		}
		if err := u.queue.publish(ctx, subject, fmt.Sprint(subject, "/", size), chunk.Bytes()); err != nil {
			return size, asNoRoom(err)
		}
		size += n
	}
}

func asNoRoom(err error) error {
	if errors.Is(err, ErrFull) {
		return errProblemsFull
	}
	return err
}

// Commit makes the upload the problem's present version, and frees the one before. Of two
// that are committed at once, the later one stays. details is a short value, which comes
// with every [Queue.Problem]. report may be long.
func (u *Upload) Commit(ctx context.Context, details any, report []byte) (replaced bool, err error) {
	// Stopping halfway would leave the outcome unknown.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	q := u.queue
	if _, err := u.writeSubject(ctx, uploadPrefix+u.Name+reportSuffix, bytes.NewReader(report)); err != nil {
		return false, err
	}
	description, err := u.describe(details, len(report))
	if err != nil {
		return false, err
	}
	for {
		before, err := q.Problem(ctx, u.id)
		if errors.Is(err, ErrNewer) || err != nil && !errors.Is(err, ErrNoProblem) && before.sequence == 0 {
			return false, err
		} else if before.Upload == u.Name { // the answer to the last write was lost
			return replaced, nil
		}
		if err := u.checkWhole(ctx); err != nil {
			return false, err
		}
		replaced = before.Upload != ""
		u.mayBeInUse = true
		err = u.replace(ctx, before, description)
		if hasCode(err, server.JSStreamWrongLastSequenceErrF, server.JSStreamWrongLastSequenceConstantErr) {
			sleep(ctx, attemptDelay)
			continue
		}
		if errors.Is(err, ErrFull) {
			u.mayBeInUse = false
		} else if err == nil && replaced {
			q.discardUpload(before.Upload)
		}
		return replaced, asNoRoom(err)
	}
}

func (u *Upload) describe(details any, reportBytes int) ([]byte, error) {
	text, err := json.Marshal(details)
	if err != nil {
		return nil, err
	}
	stored, err := json.Marshal(storedProblem{format, Problem{Details: text, ReportBytes: int64(reportBytes)}})
	if err != nil {
		return nil, err
	}
	return json.Marshal(jetstream.ObjectInfo{
		ObjectMeta: jetstream.ObjectMeta{Name: u.id, Metadata: map[string]string{problemKey: string(stored)}},
		Bucket:     problemBucket, NUID: u.Name, ModTime: time.Now().UTC(),
		Size: uint64(u.Size), Chunks: u.chunks(), Digest: jetstream.GetObjectDigestValue(u.Digest),
	})
}

// checkWhole fails if NATS has lost chunks, or if a sweep took them during an outage.
func (u *Upload) checkWhole(ctx context.Context) error {
	subject := uploadPrefix + u.Name
	info, err := u.queue.listProblemSubjects(ctx, subject)
	if err == nil && info.State.Subjects[subject] != uint64(u.chunks()) {
		return &outage{reason: "it has lost a part of the upload"}
	}
	return err
}

// replace writes the description, unless the problem is no longer as it was before.
func (u *Upload) replace(ctx context.Context, before Problem, description []byte) error {
	return u.queue.retryWrite(ctx, func(ctx context.Context) error {
		message := nats.NewMsg(problemPrefix + problemToken(u.id))
		message.Data = description
		message.Header.Set(jetstream.MsgRollup, jetstream.MsgRollupSubject)
		_, err := u.queue.js.PublishMsg(ctx, message, jetstream.WithExpectLastSequencePerSubject(before.sequence), jetstream.WithRetryAttempts(0))
		return err
	})
}

// Close frees an upload that was not committed.
func (u *Upload) Close() {
	u.stopSigns()
	if !u.mayBeInUse {
		u.queue.discardUpload(u.Name)
	}
}
