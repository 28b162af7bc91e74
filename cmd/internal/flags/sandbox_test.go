package flags

import (
	"os"
	"path"
	"reflect"
	"strings"
	"testing"

	"github.com/jail/jail/nsjail"
)

var specSeeds = []string{"a", "/a:/b", "a:b:/c", ":", "a:", ":b", "/t:1m", "/t:0", "/t:unlimited", "a:/box/b/", "/box", "a:../b", "K=V=W", "\x00"}

func newSandbox() sandbox { return sandbox{new(nsjail.Config), new(nsjail.Cmd)} }

func TestSpecs(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("12:30.log", nil, 0o644); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PASSED", "value")
	o := newSandbox()
	for _, c := range []struct {
		set       Setter
		good, bad []string
	}{
		{o.addBind(nsjail.Bind{}), []string{"data", "12:30.log", "12:30.log:/log"}, []string{"", "a:", ":/a", "a:b"}},
		{o.addBind(nsjail.Bind{Writable: true}), []string{"/a:/b"}, nil},
		{o.addIn, []string{"d/a.c", "d/a.c", "12:30.log", "b:/box/x/y", "c:sub/", ".:/box"}, []string{"", "a:", "other/a.c"}},
		{o.addOut, []string{"a.out", "/box/b:12:30"}, []string{"", "a:", ":a"}},
		{addEnv(&o.cmd.Env), []string{"A=b=c", "EMPTY=", "PASSED", "JAIL_TEST_UNSET"}, []string{"", "=a"}},
		{o.addTmpfs, []string{"/t", "/u:1m", "/v:unlimited"}, []string{"t", ""}},
		{o.addPort, []string{"8080:80", "0.0.0.0:1:2", "[::1]:1:65535"}, []string{"", "80", ":80", "0:80", "80:65536", "::1:1:2"}},
		{newSandbox().addTmpfs, nil, []string{"/t:", "/t:0", "/t:big"}},
	} {
		for _, spec := range c.good {
			if err := c.set(spec); err != nil {
				t.Errorf("%q: %v", spec, err)
			}
		}
		for _, spec := range c.bad {
			if c.set(spec) == nil {
				t.Errorf("%q passed", spec)
			}
		}
	}
	for _, c := range [][2]any{
		{o.config.Binds, []nsjail.Bind{{Source: "data"}, {Source: "12:30.log"}, {Source: "12:30.log", Target: "/log"}, {Source: "/a", Target: "/b", Writable: true}}},
		{o.config.Tmpfs, []nsjail.Tmpfs{{Target: "/t"}, {Target: "/u", Size: 1 << 20}, {Target: "/v", Size: nsjail.Unlimited}}},
		{o.cmd.In, []nsjail.File{{Name: "a.c", Host: "d/a.c"}, {Name: "a.c", Host: "d/a.c"}, {Name: "12:30.log", Host: "12:30.log"},
			{Name: "x/y", Host: "b"}, {Name: "sub/c", Host: "c"}, {Name: ".", Host: "."}}},
		{o.cmd.Out, []nsjail.File{{Name: "a.out", Host: "a.out"}, {Name: "b", Host: "12:30"}}},
		{o.config.Publish, []nsjail.Port{{Host: 8080, Sandbox: 80}, {Address: "0.0.0.0", Host: 1, Sandbox: 2}, {Address: "::1", Host: 1, Sandbox: 65535}}},
		{o.cmd.Env, []string{"A=b=c", "EMPTY=", "PASSED=value"}},
	} {
		if !reflect.DeepEqual(c[0], c[1]) {
			t.Errorf("got %+v, want %+v", c[0], c[1])
		}
	}
}

func FuzzMountSpecs(f *testing.F) {
	for _, seed := range specSeeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, spec string) {
		o := newSandbox()
		if o.addBind(nsjail.Bind{})(spec) == nil {
			b := o.config.Binds[0]
			whole := b.Target == "" && b.Source == spec
			if b.Writable || b.Source == "" || !whole && (b.Source+":"+b.Target != spec || !path.IsAbs(b.Target)) {
				t.Errorf("--ro %q gave %+v", spec, b)
			}
		}
		if o.addTmpfs(spec) == nil {
			m := o.config.Tmpfs[0]
			if !path.IsAbs(m.Target) || !strings.HasPrefix(spec+":", m.Target+":") || (m.Size == 0) != (m.Target == spec) || m.Size < nsjail.Unlimited {
				t.Errorf("--tmpfs %q gave %+v", spec, m)
			}
		}
	})
}

// To the library an empty Host means a file in memory, which the CLI would lose.
func FuzzFileSpecs(f *testing.F) {
	for _, seed := range specSeeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, spec string) {
		o := newSandbox()
		if o.addIn(spec) == nil {
			if in := o.cmd.In[0]; in.Host == "" || in.Name != path.Clean(in.Name) || !strings.HasPrefix(spec+":", in.Host+":") {
				t.Errorf("--in %q gave %+v", spec, in)
			}
		}
		if o.addOut(spec) == nil {
			if out := o.cmd.Out[0]; out.Name == "" || out.Host == "" || out.Host != out.Name && !strings.HasSuffix(spec, ":"+out.Host) {
				t.Errorf("--out %q gave %+v", spec, out)
			}
		}
	})
}
