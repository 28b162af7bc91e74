package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/cmd/jaild/internal/problemcache"
	"github.com/jail/jail/cmd/jaild/internal/queue"
)

// A problemStore is the queue as an [engine.ProblemStore].
type problemStore struct{ queue *queue.Queue }

func (s problemStore) Find(ctx context.Context, id string) (problem engine.Problem, _ error) {
	stored, err := s.queue.Problem(ctx, id)
	if errors.Is(err, queue.ErrNoProblem) {
		return problem, engine.Invalidf("there is no problem %[1]q: PUT /v1/problems/%[1]s stores one", id)
	} else if err != nil {
		return problem, err
	}
	err = json.Unmarshal(stored.Details, &problem)
	return problem, err
}

func (s problemStore) Download(ctx context.Context, zip problemcache.Zip, to io.Writer) error {
	err := s.queue.ReadZip(ctx, zip.Upload, zip.Bytes, to)
	if errors.Is(err, queue.ErrNoProblem) {
		return engine.ErrGone
	}
	return err
}
