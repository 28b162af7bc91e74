package e2b

// This file holds the code interpreter's routes.

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/jail/jail/cmd/jaild/internal/notebook"
)

const (
	maxContexts = 32
	maxCell     = 1 << 20
)

// A codeContext is one notebook.
type codeContext struct {
	ID       string `json:"id"`
	Language string `json:"language"`
	Cwd      string `json:"cwd"`
	// isDefault marks the context for code that names only its language.
	isDefault bool

	mu      sync.Mutex
	kernel  *notebook.Kernel // nil until it is needed
	removed bool
}

func defaultContext(language string) *codeContext {
	return &codeContext{ID: newID(), Language: language, Cwd: home, isDefault: true}
}

func defaultContexts() []*codeContext {
	return []*codeContext{defaultContext("python"), defaultContext("javascript")}
}

// languageOf refuses with 404, the only status whose message the SDKs show.
func languageOf(asked string) (string, error) {
	switch strings.ToLower(asked) {
	case "", "python":
		return "python", nil
	case "js", "javascript":
		return "javascript", nil
	}
	return "", notFound("jaild does not support the language %.40q in runCode, only python and javascript: run it as a command", asked)
}

func (cc *codeContext) open(ctx context.Context, box *sandbox) (_ *notebook.Kernel, err error) {
	cc.mu.Lock()
	defer cc.mu.Unlock()
	if cc.removed {
		return nil, notFound("the context %s was removed", cc.ID)
	} else if cc.kernel == nil {
		cc.kernel, err = notebook.Start(ctx, box.Workspace, notebook.Options{Language: cc.Language, Env: box.env, Dir: cc.Cwd})
	}
	if err != nil {
		return nil, notFound("%s does not start in this sandbox: %.1000s", cc.Language, err)
	}
	return cc.kernel, nil
}

func (cc *codeContext) close(remove bool) (err error) {
	cc.mu.Lock()
	defer cc.mu.Unlock()
	if cc.kernel != nil {
		err = cc.kernel.Close()
	}
	cc.kernel, cc.removed = nil, cc.removed || remove
	return err
}

func (box *sandbox) contextByID(id string) (*codeContext, error) {
	box.mu.Lock()
	defer box.mu.Unlock()
	if i := slices.IndexFunc(box.contexts, func(cc *codeContext) bool { return cc.ID == id }); i >= 0 {
		return box.contexts[i], nil
	}
	return nil, notFound("there is no context %.100q", id)
}

func (box *sandbox) contextFor(asked string) (*codeContext, error) {
	language, err := languageOf(asked)
	if err != nil {
		return nil, err
	}
	box.mu.Lock()
	defer box.mu.Unlock()
	if i := slices.IndexFunc(box.contexts, func(cc *codeContext) bool { return cc.isDefault && cc.Language == language }); i >= 0 {
		return box.contexts[i], nil
	}
	cc := defaultContext(language)
	box.contexts = append(box.contexts, cc)
	return cc, nil
}

func (box *sandbox) addContext(cc *codeContext) error {
	box.mu.Lock()
	defer box.mu.Unlock()
	if len(box.contexts) >= maxContexts {
		return tooMany("a sandbox has at most %d contexts", maxContexts)
	}
	box.contexts = append(box.contexts, cc)
	return nil
}

func (box *sandbox) dropContext(cc *codeContext) error {
	box.mu.Lock()
	box.contexts = slices.DeleteFunc(box.contexts, func(other *codeContext) bool { return other == cc })
	box.mu.Unlock()
	return cc.close(true)
}

func (c *call) listContexts() error {
	c.box.mu.Lock()
	contexts := append([]*codeContext{}, c.box.contexts...)
	c.box.mu.Unlock()
	return c.reply(http.StatusOK, contexts)
}

