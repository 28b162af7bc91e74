package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jail/jail/cmd/jaild/internal/notebook"
	"github.com/jail/jail/nsjail"
)

type cellInput struct {
	Language string `json:"language"`
	Code     string `json:"code" jsonschema:"statements; the value of a last expression is the result"`
	Restart  bool   `json:"restart,omitempty" jsonschema:"forget all variables and imports first"`
	timeoutInput
	workspaceInput
}

type cellOutput struct {
	Status    nsjail.Status `json:"status" jsonschema:"ok, exception, kernel_died, or the limit at which the cell was interrupted"`
	Result    string        `json:"result,omitempty"`
	Exception string        `json:"exception,omitempty" jsonschema:"the name of its type"`
	Traceback string        `json:"traceback,omitempty"`
	Stdout    string        `json:"stdout,omitempty" jsonschema:"what it printed and displayed"`
	Stderr    string        `json:"stderr,omitempty"`
	omittedOutput
	NewKernel bool `json:"new_kernel,omitempty" jsonschema:"the cell found no variables of earlier ones"`
	workspaceOutput
	pictureOutput
}

func (s *setup) notebookLanguages() []string {
	return slices.DeleteFunc([]string{"python", "javascript"}, func(name string) bool { return s.languages[name] == nil })
}

func (s *server) runCell(ctx context.Context, in cellInput) (out cellOutput, err error) {
	timeout, err := s.timeout(in.timeoutInput)
	if err != nil {
		return out, err
	}
	out.workspaceOutput, err = s.workspaces.useInTurn(ctx, in.workspaceInput, func(w *workspace) error {
		kernel, isNew, err := s.kernel(ctx, w, in)
		if err != nil {
			return err
		}
		m := s.newMeter(ctx, w)
		defer m.cancel(nil)
		showProgress(ctx, m)
		summary, err := kernel.Run(m.ctx, notebook.Cell{Code: in.Code, Timeout: timeout}, func(o notebook.Output) { out.add(o, m) })
		if m.limitPassed() != "" && errors.Is(err, context.Canceled) {
			err = nil
		}
		switch {
		case summary.Died != nil:
			out.Status = "kernel_died"
		case summary.TimedOut:
			out.Status = nsjail.WallTimeLimit
		default:
			out.Status = cmp.Or(m.limitPassed(), out.Status, nsjail.OK)
		}
		stdout, stderr, omitted := m.take(false)
		out.Stdout, out.Stderr, out.omittedOutput = escapeControls(stdout), escapeControls(stderr), omitted
		out.NewKernel = isNew || summary.Restarted
		return err
	})
	return out, err
}

// kernel returns the workspace's kernel for a language, and starts one if need be. The caller has the turn.
func (s *server) kernel(ctx context.Context, w *workspace, in cellInput) (kernel *notebook.Kernel, isNew bool, err error) {
	if kernel = w.kernels[in.Language]; kernel != nil && !in.Restart {
		return kernel, false, nil
	} else if kernel != nil {
		delete(w.kernels, in.Language)
		if err := kernel.Close(); err != nil {
			return nil, false, err
		}
	}
	kernel, err = notebook.Start(ctx, w.Workspace, notebook.Options{Language: in.Language, Env: w.withoutLostCaches(s.cmd.Env), Dir: s.cmd.Dir})
	if err == nil {
		w.kernels[in.Language] = kernel
	}
	return kernel, true, err
}

func (out *cellOutput) add(o notebook.Output, m *meter) {
	switch {
	case o.Kind == notebook.Stdout:
		m.write(&m.stdout, []byte(o.Text))
	case o.Kind == notebook.Stderr:
		m.write(&m.stderr, []byte(o.Text))
	case o.Kind == notebook.Error:
		out.Status, out.Traceback = "exception", abridged([]byte(cmp.Or(o.Trace, o.Value)))
		out.Exception = escapeControls(fmt.Appendf(nil, "%.200s", o.Name))
	case o.IsMain:
		out.Result = abridged([]byte(out.describe(o.Data)))
	default:
		m.write(&m.stdout, []byte(out.describe(o.Data)+"\n"))
	}
}

// describe returns the form of a value that tells a model most, and shows it if that is a picture.
func (out *cellOutput) describe(forms map[string]json.RawMessage) string {
	var plain, rich string
	_ = json.Unmarshal(forms["text/plain"], &plain) // A form that is missing or no string is passed over.
	for _, mime := range []string{"image/png", "image/jpeg"} {
		var picture []byte
		if json.Unmarshal(forms[mime], &picture) != nil {
			continue
		} else if err := out.show(picture); err != nil {
			return fmt.Sprintf("[picture, %v] %.200s", err, plain)
		}
		return fmt.Sprintf("[picture %d] %.200s", len(out.shown), plain)
	}
	if strings.HasPrefix(plain, "<") { // Python's way of saying that a value has no useful text
		for _, mime := range []string{"text/markdown", "text/latex", "text/html", "image/svg+xml"} {
			if json.Unmarshal(forms[mime], &rich) == nil {
				return rich
			}
		}
	}
	return plain
}
