package httpapi

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/jail/jail/cmd/internal/callresult"
	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/judge"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

type schema struct {
	Ref        string `json:"$ref"`
	AllOf      []schema
	Properties map[string]any
}

type description struct {
	Paths      map[string]map[string]struct{ Parameters []struct{ Name, In string } }
	Components struct{ Schemas map[string]schema }
}

func describe(t *testing.T) (d description) {
	t.Helper()
	data, err := yaml.YAMLToJSON(openAPI)
	if err == nil {
		err = json.Unmarshal(data, &d)
	}
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func same(t *testing.T, what string, described, actual []string) {
	t.Helper()
	slices.Sort(described)
	slices.Sort(actual)
	if !slices.Equal(described, actual) {
		t.Errorf("%s:\nopenapi.yaml has %q\nthe code has     %q", what, described, actual)
	}
}

func TestOpenAPIHasEveryRoute(t *testing.T) {
	var described, actual []string
	for path, operations := range describe(t).Paths {
		for method := range operations {
			described = append(described, strings.ToUpper(method)+" "+path)
		}
	}
	for _, route := range allRoutes {
		if strings.Contains(route.pattern, " /v1/") {
			actual = append(actual, route.pattern)
		}
	}
	same(t, "routes", described, actual)
}

func TestOpenAPIHasEveryKey(t *testing.T) {
	types := map[string]any{
		"Error": struct {
			Error errorMessage `json:"error"`
		}{},
		"Problem": errorMessage{}, "Language": engine.Language{}, "Limits": engine.Limits{}, "File": engine.File{}, "Source": engine.Source{},
		"Execute": engine.Execute{}, "Result": nsjail.Report{}, "Executed": engine.Executed{},
		"Judge": engine.Judge{}, "Test": engine.Test{}, "Judged": engine.Judged{}, "TestResult": judge.TestResult{},
		"TestEvent": testEvent{}, "Score": judge.Score{}, "ProblemSettings": engine.ProblemSettings{}, "StoredProblem": problemReport{},
		"Call": engine.Call{}, "Called": callresult.Object{}, "PluginError": runner.PluginError{}, "Job": jobRequest{}, "JobState": jobState{},
	}
	schemas := describe(t).Components.Schemas
	for name, s := range schemas {
		if s.Properties == nil {
			continue
		} else if types[name] == nil {
			t.Fatalf("no type stands for the schema %s", name)
		}
		described := slices.Collect(maps.Keys(s.Properties))
		for _, base := range s.AllOf {
			described = slices.AppendSeq(described, maps.Keys(schemas[strings.TrimPrefix(base.Ref, "#/components/schemas/")].Properties))
		}
		if name == "Judged" {
			described = append(described, "unexpected") // only a problem's own solutions have it
		}
		var actual []string
		for _, field := range reflect.VisibleFields(reflect.TypeOf(types[name])) {
			if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); field.IsExported() && !field.Anonymous && key != "-" {
				actual = append(actual, key)
			}
		}
		// No route sets Config.Explain, so no result has that key.
		same(t, name, described, slices.DeleteFunc(actual, func(key string) bool { return key == "explain" }))
	}
}

func TestOpenAPIHasEverySetting(t *testing.T) {
	var described []string
	for _, parameter := range describe(t).Paths["/v1/problems/{id}"]["put"].Parameters {
		if parameter.In == "query" {
			described = append(described, parameter.Name)
		}
	}
	parsed := slices.Collect(maps.Keys(settingParsers(new(engine.ProblemSettings))))
	same(t, "parameters", described, parsed)
	stored, _ := keysOf(reflect.TypeFor[engine.ProblemSettings]())
	same(t, "settings", described, stored)
}