func (c *call) createContext() error {
	var request struct{ Language, Cwd string }
	if err := c.readJSON(&request); err != nil {
		return err
	}
	language, err := languageOf(request.Language)
	if err != nil {
		return err
	}
	cc := &codeContext{ID: newID(), Language: language, Cwd: absolute(request.Cwd)}
	if err := c.box.addContext(cc); err != nil {
		return err
	}
	if _, err := cc.open(c.ctx, c.box); err != nil {
		return cmp.Or(c.box.dropContext(cc), err)
	}
	return c.reply(http.StatusOK, cc)
}

func (c *call) removeContext() error {
	cc, err := c.box.contextByID(c.r.PathValue("id"))
	if err == nil {
		err = c.box.dropContext(cc)
	}
	if err != nil {
		return err
	}
	return c.replyNothing()
}

func (c *call) restartContext() error {
	cc, err := c.box.contextByID(c.r.PathValue("id"))
	if err == nil {
		err = cc.close(false)
	}
	if err != nil {
		return err
	}
	return c.replyNothing()
}

// execute runs a cell. The SDKs end one that takes too long by hanging up, which interrupts it.
func (c *call) execute() error {
	var request struct {
		Code      string            `json:"code"`
		ContextID string            `json:"context_id"`
		Language  string            `json:"language"`
		EnvVars   map[string]string `json:"env_vars"`
	}
	data, err := c.streamBody(maxCell)
	if err != nil {
		return err
	} else if err := decode(data, &request); err != nil {
		return err
	}
	env, err := envList(request.EnvVars)
	if err != nil {
		return err
	}
	cc, err := c.box.contextFor(request.Language)
	if request.ContextID != "" {
		cc, err = c.box.contextByID(request.ContextID)
	}
	if err != nil {
		return err
	}
	kernel, err := cc.open(c.ctx, c.box)
	if err != nil {
		return err
	}
	c.w.Header().Set("Content-Type", "application/x-ndjson")
	c.w.WriteHeader(http.StatusOK)
	c.w.Flush()
	send, stop := keepAlive(c.writeLine, line{"type": "keepalive"})
	defer stop()
	summary, err := c.runCell(kernel, notebook.Cell{Code: request.Code, Env: env, Timeout: c.options.Timeout, Reserve: c.resultReserver()}, send)
	switch {
	case err == nil:
		return send(line{"type": "number_of_executions", "execution_count": summary.Count})
	case c.ctx.Err() != nil || c.box.hasEnded():
		c.w.abort() // the SDKs then ask whether the sandbox still runs
		return nil
	}
	return send(lineOf(notebook.Output{Kind: notebook.Error, Name: "KernelError", Value: err.Error()}))
}

// runCell sends a cell's outputs, and interrupts it once they pass the operator's limit.
func (c *call) runCell(kernel *notebook.Kernel, cell notebook.Cell, send func(line) error) (notebook.Summary, error) {
	ctx, interrupt := context.WithCancel(c.ctx)
	defer interrupt()
	outputs := &joiner{send: send}
	defer outputs.flush()
	meter := newOutputMeter[notebook.Kind](c.options.MaxOutput)
	summary, err := kernel.Run(ctx, cell, func(o notebook.Output) {
		if meter.err != nil {
			return
		}
		o.Text = o.Text[:meter.take(o.Kind, len(o.Text))]
		for _, form := range o.Data {
			meter.take(o.Kind, len(form))
		}
		if meter.err == nil || o.Text != "" {
			outputs.add(o)
		}
		if meter.err != nil {
			interrupt()
		}
	})
	if meter.err == nil || c.ctx.Err() != nil {
		return summary, err
	}
	outputs.add(notebook.Output{Kind: notebook.Error, Name: "OutputLimitError", Value: meter.err.Error()})
	return summary, nil
}

// resultReserver takes the memory for a cell's largest result from the sandbox's allowance.
func (c *call) resultReserver() func(size int) bool {
	const copies, step = 4, 16 << 10
	held := step // requestMemory covers it
	return func(size int) bool {
		for ; held < size; held += step {
			if c.hold(c.box.clients, copies*step) != nil {
				return false
			}
		}
		return true
	}
}
