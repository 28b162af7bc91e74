package httpapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/jail/jail/cmd/jaild/internal/engine"
)

const (
	seeOpenAPI  = "GET /v1/openapi.yaml describes the API"
	wrapJobHint = `wrap the request in one of execute, judge and call, as in {"execute": {"language": ...}}`
)

// unknownKey reads a well-formed value that is meant for t, and explains the first
// key that t lacks. It is nil if there is none. at is the value's place in the body.
func unknownKey(d *json.Decoder, t reflect.Type, at string) error {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	isList := t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct
	if !isList && t.Kind() != reflect.Struct {
		return d.Decode(new(json.RawMessage))
	}
	open, err := d.Token()
	if err != nil || open == nil { // nil is JSON's null
		return err
	}
	for i := 0; d.More(); i++ {
		if isList {
			err = unknownKey(d, t.Elem(), fmt.Sprintf("%s[%d]", at, i))
		} else {
			err = unknownKeyInMember(d, t, at)
		}
		if err != nil {
			return err
		}
	}
	_, err = d.Token()
	return err
}

func unknownKeyInMember(d *json.Decoder, t reflect.Type, at string) error {
	token, err := d.Token()
	if err != nil {
		return err
	}
	key, _ := token.(string)
	keys, types := keysOf(t)
	if i := slices.IndexFunc(keys, func(known string) bool { return strings.EqualFold(known, key) }); i >= 0 {
		return unknownKey(d, types[i], strings.TrimPrefix(at+"."+keys[i], "."))
	}
	hint := "its keys are " + strings.Join(keys, ", ")
	if limits, _ := keysOf(reflect.TypeFor[engine.Limits]()); slices.Contains(keys, "limits") && slices.Contains(limits, key) {
		hint = fmt.Sprintf(`write "limits": {%q: ...}`, key)
	} else if t == reflect.TypeFor[jobRequest]() {
		hint = wrapJobHint
	}
	return engine.Invalidf("unknown field %.100q in %s: %s; %s", key, cmp.Or(at, "the request"), hint, seeOpenAPI)
}

func keysOf(t reflect.Type) (keys []string, types []reflect.Type) {
	for _, field := range reflect.VisibleFields(t) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" && key != "-" {
			keys, types = append(keys, key), append(types, field.Type)
		}
	}
	return keys, types
}
