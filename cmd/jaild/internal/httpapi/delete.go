package httpapi

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/jail/jail/cmd/jaild/internal/judge0"
	"github.com/jail/jail/cmd/jaild/internal/queue"
)

// deleteJob cancels a job that is queued or running, and removes one that has ended.
func (c *requestContext) deleteJob() error {
	record, err := c.record(c.r.PathValue("id"), nativeAPI)
	canceled := false
	if err == nil && !record.State.Final() {
		record, canceled, err = c.queue.Cancel(c.ctx, record.ID)
	}
	if err == nil && !canceled {
		err = c.queue.Remove(c.ctx, record)
	}
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, stateOf(record))
}

// deleteSubmission follows Judge0: it needs the operator's consent, refuses a submission
// that has not ended, and answers in base64 so that the last reading cannot fail.
func (c *requestContext) deleteSubmission() error {
	if !c.options.Engine.Rules.DeleteSubmissions {
		return c.refuseAdminRoute()
	}
	q, _, err := c.query()
	if err != nil {
		return err
	}
	q.base64Encoded = true
	record, err := c.record(c.r.PathValue("token"), judge0API)
	if err != nil {
		return err
	} else if !record.State.Final() {
		status := (&judge0.View{Record: record}).Status()
		return badRequest("submission cannot be deleted because its status is %d (%s)", status.ID, status.Description)
	}
	object, err := c.renderStored(record.ID, q)
	if err != nil {
		return err
	}
	if err := c.queue.Remove(c.ctx, record); err != nil {
		return err
	}
	return c.reply(http.StatusOK, object)
}

// discard removes a job whose id no client knows, and which none could delete.
func (s *service) discard(record queue.Record) {
	if err := s.queue.Remove(context.Background(), record); err != nil {
		slog.Debug("an answered job stays until it expires", "error", err)
	}
}
