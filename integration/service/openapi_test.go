package service_test

import (
	"encoding/json"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/jail/jail/integration/harness"
)

const openAPIFile = "../../cmd/jaild/internal/httpapi/openapi.yaml"

type message struct {
	Ref     string `json:"$ref"`
	Content map[string]struct{ Schema *jsonschema.Schema }
}

type description struct {
	Paths map[string]map[string]struct {
		RequestBody message
		Responses   map[string]message
	}
	Components struct {
		Schemas   map[string]*jsonschema.Schema
		Responses map[string]message
	}
}

var openAPI = sync.OnceValues(func() (d description, err error) {
	data, err := os.ReadFile(openAPIFile)
	if err == nil {
		data, err = yaml.YAMLToJSON([]byte(strings.ReplaceAll(string(data), "#/components/schemas/", "#/$defs/")))
	}
	if err == nil {
		err = json.Unmarshal(data, &d)
	}
	return d, err
})

// conform validates an answer, and a request that was accepted.
func conform(t *testing.T, method, path string, body any, a answer) {
	t.Helper()
	d, err := openAPI()
	harness.NoError(t, err)
	for _, prefix := range []string{"/v1/jobs/", "/v1/problems/"} {
		if strings.HasPrefix(path, prefix) {
			path = prefix + "{id}"
		}
	}
	operation, described := d.Paths[path][strings.ToLower(method)]
	if !described {
		if strings.HasPrefix(path, "/v1/") && a.status < 400 {
			t.Errorf("%s %s is not described", method, path)
		}
		return
	}
	validate := func(what string, schema *jsonschema.Schema, value any) {
		t.Helper()
		if schema == nil {
			t.Fatalf("the %s of %s, with status %d, is not described", what, path, a.status)
		}
		resolved, err := (&jsonschema.Schema{AllOf: []*jsonschema.Schema{schema}, Defs: d.Components.Schemas}).Resolve(nil)
		harness.NoError(t, err)
		if err := resolved.Validate(value); err != nil {
			t.Errorf("the %s of %s differs from its description: %.500v", what, path, err)
		}
	}
	response := operation.Responses[strconv.Itoa(a.status)]
	if a.status >= 400 {
		response = d.Components.Responses[strings.TrimPrefix(operation.Responses["default"].Ref, "#/components/responses/")]
	}
	if a.json == nil {
		a.json = a.text
	}
	validate("answer", response.Content[a.header.Get("Content-Type")].Schema, a.json)
	if sent, ok := body.(object); ok && a.status < 400 {
		data, _ := json.Marshal(sent)
		var plain any
		harness.NoError(t, json.Unmarshal(data, &plain))
		validate("request", operation.RequestBody.Content["application/json"].Schema, plain)
	}
}
