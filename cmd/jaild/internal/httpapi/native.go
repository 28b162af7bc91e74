package httpapi

import (
	_ "embed"
	"errors"
	"net/http"
	"time"

	"github.com/jail/jail/cmd/jaild/internal/callback"
	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/cmd/jaild/internal/queue"
	"github.com/jail/jail/nsjail"
)

//go:embed openapi.yaml
var openAPI []byte

func (c *requestContext) showOpenAPI() error {
	return c.replyBytes(http.StatusOK, "application/yaml", openAPI)
}

func (c *requestContext) listLanguages() error {
	languages, err := c.languages(c.ctx)
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, map[string]any{"languages": append(engine.Languages{}, languages...)})
}

type nativeJob interface {
	job
	Check(engine.Rules, engine.Languages) error
}

func (c *requestContext) execute() error { return c.runAndReply(new(engine.Execute)) }
func (c *requestContext) judge() error   { return c.runAndReply(new(engine.Judge)) }
func (c *requestContext) call() error    { return c.runAndReply(new(engine.Call)) }

// runAndReply reads the body into j, and answers with its result.
func (c *requestContext) runAndReply(j nativeJob) error {
	if err := c.readJSON(j, true); err != nil {
		return err
	}
	if err := c.checkJob(j); err != nil {
		return err
	}
	if c.wantsEvents() {
		switch request := j.(type) {
		case *engine.Execute:
			return c.stream(func(e *events) (any, error) { return e.execute(request) })
		case *engine.Judge:
			return c.stream(func(e *events) (any, error) { return e.judge(request) })
		}
	}
	result, err := c.awaitResult(j)
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, result)
}

// checkJob finds what is wrong with a request before it waits for its turn.
func (c *requestContext) checkJob(j nativeJob) error {
	languages, err := c.languages(c.ctx)
	if err != nil {
		return err
	}
	err = j.Check(c.options.Engine.Rules, languages)
	if request, ok := j.(*engine.Judge); ok && err == nil && request.Problem != "" {
		_, err = problemStore{c.queue}.Find(c.ctx, request.Problem)
	}
	return err
}

// awaitResult runs a job here or through the queue.
func (c *requestContext) awaitResult(j job) (any, error) {
	if !c.sharesQueue() {
		return c.runForClient(j)
	}
	return c.awaitQueued(newRecord(j), j)
}

func (c *requestContext) awaitQueued(submitted queue.Record, j job) (any, error) {
	record, err := c.runQueued(c.ctx, submitted, j)
	if !errors.Is(err, queue.ErrFull) {
		defer func() { go c.discard(submitted) }()
	}
	switch {
	case err != nil:
		return nil, err
	case record.State == queue.Refused:
		return nil, engine.Invalid(record.Message)
	case record.Overloaded:
		return nil, nsjail.ErrOverloaded
	case record.State != queue.Done:
		return nil, errors.New(record.Message)
	}
	return c.readText(record.Result)
}

// A jobState is a queued job as the native API shows it.
type jobState struct {
	ID         string       `json:"id"`
	State      queue.State  `json:"state"`
	CreatedAt  time.Time    `json:"created_at"`
	FinishedAt time.Time    `json:"finished_at,omitzero"`
	Result     any          `json:"result,omitempty"`
	Error      errorMessage `json:"error,omitzero"`
}

// stateOf leaves the result to the caller.
func stateOf(record queue.Record) jobState {
	return jobState{ID: record.ID, State: record.State, CreatedAt: record.CreatedAt, FinishedAt: record.FinishedAt, Error: errorMessage{record.Message}}
}

// A jobRequest is the body of POST /v1/jobs: one request, under the name of its route.
type jobRequest struct {
	Execute *engine.Execute `json:"execute"`
	Judge   *engine.Judge   `json:"judge"`
	Call    *engine.Call    `json:"call"`

	CallbackURL string `json:"callback_url"`
}

func (c *requestContext) createJob() error {
	if err := c.checkRoom(c.ctx, 1); err != nil {
		return err
	}
	var r jobRequest
	if err := c.readJSON(&r, true); err != nil {
		return err
	}
	var j nativeJob
	switch {
	case r.Execute != nil && r.Judge == nil && r.Call == nil:
		j = r.Execute
	case r.Execute == nil && r.Judge != nil && r.Call == nil:
		j = r.Judge
	case r.Execute == nil && r.Judge == nil && r.Call != nil:
		j = r.Call
	default:
		return engine.Invalid(wrapJobHint)
	}
	if err := c.checkJob(j); err != nil {
		return err
	}
	record := newRecord(j)
	record.Notify, record.CallbackURL = r.CallbackURL != "", r.CallbackURL
	if record.Notify && !callback.Allowed(c.options.Engine.Rules.CallbackHosts, r.CallbackURL) {
		return engine.Invalid("callback_url must be an http or https URL of a host that the operator has granted with --allow-callback")
	}
	if err := c.queue.Submit(c.ctx, record, j); err != nil {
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
	if c.wantsEvents() {
		return c.stream(func(e *events) (any, error) { return e.watchJob(record) })
	}
	state, err := c.stateWithResult(record)
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, state)
}

func (c *requestContext) stateWithResult(record queue.Record) (state jobState, err error) {
	state = stateOf(record)
	if record.State == queue.Done {
		state.Result, err = c.readText(record.Result)
	}
	return state, err
}
