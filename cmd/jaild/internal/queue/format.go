package queue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// format is the version of all that is stored, the requests and results within
// included. Raise it when an older jaild would misread something, and keep
// reading the older ones.
//
// It stands in three places: in the data directory, to be read before NATS opens its
// files; in the stream's metadata, to be read before a setting is changed or a job
// taken; and in each record, for a process that outlasts an upgrade of the others.
//
// Format 2 adds [Payload.Packed] and [Record.CallbackURL]. Nothing is converted: a job
// keeps the format in which it was submitted, until it expires.
//
// Format 3 adds the store of problems, and the jobs that refer to it. All other jobs are
// still written in format 2, and so are the two marks until the first problem is uploaded.
// A service that stores none can therefore go back to an older release.
const (
	format                = 3
	formatWithoutProblems = 2
)

// These names are on users' disks.
const (
	formatFile = "format"
	formatKey  = "jail_format"
)

// ErrNewer means that a later release has stored something, which is left as it is.
var ErrNewer = errors.New("a newer jaild has written")

// checkFormat refuses a format that this release cannot read. what names its place.
func checkFormat(what, found string) error {
	switch version, err := strconv.Atoi(strings.TrimSpace(found)); {
	case err != nil || version < 1:
		return fmt.Errorf("%s is damaged: its format is %.20q", what, found)
	case version > format:
		return fmt.Errorf("%w %s, in format %d, and this one reads up to format %d: upgrade it", ErrNewer, what, version, format)
	}
	return nil
}

// checkDirFormat checks the format of a data directory, or gives one to a directory that is new.
func checkDirFormat(dir string) error {
	name := filepath.Join(dir, formatFile)
	found, err := os.ReadFile(name)
	if len(found) > 0 {
		return checkFormat("the data in "+dir, string(found))
	} else if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return os.WriteFile(name, fmt.Appendln(nil, formatWithoutProblems), 0o600)
}

// raiseDirFormat makes older releases refuse a data directory, before anything that they
// would misread is stored. It overwrites the number in place, which neither a crash nor
// a full disk can leave half done.
func raiseDirFormat(dir string, to int32) error {
	file, err := os.OpenFile(filepath.Join(dir, formatFile), os.O_WRONLY|os.O_SYNC, 0)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, to)
	return errors.Join(err, file.Close())
}

// raiseFormat makes older releases refuse the queue, before the first problem is stored.
func (q *Queue) raiseFormat(ctx context.Context) error {
	q.monitor.format.Store(format)
	if q.embedded != nil {
		if err := raiseDirFormat(q.embedded.dir, format); err != nil {
			return err
		}
	}
	info, err := q.streamInfo(ctx, streamName)
	if err != nil {
		return err
	} else if err := checkStream(info); err != nil {
		return err
	}
	info.Config.Metadata[formatKey] = strconv.Itoa(format)
	return q.retryWrite(ctx, func(ctx context.Context) error {
		_, err := q.js.UpdateStream(ctx, info.Config)
		return err
	})
}

func checkStream(info *jetstream.StreamInfo) error {
	found, marked := info.Config.Metadata[formatKey]
	if !marked {
		return fmt.Errorf("the stream %s has no format in its metadata, which needs NATS 2.10 or later", streamName)
	}
	return checkFormat("the queue", found)
}

// decodeRecord reads the value of a key, once it has checked its format.
func decodeRecord(data []byte, into any) error {
	var head struct{ Format json.Number }
	if err := json.Unmarshal(data, &head); err != nil {
		return fmt.Errorf("a stored record is damaged: %w", err)
	} else if err := checkFormat("a job", string(head.Format)); err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}
