package egress

import (
	"bufio"
	"io"
	"strings"
	"testing"
)

func reading(text string) *bufio.Reader { return bufio.NewReader(strings.NewReader(text)) }

var goodRequests = []struct{ text, to, head string }{
	{"CONNECT a.test:8443 HTTP/1.1\r\nHost: b.test\r\n\r\n", "a.test:8443", ""},
	{"CONNECT [::1]:1 HTTP/1.0\n\n", "[::1]:1", ""},
	{"GET http://A.test?q#part HTTP/1.0\n\n", "a.test:80", "GET /?q HTTP/1.0\r\nHost: A.test\r\nConnection: close\r\n\r\n"},
	{"GET http://a.test#@b.test/ HTTP/1.1\r\n\r\n", "a.test:80", "GET / HTTP/1.1\r\nHost: a.test\r\nConnection: close\r\n\r\n"},
	{
		"PUT http://b.test:x@a.test:81/p@q HTTP/1.1\r\nhOST: b.test\r\nProxy-Authorization: x\r\nConnection: keep-alive\r\nX-Y: é\t1\r\n\r\n",
		"a.test:81", "PUT /p@q HTTP/1.1\r\nHost: a.test:81\r\nX-Y: é\t1\r\nConnection: close\r\n\r\n",
	},
	{
		"GET http://a.test/ HTTP/1.1\r\nUpgrade: websocket\r\n\r\n",
		"a.test:80", "GET / HTTP/1.1\r\nHost: a.test\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n",
	},
}

var badRequests = map[string]string{
	"":                                                    "incomplete",
	"GET http://a.test/ HTTP/1.1\r\n":                     "incomplete",
	"\r\n":                                                "HTTP/1 proxy",
	"PRI * HTTP/2.0\r\n\r\n":                              "HTTP/1 proxy",
	" http://a.test/ HTTP/1.1\n\n":                        "HTTP/1 proxy",
	"GET http://a.test/\rx HTTP/1.1\n\n":                  "HTTP/1 proxy",
	"GET / HTTP/1.1\nHost: a.test\n\n":                    "http:// URL",
	"GET https://a.test/ HTTP/1.1\n\n":                    "http:// URL",
	"GET http:/// HTTP/1.1\n\n":                           "write a name",
	"CONNECT a.test:0 HTTP/1.1\n\n":                       "1 to 65535",
	"GET http://a.test/ HTTP/1.1\nHost : b.test\n\n":      "malformed",
	"GET http://a.test/ HTTP/1.1\nHost: a\n .b.test\n\n":  "malformed",
	"GET http://a.test/ HTTP/1.1\nX: 1\rHost: b.test\n\n": "malformed",
}

func TestReadRequest(t *testing.T) {
	for _, c := range goodRequests {
		r := reading(c.text + "body")
		got, err := readRequest(r)
		if rest, _ := io.ReadAll(r); err != nil || got.to.String() != c.to || got.head != c.head || string(rest) != "body" {
			t.Errorf("%q: got %s, %q, then %q, %v", c.text, got.to, got.head, rest, err)
		}
	}
	for text, want := range badRequests {
		if _, err := readRequest(reading(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestHeadLimit(t *testing.T) {
	const start = "GET http://a.test/ HTTP/1.1\nX: "
	for size, want := range map[int]error{maxHead: nil, maxHead + 1: errLongHead} {
		if _, err := readRequest(reading(start + strings.Repeat("x", size-len(start)-2) + "\n\n")); err != want {
			t.Errorf("%d bytes: got %v, want %v", size, err, want)
		}
	}
}

func TestAResponseEndsItsConnection(t *testing.T) {
	const upgrade = "HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\n\r\n"
	for text, want := range map[string]string{
		"HTTP/1.1 200 OK\r\nConnection: keep-alive\r\nKeep-Alive: max=9\r\nX: 1\r\n\r\n": "HTTP/1.1 200 OK\r\nX: 1\r\nConnection: close\r\n\r\n",
		"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 204 None\n\n":                             "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 204 None\r\nConnection: close\r\n\r\n",
		upgrade: upgrade,
	} {
		var got strings.Builder
		r := reading(text + "body\n\n")
		err := relayHeads(&got, r)
		if rest, _ := io.ReadAll(r); err != nil || got.String() != want || string(rest) != "body\n\n" {
			t.Errorf("%q: got %q, then %q, %v", text, &got, rest, err)
		}
	}
}

// Whatever is accepted names one host to the server: the one that is checked.
func FuzzReadRequest(f *testing.F) {
	for _, c := range goodRequests {
		f.Add(c.text)
	}
	for text := range badRequests {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := readRequest(reading(text))
		if err != nil {
			return
		}
		if again, err := parseTarget(got.to.String(), 0); err != nil || again != got.to {
			t.Fatalf("the target %q reads back as %q, %v", got.to, again, err)
		} else if got.head == "" {
			return
		}
		lines, ended := strings.CutSuffix(got.head, "\r\n\r\n")
		hosts := 0
		for line := range strings.SplitSeq(lines, "\r\n") {
			if !ended || line == "" || strings.ContainsAny(line, "\r\n\x00") {
				t.Fatalf("the head %q has a stray line ending", got.head)
			}
			if name, value, _ := strings.Cut(line, ":"); strings.EqualFold(strings.TrimSpace(name), "host") {
				if to, err := parseTarget(strings.TrimSpace(value), 80); err != nil || to != got.to {
					t.Fatalf("%q is sent to %s", line, got.to)
				}
				hosts++
			}
		}
		if hosts != 1 {
			t.Fatalf("the head %q names %d hosts", got.head, hosts)
		}
	})
}
