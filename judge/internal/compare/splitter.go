package compare

import "bytes"

const (
	// maxPiece bounds memory. A longer token is compared piece by piece, as text.
	maxPiece = 1024
	// around is how much of a line is kept on each side of a difference.
	around = 24
)

// A splitter cuts a stream into pieces, each all white space or all not. Where
// it cuts depends on the content alone, never on how that arrives.
type splitter struct {
	piece     []byte
	continued bool   // piece continues one that reached maxPiece
	line      int    // the newlines before piece
	before    []byte // the end of the line so far
}

func isSpace(c byte) bool { return c == ' ' || c-'\t' <= '\r'-'\t' }

func (s *splitter) space() bool { return len(s.piece) > 0 && isSpace(s.piece[0]) }

func (s *splitter) whole() bool { return !s.continued && len(s.piece) < maxPiece }

// fill adds to the piece from data, and returns the rest. If there is a rest, the
// piece is complete.
func (s *splitter) fill(data []byte) []byte {
	if len(data) == 0 {
		return nil
	}
	space := s.space() || len(s.piece) == 0 && isSpace(data[0])
	n, room := 0, min(len(data), maxPiece-len(s.piece))
	for n < room && isSpace(data[n]) == space {
		n++
	}
	s.piece = append(s.piece, data[:n]...)
	return data[n:]
}

// advance drops a complete piece. rest is the text that follows it.
func (s *splitter) advance(rest []byte) {
	s.continued = len(rest) > 0 && isSpace(rest[0]) == s.space()
	s.pass(s.piece)
	s.piece = s.piece[:0]
}

// pass keeps the line's number and its end up to date.
func (s *splitter) pass(text []byte) {
	if last := bytes.LastIndexByte(text, '\n'); last >= 0 {
		s.line += bytes.Count(text[:last], []byte("\n")) + 1
		s.before, text = s.before[:0], text[last+1:]
	} else if len(s.before) > 8*around {
		s.before = append(s.before[:0], s.before[len(s.before)-2*around:]...)
	}
	s.before = append(s.before, text[max(len(text)-2*around, 0):]...)
}

// excerpt shows the piece, given what follows it.
func (s *splitter) excerpt(after []byte) Excerpt {
	e := Excerpt{Before: string(s.before), Token: string(s.piece)}
	if len(s.before) > around {
		e.Before = "..." + e.Before[len(e.Before)-around:]
	}
	after, _, _ = bytes.Cut(after, []byte("\n"))
	if !bytes.Contains(s.piece, []byte("\n")) {
		e.After = shorten(string(after), around)
	}
	return e
}

func shorten(text string, most int) string {
	if len(text) > most {
		return text[:most] + "..."
	}
	return text
}
