package compile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// MaxSize is the size in bytes of the largest policy that [JSON] takes.
const MaxSize = 1 << 20

// A document is the linux.seccomp object of the OCI runtime specification, with the
// additions of Docker and Podman.
type document struct {
	DefaultAction   string  `json:"defaultAction"`
	DefaultErrnoRet *uint   `json:"defaultErrnoRet"`
	DefaultErrno    string  `json:"defaultErrno"`
	Syscalls        []entry `json:"syscalls"`
	ListenerPath    string  `json:"listenerPath"`

	// These have no effect: jail allows the native ABI alone, and loads the filter its own way.
	Architectures []string `json:"architectures"`
	ArchMap       []struct {
		Architecture     string   `json:"architecture"`
		SubArchitectures []string `json:"subArchitectures"`
	} `json:"archMap"`
	Flags            []string `json:"flags"`
	ListenerMetadata string   `json:"listenerMetadata"`
}

type entry struct {
	Name     string     `json:"name"`
	Names    []string   `json:"names"`
	Action   string     `json:"action"`
	ErrnoRet *uint      `json:"errnoRet"`
	Errno    string     `json:"errno"`
	Args     []argument `json:"args"`
	Includes selector   `json:"includes"`
	Excludes selector   `json:"excludes"`
	Comment  string     `json:"comment"`
}

type argument struct {
	Index    uint   `json:"index"`
	Value    uint64 `json:"value"`
	ValueTwo uint64 `json:"valueTwo"`
	Op       string `json:"op"`
}

type selector struct {
	Caps      []string `json:"caps"`
	Arches    []string `json:"arches"`
	MinKernel string   `json:"minKernel"`
}

func decode(data []byte) (document, error) {
	var doc document
	if len(data) > MaxSize {
		return doc, errors.New("the policy is larger than 1 MiB")
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	line := func(offset int64) int { return 1 + bytes.Count(data[:offset], []byte("\n")) }

	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&doc)
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		return doc, fmt.Errorf("line %d: %w", line(e.Offset), err)
	}
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return doc, fmt.Errorf("line %d: wrong kind of value (%s) for %q", line(e.Offset), e.Value, e.Field)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return doc, errors.New("the policy is empty or cut short")
	}
	if err != nil {
		return doc, err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return doc, fmt.Errorf("line %d: text after the end of the policy", line(decoder.InputOffset()))
	}

	decoder = json.NewDecoder(bytes.NewReader(data))
	if err := refuseRepeatedKeys(decoder); err != nil {
		return doc, fmt.Errorf("line %d: %w", line(decoder.InputOffset()), err)
	}
	return doc, nil
}

// refuseRepeatedKeys reads one value. Of two equal keys encoding/json keeps the last, which would lose rules.
func refuseRepeatedKeys(decoder *json.Decoder) error {
	token, err := decoder.Token()
	opening, nested := token.(json.Delim)
	if err != nil || !nested {
		return err
	}
	seen := map[string]bool{}
	for decoder.More() {
		if opening == '{' {
			key, err := decoder.Token()
			if err != nil {
				return err
			}
			folded := strings.ToUpper(fmt.Sprint(key))
			if seen[folded] {
				return fmt.Errorf("the key %q is repeated", key)
			}
			seen[folded] = true
		}
		if err := refuseRepeatedKeys(decoder); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}
