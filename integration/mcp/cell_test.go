package mcp_test

import (
	"bytes"
	"image"
	"image/png"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func (c *client) python(code string) result {
	c.Helper()
	return c.call("run_cell", args{"language": "python", "code": code})
}

func pngOfWidth(t *testing.T, width int) []byte {
	var file bytes.Buffer
	harness.NoError(t, png.Encode(&file, image.NewGray(image.Rect(0, 0, width, 1))))
	return file.Bytes()
}

func TestCellsKeepTheirState(t *testing.T) {
	t.Parallel()
	harness.Need(t, "python3")
	harness.Need(t, "node")
	dir := t.TempDir()
	harness.WriteFile(t, dir, "mine.py", "N = 20")
	harness.WriteFile(t, dir, "lib.js", "exports.n = 20")
	c := connect(t, "--lang", "python", "--lang", "javascript", "--rw", dir+":/project", "--workdir", "/project", "--output", "1m")
	for language, code := range map[string]struct{ first, fails, busy, loud, exits string }{
		"python":     {"import mine; x = mine.N; print('\\x1b')", "[][0]", "while True: pass", "while True: print('x' * 999)", "import os; os._exit(1)"},
		"javascript": {"const x = require('./lib.js').n; console.log('\\x1b')", "null.a", "for (;;);", "for (;;) console.log('x'.repeat(999))", "process.exit()"},
	} {
		wantStatus := func(status nsjail.Status, arguments args) result {
			t.Helper()
			arguments["language"] = language
			r := c.call("run_cell", arguments)
			if r.Status != status {
				t.Errorf("%v: %+.300v", arguments, r)
			}
			return r
		}
		if r := wantStatus(nsjail.OK, args{"code": code.first}); r.Stdout != `\x1b`+"\n" || !r.NewKernel {
			t.Errorf("%+v", r)
		}
		if r := wantStatus("exception", args{"code": code.fails}); !strings.HasSuffix(r.Exception, "Error") || !strings.Contains(r.Traceback, code.fails) {
			t.Errorf("%+v", r)
		}
		wantStatus(nsjail.WallTimeLimit, args{"code": code.busy, "timeout_ms": 50})
		wantStatus(nsjail.OutputLimit, args{"code": code.loud})
		c.prints("", "true")
		if r := wantStatus(nsjail.OK, args{"code": "x + 1"}); r.Result != "21" || r.NewKernel {
			t.Errorf("%+.300v", r)
		}
		wantStatus("exception", args{"code": "x", "restart": true})
		if r := wantStatus("kernel_died", args{"code": code.exits}); !strings.Contains(r.Traceback, "state is gone") {
			t.Errorf("%+v", r)
		}
		if r := wantStatus(nsjail.OK, args{"code": "1"}); !r.NewKernel {
			t.Errorf("%+v", r)
		}
	}
	c.refuses("1 to 60000", "run_cell", args{"language": "python", "code": "", "timeout_ms": 60_001})
	c.refuses("language", "run_cell", args{"language": "bash", "code": ""})
	holdsOnly(t, dir, 2)
}

func TestPicturesAreImageContent(t *testing.T) {
	t.Parallel()
	harness.Need(t, "python3")
	c := connect(t, "--lang", "python")
	small := pngOfWidth(t, 3)
	for name, content := range map[string][]byte{"small": small, "wide": pngOfWidth(t, 8001), "heavy": append(pngOfWidth(t, 3), make([]byte, 3<<20)...), "cut": small[:12]} {
		c.call("write_file", args{"path": name, "content_base64": content})
	}
	r := c.call("read_file", args{"path": "small", "as_picture": true})
	if r.Content != "" || len(r.pictures) != 1 || r.pictures[0].MIMEType != "image/png" || !bytes.Equal(r.pictures[0].Data, small) {
		t.Errorf("%+v", r)
	}
	if r := c.call("read_file", args{"path": "small"}); !bytes.Equal(r.ContentBase64, small) || r.NextOffset != 0 || r.pictures != nil {
		t.Errorf("as any other file: %+v", r)
	}
	for name, want := range map[string]string{"wide": "scale it down", "heavy": "scale it down", "cut": "no PNG"} {
		c.refuses(want, "read_file", args{"path": name, "as_picture": true})
	}

	r = c.python(`class Picture(str):
    def _repr_png_(self): return open(self, "rb").read()
display(Picture("cut"), *[Picture("small")] * 8)
Picture("small")`)
	if len(r.pictures) != 8 || !bytes.Equal(r.pictures[7].Data, small) || !strings.Contains(r.Result, "holds 8 pictures") ||
		!strings.HasPrefix(r.Stdout, "[picture, not shown: it is no PNG, JPEG or GIF] 'cut'\n[picture 1] 'small'\n") {
		t.Errorf("%+v", r)
	}
	if r := c.python("class Note:\n  def _repr_markdown_(self): return '*hi*'\nNote()"); r.Result != "*hi*" {
		t.Errorf("%+v", r)
	}
}
