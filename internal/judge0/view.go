package judge0

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jail/jail/internal/engine"
	"github.com/jail/jail/internal/queue"
)

// ErrNotText has Judge0's words, which clients look for.
var ErrNotText = errors.New("some attributes for this submission cannot be converted to UTF-8, use base64_encoded=true query parameter")

// A View is a submission as a client may ask for it.
type View struct {
	Record queue.Record
	// Submission may be zero unless [Fields.NeedSubmission]. Outcome is zero until
	// the record is Done.
	Submission Submission
	Outcome    Outcome
	Offered    engine.Languages
}

// text is what base64_encoded applies to.
type text []byte

func (v *View) status() Status {
	switch v.Record.State {
	case queue.Queued:
		return Statuses[inQueue-1]
	case queue.Running:
		return Statuses[processing-1]
	case queue.Done:
		return Statuses[v.Outcome.StatusID-1]
	}
	return Statuses[internalError-1]
}

// resultFields can be had without reading the request.
func (v *View) resultFields() map[string]any {
	o := v.Outcome
	orNull := func(data []byte) text {
		if len(data) == 0 {
			return nil
		}
		return data
	}
	return map[string]any{
		"token": v.Record.ID, "status": v.status(), "status_id": v.status().ID,
		"created_at": stamp(v.Record.CreatedAt), "finished_at": stamp(v.Record.FinishedAt),
		"stdout": orNull(o.Stdout), "stderr": orNull(o.Stderr), "compile_output": orNull(o.CompileOutput),
		"message":   orNull([]byte(o.Message + v.Record.Message)),
		"exit_code": o.ExitCode, "exit_signal": o.ExitSignal, "time": seconds(o.Time), "wall_time": seconds(o.WallTime), "memory": o.Memory,
	}
}

func (v *View) requestFields(into map[string]any) map[string]any {
	s := &v.Submission
	language, _ := Find(Languages(v.Offered), s.LanguageID)
	language.ID = s.LanguageID
	into["language_id"], into["language"], into["additional_files"] = s.LanguageID, language, s.AdditionalFiles
	into["source_code"], into["stdin"], into["expected_output"] = text(s.SourceCode), text(s.Stdin), text(s.ExpectedOutput)
	into["compiler_options"], into["command_line_arguments"], into["callback_url"] = s.CompilerOptions, s.CommandLineArguments, s.CallbackURL
	for _, n := range s.numbers(engine.Limits{}) {
		if into[n.key] = *n.value; !n.whole {
			into[n.key] = seconds(n.value)
		}
	}
	for key, value := range s.switches() {
		into[key] = *value
	}
	return into
}

func stamp(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.UTC().Format("2006-01-02T15:04:05.000Z")
}

// seconds spells a decimal as Rails does: in a string, with a digit after the point.
func seconds(value *float64) any {
	if value == nil {
		return nil
	}
	fixed := strconv.FormatFloat(*value, 'f', 3, 64)
	return strings.TrimSuffix(strings.TrimSuffix(fixed, "0"), "0")
}

// Fields are the keys that a client has asked for.
type Fields []string

var (
	// DefaultFields are those of a request that names none.
	DefaultFields = Fields{"token", "time", "memory", "stdout", "stderr", "compile_output", "message", "status"}

	resultKeys = new(View).resultFields()
	allKeys    = new(View).requestFields(new(View).resultFields())
)

// ParseFields reads the fields parameter.
func ParseFields(list string) (fields Fields, err error) {
	var unknown []string
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		if _, known := allKeys[name]; known {
			fields = append(fields, name)
		} else if name == "*" {
			return slices.Collect(maps.Keys(allKeys)), nil
		} else if name != "" {
			unknown = append(unknown, name)
		}
	}
	if unknown != nil {
		return nil, fmt.Errorf("invalid fields: [%s]", strings.Join(unknown, ", "))
	} else if fields == nil {
		return DefaultFields, nil
	}
	return fields, nil
}

// NeedSubmission reports whether any field is the request's.
func (fields Fields) NeedSubmission() bool {
	return slices.ContainsFunc(fields, func(name string) bool {
		_, ofResult := resultKeys[name]
		return !ofResult
	})
}

// Render returns the JSON object. encoded is the base64_encoded parameter.
func (v *View) Render(fields Fields, encoded bool) (map[string]any, error) {
	all, chosen := v.resultFields(), map[string]any{}
	if fields.NeedSubmission() {
		v.requestFields(all)
	}
	for _, name := range fields {
		switch data, isText := all[name].(text); {
		case !isText:
			chosen[name] = all[name]
		case encoded || data == nil:
			chosen[name] = []byte(data)
		case utf8.Valid(data):
			chosen[name] = string(data)
		default:
			return nil, ErrNotText
		}
	}
	return chosen, nil
}
