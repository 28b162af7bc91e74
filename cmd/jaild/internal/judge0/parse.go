package judge0

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"net"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/shlex"

	"github.com/jail/jail/cmd/jaild/internal/engine"
)

// Problems are the messages of a 422 answer, by field.
type Problems map[string][]string

func (p Problems) add(key, format string, args ...any) {
	p[key] = append(p[key], fmt.Sprintf(format, args...))
}

// Params are a request's fields. As in Rails, a number may come as a string and a
// string as a number, and unknown keys are ignored.
type Params map[string]json.RawMessage

// FormParams reads a URL-encoded form.
func FormParams(body string) (Params, error) {
	form, err := url.ParseQuery(body)
	params := Params{}
	for key := range form {
		if !utf8.ValidString(form.Get(key)) { // JSON would replace the bytes
			return nil, fmt.Errorf("%.40q is not UTF-8: send other bytes with base64_encoded=true", key)
		}
		params[key], _ = json.Marshal(form.Get(key))
	}
	return params, err
}

// A parser collects all that is wrong, since Judge0 reports it at once.
type parser struct {
	params Params
	Problems
}

func (p parser) text(key string) *string {
	raw := p.params[key]
	if len(raw) == 0 || string(raw) == "null" {
		return nil
	}
	text := string(raw)
	if raw[0] == '{' || raw[0] == '[' || raw[0] == '"' && json.Unmarshal(raw, &text) != nil {
		p.add(key, "is neither text nor a number")
		return nil
	}
	return &text
}

func (p parser) word(key string) string {
	if text := p.text(key); text != nil {
		return strings.TrimSpace(*text)
	}
	return ""
}

func (p parser) bytes(key string, encoded bool) []byte {
	text := p.text(key)
	if text == nil {
		return nil
	} else if !encoded {
		return []byte(*text)
	}
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(*text, "=\r\n "))
	if err != nil {
		p.add(key, "is not base64")
	}
	return data
}

func (p parser) number(n number) {
	word := p.word(n.key)
	value, err := strconv.ParseFloat(word, 64)
	switch {
	case word == "":
		*n.value = n.usual
	case err != nil || math.IsNaN(value):
		p.add(n.key, "is not a number")
	case value < n.least:
		p.add(n.key, "must be greater than or equal to %s", decimal(n.least))
	case value > n.most:
		p.add(n.key, "must be less than or equal to %s", decimal(n.most))
	case n.whole:
		*n.value = math.Floor(value)
	default:
		*n.value = value
	}
}

func decimal(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }

func (p parser) words(key string) *string {
	text := p.text(key)
	if text != nil && len(*text) > maxWordsText {
		p.add(key, "is too long (maximum is %d characters)", maxWordsText)
	} else if _, err := split(text); err != nil {
		p.add(key, "%v", err)
	}
	return text
}

// split honours quotes and backslashes. Nothing else has a meaning, as it would to a shell.
func split(text *string) ([]string, error) {
	if text == nil {
		return nil, nil
	}
	words, err := shlex.Split(*text)
	if err != nil {
		return nil, engine.Invalid("has a quote that is not closed, or ends in a backslash")
	}
	return words, engine.CheckWords("the text", words)
}

// Parse checks a request. encoded is the base64_encoded parameter.
func (r Rules) Parse(params Params, encoded bool, offered engine.Languages) (*Submission, Problems) {
	p := parser{params, Problems{}}
	s := &Submission{
		SourceCode: p.bytes("source_code", encoded), Stdin: p.bytes("stdin", encoded), ExpectedOutput: p.bytes("expected_output", encoded),
		AdditionalFiles: p.bytes("additional_files", true), CallbackURL: p.text("callback_url"),
		CompilerOptions: p.words("compiler_options"), CommandLineArguments: p.words("command_line_arguments"),
	}
	for _, n := range s.numbers(r.Max) {
		p.number(n)
	}
	for key, value := range s.switches() {
		if word := p.word(key); word != "" {
			var err error
			if *value, err = strconv.ParseBool(word); err != nil {
				p.add(key, "is neither true nor false")
			}
		}
	}
	p.language(s, offered)
	if s.EnableNetwork && len(r.AllowHosts) == 0 {
		p.add("enable_network", "enabling network is not allowed: the operator has granted no hosts")
	}
	if s.HasCallback() && !r.mayCall(*s.CallbackURL) {
		p.add("callback_url", "is not an http or https URL of a host that the operator has granted")
	}
	if _, err := openZip(s.AdditionalFiles); err != nil && p.Problems["additional_files"] == nil {
		p.add("additional_files", "%v", err)
	}
	if len(p.Problems) > 0 {
		return nil, p.Problems
	}
	return s, nil
}

func (p parser) language(s *Submission, offered engine.Languages) {
	id := p.word("language_id")
	s.LanguageID, _ = strconv.Atoi(id)
	language, _ := Find(catalog, s.LanguageID)
	profile, ok := offered.Find(language.Profile)
	switch {
	case id == "":
		p.add("language_id", "can't be blank")
	case !ok:
		p.add("language_id", "language with id %.20s doesn't exist", id)
	case !profile.Compiled && s.CompilerOptions != nil && strings.TrimSpace(*s.CompilerOptions) != "":
		p.add("compiler_options", "setting compiler options is only allowed for compiled languages")
	}
	switch blank := len(bytes.TrimSpace(s.SourceCode)) == 0; {
	case s.LanguageID != multiFile && blank && p.Problems["source_code"] == nil:
		p.add("source_code", "can't be blank")
	case s.LanguageID == multiFile && !blank:
		p.add("source_code", "must be blank")
	case s.LanguageID == multiFile && len(s.AdditionalFiles) == 0:
		p.add("additional_files", "can't be blank")
	}
}

func (r Rules) mayCall(text string) bool {
	to, err := url.Parse(text)
	if err != nil || len(text) > maxURL {
		return false
	}
	port, known := map[string]string{"http": "80", "https": "443"}[to.Scheme]
	if to.Port() != "" {
		port = to.Port()
	}
	return known && r.Callbacks.Lists(net.JoinHostPort(to.Hostname(), port))
}
