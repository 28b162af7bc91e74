package service_test

import (
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

func TestPackagedPluginsOverHTTP(t *testing.T) {
	t.Parallel()
	harness.Need(t, "python3")
	harness.Need(t, "node")
	d := serve(t, "--lang", "python", "--lang", "javascript", "--preload", "python=colorsys")
	call := func(request object) answer {
		if request["language"] == nil {
			request["language"] = "python"
		}
		return d.post(t, "/v1/call", request)
	}
	files := []object{{"name": "lib.py", "content": "def f(c): return c['a']"}}
	given := object{"a": "yes"}

	call(object{"files": files, "code": "from lib import f", "function": "f", "context": given}).want(t, 200, "value", "yes")
	call(object{"files": files, "code": "from .lib import f", "entry": "main.py", "function": "f", "context": given}).want(t, 200, "value", "yes")
	call(object{"files": files, "code": "import lib; lib.f({'a': a})", "context": given}).want(t, 200, "value", "yes")
	call(object{"code": "import lib"}).want(t, 200, "error.type", "ModuleNotFoundError")
	call(object{"language": "javascript", "code": "export const f = (c) => c.a", "function": "f", "context": given}).want(t, 200, "value", "yes")
	call(object{"code": "import os", "bare": true}).want(t, 200, "error.type", "ImportError")
	call(object{"code": "import sys; str('colorsys' in sys.modules)"}).want(t, 200, "value", "True")

	call(object{"code": "1", "files": files, "bare": true}).want(t, 422, "error.message", containing("bare"))
	call(object{"code": "1", "entry": "../x.py"}).want(t, 422, "error.message", containing("../x.py"))
	call(object{"files": files}).want(t, 422, "error.message", containing("give code"))
	call(object{"code": "1", "files": []object{{"name": "../x.py"}}}).want(t, 422, "error.message", containing("relative path"))

	many := make([]int, 200_000)
	large := object{"language": "python", "code": "str(len(x) + len(y))", "context": object{"x": many, "y": strings.Repeat("<", 1<<20)}}
	call(large).want(t, 200, "value", "1248576")
	d.post(t, "/v1/jobs", object{"call": large}).want(t, 202)
	call(object{"code": "1", "files": many, "context": object{"x": many}}).want(t, 413)
	d.post(t, "/v1/execute", large).want(t, 413)
}

func TestAModuleThatCannotBePreloadedIsRefused(t *testing.T) {
	t.Parallel()
	harness.Need(t, "python3")
	refuses(t, "No module named 'missing'", "serve", "--lang", "python", "--preload", "python=missing")
	refuses(t, "python=MODULE", "serve", "--preload", "jinja2")
}
