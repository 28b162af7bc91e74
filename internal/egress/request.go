package egress

import (
	"bufio"
	"errors"
	"strings"
)

const maxHead = 32 << 10

// A request is what a client asks of the proxy.
type request struct {
	to   target
	head string // to send ahead of the client's further bytes; empty for CONNECT
}

// readRequest reads a request's head, which the caller has bounded.
func readRequest(r *bufio.Reader) (request, error) {
	var lines []string
	for {
		line, err := r.ReadString('\n')
		if err != nil {
			return request{}, errors.New("the request's head is incomplete, or longer than 32 KiB")
		}
		if line = strings.TrimSuffix(line[:len(line)-1], "\r"); line == "" {
			break
		} else if strings.ContainsAny(line, "\r\x00") {
			return request{}, errors.New("the request's head holds a control character")
		}
		lines = append(lines, line)
	}
	var start []string
	if len(lines) > 0 {
		start = strings.Split(lines[0], " ")
	}
	if len(start) != 3 || !strings.HasPrefix(start[2], "HTTP/1.") {
		return request{}, errors.New("this is an HTTP/1 proxy")
	}
	if start[0] == "CONNECT" {
		to, err := parseTarget(start[1], 443)
		return request{to: to}, err
	}
	scheme, rest, _ := strings.Cut(start[1], "://")
	if !strings.EqualFold(scheme, "http") {
		return request{}, errors.New("ask for an http:// URL, or use CONNECT")
	}
	end := strings.IndexAny(rest+"/", "/?#")
	authority, resource := rest[:end], "/"+strings.TrimPrefix(rest[end:], "/")
	authority = authority[strings.LastIndex(authority, "@")+1:]
	to, err := parseTarget(authority, 80)
	if err != nil {
		return request{}, err
	}
	return request{to, start[0] + " " + resource + " " + start[2] + "\r\nHost: " + authority + "\r\n" + forwarded(lines[1:]) + "\r\n"}, nil
}

// forwarded returns the header lines that the server gets. A connection serves
// one request, as the client's next may be for another host.
func forwarded(lines []string) string {
	var kept strings.Builder
	connection := "close"
	for _, line := range lines {
		switch name, _, _ := strings.Cut(strings.ToLower(line), ":"); name {
		case "host", "connection", "keep-alive", "proxy-connection", "proxy-authorization":
			continue
		case "upgrade":
			connection = "upgrade, close"
		}
		kept.WriteString(line + "\r\n")
	}
	return kept.String() + "Connection: " + connection + "\r\n"
}
