package transfer

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
)

// maxSkippedNames bounds the files that a SkippedError names.
const maxSkippedNames = 20

// A SkippedError names the links, special files and unreadable files that an [Export]
// has passed over. Every other file was copied.
type SkippedError struct {
	reasons []string
	count   int
}

func (e *SkippedError) add(reason error) {
	e.count++
	if e.count <= maxSkippedNames {
		e.reasons = append(e.reasons, reason.Error())
	}
}

func (e *SkippedError) Error() string {
	text := "left out " + strings.Join(e.reasons, "; ")
	if more := e.count - len(e.reasons); more > 0 {
		text += fmt.Sprintf("; and %d more", more)
	}
	return text
}

// isUncopyable reports whether openNode has failed for what the program made of a file.
func isUncopyable(err error) bool {
	return errors.Is(err, errLink) || errors.Is(err, errSpecial) || errors.Is(err, fs.ErrPermission)
}
