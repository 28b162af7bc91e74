package httpapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/cmd/jaild/internal/judge0"
	"github.com/jail/jail/cmd/jaild/internal/queue"
	"github.com/jail/jail/internal/jsonenc"
)

// A query is the parameters that the routes for submissions share.
type query struct {
	fields        judge0.Fields
	encoded, wait bool
}

func (x *exchange) query() (query, error) {
	values := x.r.URL.Query()
	fields, err := judge0.ParseFields(values.Get("fields"))
	if err != nil {
		return query{}, badRequest("%v", err)
	}
	return query{fields, values.Get("base64_encoded") == "true", values.Get("wait") == "true"}, nil
}

// params reads JSON or a form. curl labels JSON as a form unless it is told otherwise.
func (x *exchange) params() (params judge0.Params, err error) {
	body, err := x.body()
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(x.r.Header.Get("Content-Type"), "application/x-www-form-urlencoded") || bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		err = x.decode(body, &params, false)
	} else if params, err = judge0.FormParams(string(body)); err != nil {
		err = badRequest("the body is not a form: %.200v", err)
	}
	return params, err
}

func newSubmissionRecord(s *judge0.Submission) queue.Record {
	record := queue.NewRecord(kindJudge0, s.Profile())
	record.Notify = s.HasCallback()
	return record
}

func (x *exchange) createSubmission() error {
	q, err := x.query()
	if err == nil && !q.wait {
		err = x.room(x.ctx, 1)
	}
	if err != nil {
		return err
	}
	params, err := x.params()
	if err != nil {
		return err
	}
	offered := x.languages(x.ctx)
	submission, problems := judge0.Parse(params, q.encoded, x.options.Engine.Rules, offered)
	if problems != nil {
		return x.reply(http.StatusUnprocessableEntity, problems)
	}
	view := judge0.View{Record: newSubmissionRecord(submission), Submission: *submission, Languages: offered}
	switch {
	case !q.wait:
		err, q.fields = x.queue.Submit(x.ctx, view.Record, submission), judge0.Fields{"token"}
	case !x.runsHere() || view.Record.Notify: // a callback is a worker's to send
		if view.Record, err = x.runQueued(x.ctx, view.Record, submission); err == nil && view.Record.State == queue.Done {
			err = x.load(view.Record.Result, &view.Outcome)
		}
	default:
		if err = x.finishHere(&view); err == nil {
			defer x.storeLater(&view)()
		}
	}
	if err != nil {
		return err
	}
	object, err := view.Render(q.fields, q.encoded)
	if err != nil {
		object = map[string]any{"token": view.Record.ID, "error": err.Error()}
	}
	return x.reply(http.StatusCreated, object)
}

func (x *exchange) finishHere(v *judge0.View) error {
	outcome, err := x.runNow(order{kindJudge0, v.Record.Language, &v.Submission})
	if _, refused := errors.AsType[engine.Invalid](err); refused {
		v.Record.State, v.Record.Message = queue.Refused, err.Error()
	} else if err != nil {
		return err
	} else {
		v.Record.State, v.Outcome = queue.Done, outcome.(judge0.Outcome)
	}
	v.Record.FinishedAt = time.Now().UTC()
	return nil
}

func (x *exchange) render(token string, q query) (map[string]any, error) {
	record, err := x.record(token, true)
	view := judge0.View{Record: record}
	if err == nil && record.State == queue.Done {
		err = x.load(record.Result, &view.Outcome)
	}
	if err == nil && q.fields.NeedSubmission() {
		var request queue.Payload
		if request, err = x.queue.Request(x.ctx, token); err == nil {
			view.Languages, err = x.languages(x.ctx), x.load(request, &view.Submission)
		}
	}
	if err != nil {
		return nil, err
	}
	object, err := view.Render(q.fields, q.encoded)
	if err != nil {
		return nil, badRequest("%v", err)
	}
	return object, nil
}

func (x *exchange) showSubmission() error {
	q, err := x.query()
	if err != nil {
		return err
	}
	object, err := x.render(x.r.PathValue("token"), q)
	if err != nil {
		return err
	}
	return x.reply(http.StatusOK, object)
}

func checkBatch(size int) error {
	if size == 0 {
		return badRequest("there should be at least one submission in a batch")
	} else if size > judge0.MaxBatch {
		return badRequest("number of submissions in a batch should be less than or equal to %d", judge0.MaxBatch)
	}
	return nil
}

func (x *exchange) createBatch() error {
	encoded := x.r.URL.Query().Get("base64_encoded") == "true"
	var batch struct {
		Submissions []judge0.Params `json:"submissions"`
	}
	body, err := x.body()
	if err == nil {
		err = x.decode(body, &batch, false)
	}
	if err = cmp.Or(err, checkBatch(len(batch.Submissions))); err == nil {
		err = x.room(x.ctx, len(batch.Submissions))
	}
	if err != nil {
		return err
	}
	status, offered := http.StatusUnprocessableEntity, x.languages(x.ctx)
	answers := make([]any, len(batch.Submissions))
	for i, params := range batch.Submissions {
		submission, problems := judge0.Parse(params, encoded, x.options.Engine.Rules, offered)
		if answers[i] = problems; problems != nil {
			continue
		}
		record := newSubmissionRecord(submission)
		if err := x.queue.Submit(x.ctx, record, submission); err == nil {
			status, answers[i] = http.StatusCreated, map[string]string{"token": record.ID}
		} else if status != http.StatusCreated {
			return err
		} else { // those before it run, so their tokens must arrive
			answers[i] = map[string]string{"error": x.explain(err).message}
		}
	}
	return x.reply(status, answers)
}

func (x *exchange) showBatch() error {
	tokens := strings.FieldsFunc(cmp.Or(x.r.Header.Get("Tokens"), x.r.URL.Query().Get("tokens")), func(r rune) bool { return r == ',' || r == ' ' })
	q, err := x.query()
	if err = cmp.Or(err, checkBatch(len(tokens))); err != nil {
		return err
	}
	objects := make([]json.RawMessage, len(tokens))
	for i, token := range tokens {
		before := x.memory.held
		object, err := x.render(token, q)
		if errors.Is(err, queue.ErrNotFound) {
			continue
		} else if err == nil {
			objects[i], err = jsonenc.Line(object)
		}
		x.memory.owe(before - x.memory.held) // only the encoded object is kept
		if err = cmp.Or(err, x.memory.take(int64(len(objects[i]))*copies)); err != nil {
			return err
		}
	}
	return x.reply(http.StatusOK, map[string]any{"submissions": objects})
}
