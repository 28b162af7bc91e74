package mcp

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/jail/jail/internal/jsonenc"
)

// schemaFor describes a struct whose fields are no structs. It gives each "type" one
// name, because some clients refuse a list such as ["null", "string"].
func schemaFor[T any]() (*jsonschema.Schema, error) {
	base64 := map[reflect.Type]*jsonschema.Schema{reflect.TypeFor[[]byte](): {Type: "string", ContentEncoding: "base64"}}
	schema, err := jsonschema.For[T](&jsonschema.ForOptions{TypeSchemas: base64})
	if err != nil {
		return nil, err
	}
	// A workspace's results never have these keys of the result object.
	delete(schema.Properties, "explain")
	delete(schema.Properties, "changes")
	for name, property := range schema.Properties {
		for _, each := range property.Types {
			if slices.Contains(schema.Required, name) {
				property.AnyOf = append(property.AnyOf, &jsonschema.Schema{Type: each})
			} else if each != "null" { // an optional key is absent instead
				property.Type = each
			}
		}
		property.Types = nil
	}
	return schema, nil
}

// dropNullArguments treats an argument that is null as absent. Many models send every
// key of a schema, with null for those that they have no use for.
func dropNullArguments(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		var arguments map[string]json.RawMessage
		// The tool reports arguments that are no object.
		if call, ok := request.GetParams().(*mcp.CallToolParamsRaw); ok && call != nil && json.Unmarshal(call.Arguments, &arguments) == nil {
			maps.DeleteFunc(arguments, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
			call.Arguments = nil
			if len(arguments) > 0 {
				call.Arguments, _ = jsonenc.Marshal(arguments) // it has just been decoded
			}
		}
		return next(ctx, method, request)
	}
}
