// Package compare checks a program's output against an answer, token by token,
// as the output arrives and in constant memory.
package compare

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
)

// maxToken is how much of a token a Difference shows.
const maxToken = 40

// maxRead is the most that is read of the answer at a time.
const maxRead = 32 << 10

// A Difference is the first place where an output is wrong.
type Difference struct {
	Message       string
	Expected, Got Excerpt
}

// An Excerpt is a token within its line. Token is empty at the end of the text.
type Excerpt struct{ Before, Token, After string }

// A Comparer takes the output through Write, and then gives its Result.
type Comparer struct {
	rules     Rules
	want, got splitter

	answer      io.Reader
	buf, unread []byte
	err         error // from answer

	differs bool
	after   []byte // the output that follows the difference
}

// New returns a Comparer that reads answer as far as it needs to.
func New(answer io.Reader, rules Rules) *Comparer {
	return &Comparer{rules: rules, answer: answer, buf: make([]byte, 512)}
}

// Write never fails, so that a wrong program still runs to its own end, which
// may be a crash or a limit.
func (c *Comparer) Write(p []byte) (int, error) {
	rest := p
	for !c.differs {
		rest = c.got.fill(rest)
		if len(rest) == 0 {
			break
		}
		c.match(rest)
		if !c.differs && !c.want.continued && !c.got.continued {
			rest = c.skipSame(rest)
		}
	}
	c.after = append(c.after, rest[:min(len(rest), around+1-len(c.after))]...)
	return len(p), nil
}

// skipSame passes over bytes that are the same on both sides, up to the start of
// a token. It is several times faster than splitting them, and while the comparison
// lags behind, the program blocks and uses up its wall time.
func (c *Comparer) skipSame(output []byte) []byte {
	const block = 256
	n, most := 0, min(len(output), len(c.unread))
	for n+block <= most && bytes.Equal(output[n:n+block], c.unread[n:n+block]) {
		n += block
	}
	for n < most && output[n] == c.unread[n] {
		n++
	}
	for n--; n > 0; n-- {
		if isSpace(output[n-1]) && !isSpace(output[n]) {
			c.want.pass(output[:n])
			c.got.pass(output[:n])
			c.unread = c.unread[n:]
			return output[n:]
		}
	}
	return output
}

// match compares the output's current piece, which must be complete, with the
// answer's next. At the end of the output the piece is empty.
func (c *Comparer) match(rest []byte) {
	if c.rules.SpaceSensitive || !c.got.space() {
		c.readPiece()
		for !c.rules.SpaceSensitive && c.want.space() {
			c.want.advance(c.unread)
			c.readPiece()
		}
		c.differs = !c.rules.equal(&c.want, &c.got)
		if c.differs {
			return
		}
		c.want.advance(c.unread)
	}
	c.got.advance(rest)
}

func (c *Comparer) readPiece() {
	for {
		c.unread = c.want.fill(c.unread)
		if len(c.unread) > 0 || c.err != nil {
			return
		}
		var n int
		n, c.err = c.answer.Read(c.buf)
		c.unread = c.buf[:n]
		// Most answers are short, so the buffer starts small.
		if n == len(c.buf) && n < maxRead {
			c.buf = make([]byte, maxRead)
		}
	}
}

// Result ends the output. It returns nil if that matches. An error means that the
// answer could not be read.
func (c *Comparer) Result() (*Difference, error) {
	if !c.differs && len(c.got.piece) > 0 {
		c.match(nil)
	}
	if !c.differs {
		c.match(nil)
	}
	if c.err != nil && c.err != io.EOF {
		return nil, c.err
	} else if !c.differs {
		return nil, nil
	}
	d := &Difference{Expected: c.want.excerpt(c.unread), Got: c.got.excerpt(c.after)}
	focus(&d.Expected, &d.Got)
	line := c.got.line
	if d.Got.Token == "" {
		line = c.want.line
	}
	d.Message = fmt.Sprintf("line %d: expected %s, got %s", line+1, describe(&c.want, d.Expected, &c.got), describe(&c.got, d.Got, &c.want))
	return d, nil
}

// focus shortens long tokens to the part around their first difference.
func focus(a, b *Excerpt) {
	same := 0
	for same < min(len(a.Token), len(b.Token)) && a.Token[same] == b.Token[same] {
		same++
	}
	for _, e := range []*Excerpt{a, b} {
		if same > maxToken*3/4 {
			e.Before, e.Token = "", "..."+e.Token[same-maxToken/4:]
		}
		if len(e.Token) > maxToken {
			e.Token, e.After = shorten(e.Token, maxToken), ""
		}
	}
}

func describe(s *splitter, e Excerpt, other *splitter) string {
	switch {
	case e.Token == "":
		return "the end of the output"
	case other.continued && !s.continued:
		return "the end of the token"
	}
	return strconv.Quote(e.Token)
}
