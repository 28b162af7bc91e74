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

var nativeRoutes = []route{
	{"POST /v1/execute", (*exchange).execute},
	{"POST /v1/judge", func(x *exchange) error { return x.waitFor(&job{Judge: new(engine.Judge)}) }},
	{"POST /v1/call", func(x *exchange) error { return x.waitFor(&job{Call: new(engine.Call)}) }},
	{"POST /v1/jobs", (*exchange).createJob},
	{"GET /v1/jobs/{id}", (*exchange).showJob},
	{"GET /v1/languages", func(x *exchange) error {
		return x.reply(http.StatusOK, map[string]any{"languages": append(engine.Languages{}, x.languages(x.ctx)...)})
	}},
	{"GET /v1/openapi.yaml", func(x *exchange) error {
		x.send(http.StatusOK, "application/yaml", openAPI)
		return nil
	}},
}

// A job holds one request, under the name of its route.
type job struct {
	Execute *engine.Execute `json:"execute"`
	Judge   *engine.Judge   `json:"judge"`
	Call    *engine.Call    `json:"call"`
}

type nativeTask interface {
	task
	Check(engine.Rules, engine.Languages) error
}

// task returns nil unless there is just one.
func (j *job) task() (t nativeTask, kind, language string) {
	switch {
	case j.Execute != nil && j.Judge == nil && j.Call == nil:
		return j.Execute, kindExecute, j.Execute.Language
	case j.Execute == nil && j.Judge != nil && j.Call == nil:
		return j.Judge, kindJudge, j.Judge.Language
	case j.Execute == nil && j.Judge == nil && j.Call != nil:
		return j.Call, kindCall, j.Call.Language
	}
	return nil, "", ""
}

// accept reads the body into a part of j or the whole, and checks it.
func (x *exchange) accept(j *job, into any) (order, error) {
	body, err := x.body()
	if err == nil {
		err = x.decode(body, into, true)
	}
	if err != nil {
		return order{}, err
	}
	t, kind, language := j.task()
	if t == nil {
		return order{}, engine.Invalid(wrapJob)
	}
	return order{kind, language, t}, t.Check(x.options.Engine.Rules, x.languages(x.ctx))
}

func (x *exchange) waitFor(j *job) error {
	into, _, _ := j.task()
	o, err := x.accept(j, into)
	if err != nil {
		return err
	}
	result, err := x.result(o)
	if err != nil {
		return err
	}
	return x.reply(http.StatusOK, result)
}

func (x *exchange) result(o order) (any, error) {
	if x.runsHere() {
		return x.runNow(o)
	}
	record, err := x.runQueued(x.ctx, queue.NewRecord(o.kind, o.language), o.task)
	switch {
	case err != nil:
		return nil, err
	case record.State == queue.Refused:
		return nil, engine.Invalid(record.Message)
	case record.State != queue.Done:
		return nil, errors.New(record.Message)
	}
	var result json.RawMessage
	err = x.load(record.Result, &result)
	return result, err
}

func (x *exchange) execute() error {
	j := &job{Execute: new(engine.Execute)}
	if !strings.Contains(x.r.Header.Get("Accept"), eventStream) {
		return x.waitFor(j)
	}
	o, err := x.accept(j, j.Execute)
	if err != nil {
		return err
	}
	return x.stream(o, j.Execute)
}

// A jobState is a queued job as the native API shows it.
type jobState struct {
	ID         string          `json:"id"`
	State      queue.State     `json:"state"`
	CreatedAt  time.Time       `json:"created_at"`
	FinishedAt time.Time       `json:"finished_at,omitzero"`
	Result     json.RawMessage `json:"result,omitempty"`
	Error      problem         `json:"error,omitzero"`
}

func (x *exchange) createJob() error {
	if err := x.room(x.ctx, 1); err != nil {
		return err
	}
	j := new(job)
	o, err := x.accept(j, j)
	if err != nil {
		return err
	}
	record := queue.NewRecord(o.kind, o.language)
	if err := x.queue.Submit(x.ctx, record, o.task); err != nil {
		return err
	}
	x.w.Header().Set("Location", "/v1/jobs/"+record.ID)
	return x.reply(http.StatusAccepted, jobState{ID: record.ID, State: queue.Queued, CreatedAt: record.CreatedAt})
}

func (x *exchange) showJob() error {
	record, err := x.record(x.r.PathValue("id"), false)
	state := jobState{ID: record.ID, State: record.State, CreatedAt: record.CreatedAt, FinishedAt: record.FinishedAt, Error: problem{record.Message}}
	if err == nil && record.State == queue.Done {
		err = x.load(record.Result, &state.Result)
	}
	if err != nil {
		return err
	}
	return x.reply(http.StatusOK, state)
}
