package judge0

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/google/shlex"

	"github.com/jail/jail/cmd/jaild/internal/callback"
	"github.com/jail/jail/cmd/jaild/internal/engine"
)

// FieldErrors are the messages of a 422 answer, by field.
type FieldErrors map[string][]string

func (e FieldErrors) add(key, format string, args ...any) {
	e[key] = append(e[key], fmt.Sprintf(format, args...))
}

// A parser collects all that is wrong, since Judge0 reports it at once.
type parser struct {
	params Params
	FieldErrors
}

// text returns a string's value or a number's digits, and nil for a field that is absent or null.
func (p parser) text(key string) *string {
	raw := p.params[key]
	if len(raw) == 0 || string(raw) == "null" {
		return nil
	}
	text := string(raw)
	switch raw[0] {
	case '{', '[':
		p.add(key, "is neither text nor a number")
		return nil
	case '"':
		_ = json.Unmarshal(raw, &text) // Params hold only valid JSON
	}
	return &text
}

func (p parser) trimmedText(key string) string {
	if text := p.text(key); text != nil {
		return strings.TrimSpace(*text)
	}
	return ""
}

func (p parser) bytes(key string, base64Encoded bool) []byte {
	text := p.text(key)
	if text == nil {
		return nil
	} else if !base64Encoded {
		return []byte(*text)
	}
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(*text, "=\r\n "))
	if err != nil {
		p.add(key, "is not base64")
	}
	return data
}

func (p parser) number(n numberField) {
	word := p.trimmedText(n.key)
	value, err := strconv.ParseFloat(word, 64)
	switch {
	case word == "":
		*n.value = n.byDefault
	case err != nil || math.IsNaN(value):
		p.add(n.key, "is not a number")
	case value < n.min:
		p.add(n.key, "must be greater than or equal to %s", decimal(n.min))
	case value > n.max:
		p.add(n.key, "must be less than or equal to %s", decimal(n.max))
	case n.whole:
		*n.value = math.Floor(value)
	default:
		*n.value = value
	}
}

func (p parser) bool(key string) bool {
	value, err := strconv.ParseBool(cmp.Or(p.trimmedText(key), "false"))
	if err != nil {
		p.add(key, "is neither true nor false")
	}
	return value
}

func decimal(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }

func (p parser) args(key string) *string {
	text := p.text(key)
	if text != nil && len(*text) > maxArgsText {
		p.add(key, "is too long (maximum is %d characters)", maxArgsText)
	} else if _, err := splitArgs(text); err != nil {
		p.add(key, "%v", err)
	}
	return text
}

// splitArgs splits text at white space, and honours quotes and backslashes. Unlike a
// shell, it expands nothing.
func splitArgs(text *string) ([]string, error) {
	if text == nil {
		return nil, nil
	}
	words, err := shlex.Split(*text)
	if err != nil {
		return nil, engine.Invalid("has a quote that is not closed, or ends in a backslash")
	}
	return words, engine.CheckArgs("the text", words)
}

// Parse checks a request and fills in its defaults.
func Parse(params Params, base64Encoded bool, rules engine.Rules, languages engine.Languages) (*Submission, FieldErrors) {
	p := parser{params, FieldErrors{}}
	s := &Submission{
		SourceCode: p.bytes("source_code", base64Encoded), Stdin: p.bytes("stdin", base64Encoded), ExpectedOutput: p.bytes("expected_output", base64Encoded),
		AdditionalFiles: p.bytes("additional_files", true), CallbackURL: p.text("callback_url"),
		CompilerOptions: p.args("compiler_options"), CommandLineArguments: p.args("command_line_arguments"),
	}
	for _, n := range s.numberFields(rules.Max) {
		p.number(n)
	}
	for key, value := range s.boolFields() {
		*value = p.bool(key)
	}
	p.language(s, languages)
	if s.EnableNetwork && len(rules.AllowHosts) == 0 {
		p.add("enable_network", "enabling network is not allowed: the operator has granted no hosts")
	}
	if s.HasCallback() && !callback.Allowed(rules.CallbackHosts, *s.CallbackURL) {
		p.add("callback_url", "is not an http or https URL of a host that the operator has granted")
	}
	if _, err := openZip(s.AdditionalFiles); err != nil && p.FieldErrors["additional_files"] == nil {
		p.add("additional_files", "%v", err)
	}
	if len(p.FieldErrors) > 0 {
		return nil, p.FieldErrors
	}
	return s, nil
}

// language reads language_id, and checks the fields whose rules depend on it.
func (p parser) language(s *Submission, languages engine.Languages) {
	id := p.trimmedText("language_id")
	s.LanguageID, _ = strconv.Atoi(id)
	language, ok := Find(languages, s.LanguageID)
	s.Profile, s.SourceFile = language.Profile, language.SourceFile
	profile, _ := languages.Find(language.Profile)
	switch {
	case id == "":
		p.add("language_id", "can't be blank")
	case !ok:
		p.add("language_id", "language with id %.20s doesn't exist", id)
	case !profile.Compiled && s.CompilerOptions != nil && strings.TrimSpace(*s.CompilerOptions) != "":
		p.add("compiler_options", "setting compiler options is only allowed for compiled languages")
	}
	switch blank := len(bytes.TrimSpace(s.SourceCode)) == 0; {
	case s.LanguageID != multiFile && blank && p.FieldErrors["source_code"] == nil:
		p.add("source_code", "can't be blank")
	case s.LanguageID == multiFile && !blank:
		p.add("source_code", "must be blank")
	case s.LanguageID == multiFile && len(s.AdditionalFiles) == 0:
		p.add("additional_files", "can't be blank")
	}
}
