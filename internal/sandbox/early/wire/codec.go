package wire

import "encoding/binary"

const errMalformed constError = "malformed message"

// A codec moves fields in one direction or the other, so that each message
// lists its fields once. The standard encodings need their packages
// initialised, which the init does not wait for.
type codec struct {
	buf      []byte
	decoding bool
	short    bool // a field ran past the end
}

func encode(buf []byte, m Message) []byte {
	c := codec{buf: append(buf, m.kind())}
	m.code(&c)
	return c.buf
}

func decode(buf []byte) (Message, error) {
	if len(buf) == 0 || int(buf[0]) >= len(newMessage) {
		return nil, errMalformed
	}
	m, c := newMessage[buf[0]](), codec{buf: buf[1:], decoding: true}
	m.code(&c)
	if c.short || len(c.buf) > 0 {
		return nil, errMalformed
	}
	return m, nil
}

func (c *codec) take(n uint64) []byte {
	if n > uint64(len(c.buf)) {
		c.short, c.buf = true, nil
		return nil
	}
	taken := c.buf[:n]
	c.buf = c.buf[n:]
	return taken
}

func number[T ~uint8 | ~uint32 | ~uint64 | ~int64](c *codec, p *T) {
	if !c.decoding {
		c.buf = binary.LittleEndian.AppendUint64(c.buf, uint64(*p))
	} else if field := c.take(8); field != nil {
		*p = T(binary.LittleEndian.Uint64(field))
	}
}

func (c *codec) flags(flags ...*bool) {
	var bits uint8
	for i, flag := range flags {
		if *flag {
			bits |= 1 << i
		}
	}
	number(c, &bits)
	if c.decoding {
		for i, flag := range flags {
			*flag = bits&(1<<i) != 0
		}
	}
}

func text[T string | []byte](c *codec, p *T) {
	n := uint64(len(*p))
	number(c, &n)
	if c.decoding {
		*p = T(string(c.take(n)))
	} else {
		c.buf = append(c.buf, *p...)
	}
}

func list[T any](c *codec, p *[]T, item func(*codec, *T)) {
	n := uint64(len(*p))
	number(c, &n)
	if c.decoding {
		if n > uint64(len(c.buf))/8 { // every item opens with a number
			c.short = true
			return
		}
		*p = make([]T, n)
	}
	for i := range *p {
		item(c, &(*p)[i])
	}
}
