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

	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/cmd/jaild/internal/queue"
)

// errNotText has Judge0's words, which clients look for.
var errNotText = errors.New("some attributes for this submission cannot be converted to UTF-8, use base64_encoded=true query parameter")

// A View is a submission as a client may ask for it.
type View struct {
	Record queue.Record
	// Submission may be zero unless [Fields.NeedSubmission]. Outcome is zero until
	// the record is Done.
	Submission Submission
	Outcome    Outcome
	Languages  engine.Languages
}

// text is what base64_encoded applies to.
type text []byte

// Status says how far the submission has come, or how it ended.
func (v *View) Status() Status {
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

// resultFields are those that do not need [View.Submission].
func (v *View) resultFields() map[string]any {
	o := &v.Outcome
	return map[string]any{
		"token":          v.Record.ID,
		"status":         v.Status(),
		"status_id":      v.Status().ID,
		"created_at":     timestamp(v.Record.CreatedAt),
		"finished_at":    timestamp(v.Record.FinishedAt),
		"stdout":         orNull(o.Stdout),
		"stderr":         orNull(o.Stderr),
		"compile_output": orNull(o.CompileOutput),
		"message":        orNull([]byte(o.Message + v.Record.Message)),
		"exit_code":      o.ExitCode,
		"exit_signal":    o.ExitSignal,
		"time":           seconds(o.Time),
		"wall_time":      seconds(o.WallTime),
		"memory":         o.Memory,

		"post_execution_filesystem": o.Filesystem,
	}
}

func orNull(data []byte) text {
	if len(data) == 0 {
		return nil
	}
	return data
}

func (v *View) requestFields() map[string]any {
	s := &v.Submission
	language, _ := Find(v.Languages, s.LanguageID)
	language.ID = s.LanguageID
	fields := map[string]any{
		"language_id": s.LanguageID, "language": language, "additional_files": s.AdditionalFiles,
		"source_code": text(s.SourceCode), "stdin": text(s.Stdin), "expected_output": text(s.ExpectedOutput),
		"compiler_options": s.CompilerOptions, "command_line_arguments": s.CommandLineArguments, "callback_url": s.CallbackURL,
	}
	for _, n := range s.numberFields(engine.Limits{}) {
		if n.whole {
			fields[n.key] = *n.value
		} else {
			fields[n.key] = seconds(n.value)
		}
	}
	for key, value := range s.boolFields() {
		fields[key] = *value
	}
	return fields
}

func timestamp(t time.Time) any {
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

	requestKeys = slices.Collect(maps.Keys(new(View).requestFields()))
	allFields   = slices.AppendSeq(slices.Clone(requestKeys), maps.Keys(new(View).resultFields()))
)

// ParseFields reads the fields parameter.
func ParseFields(list string) (fields Fields, err error) {
	var unknown []string
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		if slices.Contains(allFields, name) {
			fields = append(fields, name)
		} else if name == "*" {
			return allFields, nil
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

// NeedSubmission reports whether rendering the fields needs [View.Submission].
func (fields Fields) NeedSubmission() bool {
	return slices.ContainsFunc(fields, func(name string) bool { return slices.Contains(requestKeys, name) })
}

// Render returns the JSON object. Unless base64Encoded, it fails for text that is not UTF-8.
func (v *View) Render(fields Fields, base64Encoded bool) (map[string]any, error) {
	values := v.resultFields()
	if fields.NeedSubmission() {
		maps.Copy(values, v.requestFields())
	}
	chosen := map[string]any{}
	for _, name := range fields {
		value := values[name]
		switch data, isText := value.(text); {
		case !isText:
			chosen[name] = value
		case base64Encoded || data == nil:
			chosen[name] = []byte(data)
		case utf8.Valid(data):
			chosen[name] = string(data)
		default:
			return nil, errNotText
		}
	}
	return chosen, nil
}
