package notebook

// The protocol. A kernel reads a request from each line of its stdin, and takes an empty
// line as an interrupt. It answers with JSON messages on its own stdout, so that they keep
// their place among all that a cell and its children print. A message is cut into frames:
//
//	0xff, a random marker, a digit, up to 4000 bytes of the message, a newline
//
// The digit is the sum of 1 for a message's first frame and 2 for its last. A pipe takes a
// write of that size whole, so no other output gets into a frame. The message "done", on both
// stdout and stderr, says that the kernel is ready for a cell.
//
// The marker only prevents accidents. A cell can forge any message, about itself.

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"

	"github.com/jail/jail/internal/units"
)

const (
	maxFrame   = 4096
	maxMessage = 16 << 20
	firstFrame = 1
	lastFrame  = 2
)

type request struct {
	Code  string            `json:"code"`
	Count int               `json:"count"`
	Env   map[string]string `json:"env"`
}

// A decoder turns one of a kernel's streams into outputs.
type decoder struct {
	stream  Kind   // Stdout or Stderr
	marker  []byte // with its 0xff
	pending []byte // the start of a frame or of a character
	message []byte // the frames so far
	done    bool

	reserve func(size int) bool // as in a Cell
	refused bool                // reserve has refused the message
}

// decode emits what is complete, and keeps the rest for the next call.
func (d *decoder) decode(data []byte, emit func(Output)) {
	d.pending = append(d.pending, data...)
	for {
		start := bytes.Index(d.pending, d.marker)
		if start < 0 {
			d.emitText(d.wholeText(), emit)
			return
		}
		d.emitText(start, emit)
		end := bytes.IndexByte(d.pending[:min(len(d.pending), maxFrame)], '\n')
		switch {
		case end > len(d.marker):
			d.addFrame(d.pending[len(d.marker):end], emit)
			d.pending = d.pending[end+1:]
		case end < 0 && len(d.pending) < maxFrame:
			return
		default: // it is no frame after all
			d.emitText(len(d.marker), emit)
		}
	}
}

// wholeText returns how much of pending is sure to be text, in whole characters.
func (d *decoder) wholeText() int {
	for i := max(len(d.pending)-len(d.marker), 0); i < len(d.pending); i++ {
		if rest := d.pending[i:]; bytes.HasPrefix(d.marker, rest) || !utf8.FullRune(rest) {
			return i
		}
	}
	return len(d.pending)
}

func (d *decoder) emitText(size int, emit func(Output)) {
	if size > 0 {
		emit(Output{Kind: d.stream, Text: string(d.pending[:size])})
		d.pending = d.pending[size:]
	}
}

func (d *decoder) addFrame(frame []byte, emit func(Output)) {
	position := frame[0] - '0'
	if position&firstFrame != 0 {
		d.message, d.refused = nil, false // an interrupt may have cut the one before short
	}
	d.refused = d.refused || d.reserve != nil && !d.reserve(len(d.message)+len(frame))
	if len(d.message) <= maxMessage && !d.refused {
		d.message = append(d.message, frame[1:]...)
	}
	if position&lastFrame == 0 {
		return
	}
	var output Output
	switch {
	case d.refused:
		emit(note("a result was left out for lack of memory"))
	case len(d.message) > maxMessage:
		emit(note("a result of more than " + units.FormatSize(maxMessage) + " was left out"))
	case json.Unmarshal(d.message, &output) != nil:
		emit(note("a result that cannot be read was left out"))
	case output.Kind == "done":
		d.done = true
	case output.Kind == Result || output.Kind == Error:
		emit(output)
	}
	d.message = nil
}

// note returns a remark of ours for whoever reads a cell's output.
func note(text string) Output { return Output{Kind: Stderr, Text: "[" + text + "]\n"} }
