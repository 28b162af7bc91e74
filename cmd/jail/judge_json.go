package main

import (
	"bufio"
	"errors"
	"io"

	"github.com/jail/jail/internal/jsonenc"
	"github.com/jail/jail/judge"
)

// writeJudged writes what jsonenc.Write would for result, one test at a time.
// encoding/json would hold several times the memory that the tests themselves do.
func writeJudged(to io.Writer, result judge.Result) (err error) {
	w := bufio.NewWriter(to)
	write := func(value any) {
		encoded, encodeErr := jsonenc.Marshal(value)
		err = errors.Join(err, encodeErr)
		w.Write(encoded)
	}
	separator := "{"
	for _, m := range membersOf(result) {
		w.WriteString(separator + `"` + m.key + `":`)
		separator = ","
		tests, ok := m.value.([]judge.TestResult)
		if !ok {
			write(m.value)
			continue
		}
		w.WriteString("[")
		for i := range tests {
			if i > 0 {
				w.WriteString(",")
			}
			write(&tests[i])
		}
		w.WriteString("]")
	}
	w.WriteString("}\n")
	return errors.Join(err, w.Flush())
}
