package httpapi

import (
	_ "embed"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/cmd/jaild/internal/queue"
)

//go:embed openapi.yaml
var openAPI []byte

func (c *requestContext) showOpenAPI() error {
	c.replyBytes(http.StatusOK, "application/yaml", openAPI)
	return nil
}

func (c *requestContext) listLanguages() error {
	return c.reply(http.StatusOK, map[string]any{"languages": append(engine.Languages{}, c.languages(c.ctx)...)})
}

// A jobRequest is the body of POST /v1/jobs: one request, under the name of its route.
type jobRequest struct {
	Execute *engine.Execute `json:"execute"`
	Judge   *engine.Judge   `json:"judge"`
	Call    *engine.Call    `json:"call"`
}

type nativeTask interface {
	task
	Check(engine.Rules, engine.Languages) error
}

// task returns a nil task unless exactly one field is set.
func (r *jobRequest) task() (t nativeTask, kind, language string) {
	switch {
	case r.Execute != nil && r.Judge == nil && r.Call == nil:
		return r.Execute, kindExecute, r.Execute.Language
	case r.Execute == nil && r.Judge != nil && r.Call == nil:
		return r.Judge, kindJudge, r.Judge.Language
	case r.Execute == nil && r.Judge == nil && r.Call != nil:
		return r.Call, kindCall, r.Call.Language
	}
	return nil, "", ""
}

// readJob reads the body and checks it. into is r itself, or the one field of r that is set.
func (c *requestContext) readJob(r *jobRequest, into any) (job, error) {
	if err := c.readJSON(into, true); err != nil {
		return job{}, err
	}
	t, kind, language := r.task()
	if t == nil {
		return job{}, engine.Invalid(wrapJobHint)
	}
	return job{kind, language, t}, t.Check(c.options.Engine.Rules, c.languages(c.ctx))
}

func (c *requestContext) execute() error {
	r := &jobRequest{Execute: new(engine.Execute)}
	if !strings.Contains(c.r.Header.Get("Accept"), eventStream) {
		return c.runAndReply(r)
	}
	j, err := c.readJob(r, r.Execute)
	if err != nil {
		return err
	}
	return c.stream(j, r.Execute)
}

func (c *requestContext) judge() error { return c.runAndReply(&jobRequest{Judge: new(engine.Judge)}) }

func (c *requestContext) call() error { return c.runAndReply(&jobRequest{Call: new(engine.Call)}) }

// runAndReply reads the body into the one field of r that is set, and answers with its result.
func (c *requestContext) runAndReply(r *jobRequest) error {
	into, _, _ := r.task()
	j, err := c.readJob(r, into)
	if err != nil {
		return err
	}
	result, err := c.awaitResult(j)
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, result)
}

// awaitResult runs a job here or through the queue.
func (c *requestContext) awaitResult(j job) (any, error) {
	if !c.sharesQueue() {
		return c.runForClient(j)
	}
	record, err := c.runQueued(c.ctx, queue.NewRecord(j.kind, j.language), j.task)
	switch {
	case err != nil:
		return nil, err
	case record.State == queue.Refused:
		return nil, engine.Invalid(record.Message)
	case record.State != queue.Done:
		return nil, errors.New(record.Message)
	}
	var result json.RawMessage
	err = c.readResult(record, &result)
	return result, err
}

// A jobState is a queued job as the native API shows it.
type jobState struct {
	ID         string          `json:"id"`
	State      queue.State     `json:"state"`
	CreatedAt  time.Time       `json:"created_at"`
	FinishedAt time.Time       `json:"finished_at,omitzero"`
	Result     json.RawMessage `json:"result,omitempty"`
	Error      errorMessage    `json:"error,omitzero"`
}

func (c *requestContext) createJob() error {
	if err := c.checkRoom(c.ctx, 1); err != nil {
		return err
	}
	r := new(jobRequest)
	j, err := c.readJob(r, r)
	if err != nil {
		return err
	}
	record := queue.NewRecord(j.kind, j.language)
	if err := c.queue.Submit(c.ctx, record, j.task); err != nil {
		return err
	}
	c.w.Header().Set("Location", "/v1/jobs/"+record.ID)
	return c.reply(http.StatusAccepted, jobState{ID: record.ID, State: queue.Queued, CreatedAt: record.CreatedAt})
}

func (c *requestContext) showJob() error {
	record, err := c.record(c.r.PathValue("id"), nativeAPI)
	if err != nil {
		return err
	}
	state := jobState{ID: record.ID, State: record.State, CreatedAt: record.CreatedAt, FinishedAt: record.FinishedAt, Error: errorMessage{record.Message}}
	if err := c.readResult(record, &state.Result); err != nil {
		return err
	}
	return c.reply(http.StatusOK, state)
}
