package httpapi

import (
	"cmp"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/cmd/jaild/internal/jsonparts"
	"github.com/jail/jail/cmd/jaild/internal/judge0"
	"github.com/jail/jail/cmd/jaild/internal/queue"
	"github.com/jail/jail/nsjail"
)

func newSubmissionRecord(s *judge0.Submission) queue.Record {
	record := queue.NewRecord(s.Labels())
	record.Notify = s.HasCallback()
	return record
}

func (c *requestContext) createSubmission() error {
	q, params, err := c.query()
	if err == nil && !q.wait {
		err = c.checkRoom(c.ctx, 1)
	}
	if err != nil {
		return err
	}
	languages, err := c.clientLanguages()
	if err != nil {
		return err
	}
	submission, fieldErrors := judge0.Parse(params, q.base64Encoded, c.options.Engine.Rules, languages)
	if fieldErrors != nil {
		return c.reply(http.StatusUnprocessableEntity, fieldErrors)
	}
	view := judge0.View{Record: newSubmissionRecord(submission), Submission: *submission, Languages: languages}
	switch {
	case !q.wait:
		q.fields = judge0.Fields{"token"}
		err = c.queue.Submit(c.ctx, view.Record, submission)
	case c.sharesQueue() || view.Record.Notify: // only the queue's worker sends callbacks
		view.Record, err = c.runQueued(c.ctx, view.Record, submission)
		if err == nil {
			err = c.readResult(view.Record, &view.Outcome)
		}
	default:
		err = c.runSubmissionHere(&view)
		if err == nil {
			beginStoring := c.storeLater(&view)
			defer beginStoring()
		}
	}
	if err != nil {
		return err
	}
	object, err := view.Render(q.fields, q.base64Encoded)
	if err != nil {
		object = map[string]any{"token": view.Record.ID, "error": err.Error()}
	}
	return c.reply(http.StatusCreated, object)
}

// runSubmissionHere runs a submission without the queue, and completes its record as
// a worker would.
func (c *requestContext) runSubmissionHere(v *judge0.View) error {
	outcome, err := c.runForClient(&v.Submission)
	switch _, refused := errors.AsType[engine.Invalid](err); {
	case refused:
		v.Record.State, v.Record.Message = queue.Refused, err.Error()
	case errors.Is(err, nsjail.ErrOverloaded):
		v.Record.Fail(err)
	case err != nil:
		return err
	default:
		v.Record.State, v.Outcome = queue.Done, outcome.(judge0.Outcome)
	}
	v.Record.FinishedAt = time.Now().UTC()
	return nil
}

// renderStored returns the object of a stored submission. It reads the request, which
// can be large, only if a field needs it.
func (c *requestContext) renderStored(token string, q query) (map[string]any, error) {
	record, err := c.record(token, judge0API)
	if err != nil {
		return nil, err
	}
	view := judge0.View{Record: record}
	if err := c.readResult(record, &view.Outcome); err != nil {
		return nil, err
	}
	if q.fields.NeedSubmission() {
		request, err := c.queue.Request(c.ctx, token)
		if err != nil {
			return nil, err
		}
		if err := c.readPayload(request, &view.Submission); err != nil {
			return nil, err
		}
		if view.Languages, err = c.clientLanguages(); err != nil {
			return nil, err
		}
	}
	object, err := view.Render(q.fields, q.base64Encoded)
	if err != nil {
		return nil, badRequest("%v", err)
	}
	return object, nil
}

func (c *requestContext) showSubmission() error {
	q, _, err := c.query()
	if err != nil {
		return err
	}
	object, err := c.renderStored(c.r.PathValue("token"), q)
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, object)
}

func checkBatch(size int) error {
	if size == 0 {
		return badRequest("there should be at least one submission in a batch")
	} else if size > judge0.MaxBatch {
		return badRequest("number of submissions in a batch should be less than or equal to %d", judge0.MaxBatch)
	}
	return nil
}

func (c *requestContext) createBatch() error {
	params, err := c.params()
	if err != nil {
		return err
	}
	batch, err := params.Batch()
	if err != nil {
		return engine.Invalid(err.Error())
	}
	base64Encoded := isBase64Encoded(params)
	if err := checkBatch(len(batch)); err != nil {
		return err
	}
	if err := c.checkRoom(c.ctx, len(batch)); err != nil {
		return err
	}
	languages, err := c.clientLanguages()
	if err != nil {
		return err
	}
	status := http.StatusUnprocessableEntity // until one is accepted
	answers := make([]any, len(batch))
	for i, params := range batch {
		submission, fieldErrors := judge0.Parse(params, base64Encoded, c.options.Engine.Rules, languages)
		if fieldErrors != nil {
			answers[i] = fieldErrors
			continue
		}
		record := newSubmissionRecord(submission)
		if err := c.queue.Submit(c.ctx, record, submission); err == nil {
			status, answers[i] = http.StatusCreated, map[string]string{"token": record.ID}
		} else if status != http.StatusCreated {
			return err
		} else { // earlier ones are queued, so the client must still get their tokens
			answers[i] = map[string]string{"error": c.clientError(err).message}
		}
	}
	return c.reply(status, answers)
}

func (c *requestContext) showBatch() error {
	q, params, err := c.query()
	tokens := strings.FieldsFunc(cmp.Or(c.r.Header.Get("Tokens"), params.String("tokens")), func(r rune) bool { return r == ',' || r == ' ' })
	if err = cmp.Or(err, checkBatch(len(tokens))); err != nil {
		return err
	}
	objects := make([]any, len(tokens))
	for i, token := range tokens {
		before := c.memory.forResult()
		object, err := c.renderStored(token, q)
		if errors.Is(err, queue.ErrNotFound) {
			continue
		} else if err != nil {
			return err
		}
		text, err := jsonparts.Split(object)
		if err != nil {
			return err
		}
		objects[i] = text
		// Only the encoded object is kept, so give back what was reserved to make it.
		_, size := text.Pack()
		c.memory.settle(before + size)
	}
	return c.reply(http.StatusOK, map[string]any{"submissions": objects})
}
