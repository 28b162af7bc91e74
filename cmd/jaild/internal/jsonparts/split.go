package jsonparts

import (
	"bytes"
	"crypto/rand"
	"encoding"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/jail/jail/internal/jsonenc"
)

// minLong is the length from which a string is worth a part of its own.
const minLong = 64

// A placeholder is a random prefix, which no client can guess, and then an index. It is
// valid base64, so that it can stand for a byte slice too.
const (
	prefixLength = 24
	indexLength  = 8
)

// Split returns the JSON of value, which may contain a *Text in a field of type any. The
// result shares value's strings and byte slices, so those must not change.
//
// It lets encoding/json encode a copy of value in which each long string is a short
// placeholder, and then cuts that JSON at the placeholders.
func Split(value any) (*Text, error) {
	s := splitter{prefix: rand.Text()[:prefixLength]}
	s.shorten(reflect.ValueOf(&value).Elem())
	data, err := jsonenc.Marshal(value)
	if err != nil {
		return nil, err
	}
	text, opening := new(Text), []byte(`"`+s.prefix)
	for {
		before, after, found := bytes.Cut(data, opening)
		text.parts = append(text.parts, part{literal, bytes.NewReader(before)})
		if !found {
			return text, nil
		}
		index, err := strconv.ParseUint(string(after[:indexLength]), 16, 32)
		if err != nil {
			return nil, err
		}
		text.parts = append(text.parts, s.removed[index]...)
		data = after[indexLength+len(`"`):]
	}
}

type splitter struct {
	prefix  string
	removed [][]part // by the index in their placeholder

	// The last long string, which a byte slice after it often repeats.
	last        string
	lastContent content
}

func (s *splitter) placeholder(parts ...part) string {
	s.removed = append(s.removed, parts)
	return fmt.Sprintf("%s%0*x", s.prefix, indexLength, len(s.removed)-1)
}

// shorten replaces the long strings in v with placeholders. It copies whatever v
// refers to before it changes that.
func (s *splitter) shorten(v reflect.Value) {
	if !v.CanSet() || v.IsZero() || encodesItself(v.Type()) {
		return
	}
	switch v.Kind() {
	case reflect.String:
		if v.Len() >= minLong {
			s.last, s.lastContent = v.String(), strings.NewReader(v.String())
			v.SetString(s.placeholder(part{escaped, s.lastContent}))
		}
	case reflect.Slice:
		s.shortenSlice(v)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.Tag.Get("json") != "-" {
				s.shorten(value)
			}
		}
	case reflect.Map:
		copied := reflect.MakeMapWithSize(v.Type(), v.Len())
		for key, value := range v.Seq2() {
			copied.SetMapIndex(key, s.shortened(value))
		}
		v.Set(copied)
	case reflect.Pointer:
		v.Set(s.shortened(v.Elem()).Addr())
	case reflect.Interface:
		if text, ok := v.Interface().(*Text); ok && text != nil {
			v.Set(reflect.ValueOf(s.placeholder(text.parts...)))
		} else {
			v.Set(s.shortened(v.Elem()))
		}
	}
}

func (s *splitter) shortened(v reflect.Value) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	s.shorten(copied)
	return copied
}

func (s *splitter) shortenSlice(v reflect.Value) {
	if v.Type().Elem().Kind() != reflect.Uint8 {
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		for i := range v.Len() {
			s.shorten(v.Index(i))
		}
		return
	}
	if v.Len() < minLong {
		return
	}
	removed := part{inBase64, bytes.NewReader(v.Bytes())}
	if string(v.Bytes()) == s.last {
		removed.content = s.lastContent
	}
	decoded, _ := base64.StdEncoding.DecodeString(s.placeholder(removed))
	v.SetBytes(decoded)
}

// encodesItself reports whether a type's JSON does not follow from its kind.
func encodesItself(t reflect.Type) bool {
	if t == reflect.TypeFor[json.Number]() {
		return true
	}
	if t.Kind() != reflect.Pointer {
		t = reflect.PointerTo(t)
	}
	return t.Implements(reflect.TypeFor[json.Marshaler]()) || t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}
