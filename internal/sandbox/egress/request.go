package egress

import (
	"bufio"
	"errors"
	"io"
	"strings"
)

const (
	maxHead = 32 << 10
	// Servers send longer heads than clients do: cookies and content policies.
	maxResponseHead = 256 << 10
)

var errLongHead = errors.New("the request's head is longer than 32 KiB")

// A request is what a client asks of the proxy.
type request struct {
	to   target
	head string // to send ahead of the client's further bytes; empty for CONNECT
}

// readHead returns the lines before the first empty one, without their endings.
func readHead(r *bufio.Reader, limit int) (lines []string, err error) {
	var line []byte
	for {
		part, err := r.ReadSlice('\n')
		limit -= len(part)
		if limit < 0 {
			return nil, errLongHead
		}
		line = append(line, part...)
		if err == bufio.ErrBufferFull {
			continue
		} else if err != nil {
			return nil, err
		}
		text := strings.TrimSuffix(string(line[:len(line)-1]), "\r")
		if text == "" {
			return lines, nil
		}
		lines = append(lines, text)
		line = line[:0]
	}
}

func readRequest(r *bufio.Reader) (request, error) {
	lines, err := readHead(r, maxHead)
	if err == errLongHead {
		return request{}, err
	} else if err != nil {
		return request{}, errors.New("the request's head is incomplete")
	}
	var start []string
	if len(lines) > 0 {
		start = strings.Split(lines[0], " ")
	}
	if len(start) != 3 || !isToken(start[0]) || strings.ContainsFunc(start[1], isControl) || start[2] != "HTTP/1.0" && start[2] != "HTTP/1.1" {
		return request{}, errors.New("this is an HTTP/1 proxy")
	}
	// A server might read a folded line, or "Host : name", as a header that we dropped.
	for _, line := range lines[1:] {
		name, value, ok := strings.Cut(line, ":")
		if !ok || !isToken(name) || strings.ContainsFunc(value, func(r rune) bool { return r != '\t' && isControl(r) }) {
			return request{}, errors.New("a header line is malformed")
		}
	}
	if start[0] == "CONNECT" {
		to, err := parseTarget(start[1], 443)
		return request{to: to}, err
	}
	scheme, rest, _ := strings.Cut(start[1], "://")
	if !strings.EqualFold(scheme, "http") {
		return request{}, errors.New("ask for an http:// URL, or use CONNECT")
	}
	rest, _, _ = strings.Cut(rest, "#")
	end := strings.IndexAny(rest+"/", "/?")
	authority, resource := rest[:end], "/"+strings.TrimPrefix(rest[end:], "/")
	authority = authority[strings.LastIndex(authority, "@")+1:]
	to, err := parseTarget(authority, 80)
	if err != nil {
		return request{}, err
	}
	connection := "close"
	head := []string{start[0] + " " + resource + " " + start[2], "Host: " + authority}
	for _, line := range lines[1:] {
		if name := headerName(line); name != "host" && !isHopByHop(name) {
			head = append(head, line)
			if name == "upgrade" {
				connection = "Upgrade"
			}
		}
	}
	return request{to, joinHead(append(head, "Connection: "+connection))}, nil
}

// relayHeads passes on a response up to its body, and tells the client that the
// connection ends with it. Not every server says so, and the client would send
// this one its next request, whichever host that is for.
func relayHeads(to io.Writer, from *bufio.Reader) error {
	for {
		lines, err := readHead(from, maxResponseHead)
		if err != nil {
			return err
		} else if len(lines) == 0 {
			continue
		}
		_, status, _ := strings.Cut(lines[0], " ")
		head, interim := lines, strings.HasPrefix(status, "1")
		if !interim {
			head = lines[:1]
			for _, line := range lines[1:] {
				if !isHopByHop(headerName(line)) {
					head = append(head, line)
				}
			}
			head = append(head, "Connection: close")
		}
		if _, err := io.WriteString(to, joinHead(head)); err != nil || !interim || strings.HasPrefix(status, "101") {
			return err
		}
	}
}

func joinHead(lines []string) string { return strings.Join(lines, "\r\n") + "\r\n\r\n" }

func headerName(line string) string {
	name, _, _ := strings.Cut(line, ":")
	return strings.ToLower(name)
}

func isHopByHop(name string) bool {
	return name == "connection" || name == "keep-alive" || name == "proxy-connection" || name == "proxy-authorization"
}

func isControl(r rune) bool { return r < ' ' || r == 0x7f }

func isToken(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return notInName(r) && !strings.ContainsRune("!#$%&'*+.^`|~", r) })
}
