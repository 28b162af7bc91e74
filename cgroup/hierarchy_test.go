package cgroup

import (
	"errors"
	"strings"
	"testing"
)

// mounted writes one line of mountinfo.
func mounted(root, point, fstype, options string) string {
	return "35 24 0:30 " + root + " " + point + " rw,nosuid shared:9 master:2 - " + fstype + " none rw" + options + "\n"
}

func v2(root, point string) string { return mounted(root, point, "cgroup2", ",nsdelegate") }

func v1(root, names string) string {
	return mounted(root, "/sys/fs/cgroup/"+names, "cgroup", ","+names)
}

func v1Trees(root string) string {
	return mounted("/", "/sys/fs/cgroup", "tmpfs", "") + mounted(root, "/sys/fs/cgroup/systemd", "cgroup", ",name=systemd") +
		v1(root, "cpuset") + v1(root, "cpu,cpuacct") + v1(root, "memory") + v1(root, "pids")
}

func v1Member(group string) string {
	return strings.ReplaceAll("5:pids:@\n4:memory:@\n3:cpu,cpuacct:@\n2:cpuset:@\n1:name=systemd:@\n0::@\n", "@", group)
}

func v2Dirs(dir string) [controllers]string { return [...]string{dir, dir, dir, dir, dir} }

func v1Dirs(below string) (dirs [controllers]string) {
	for c, tree := range [...]string{"memory", "cpu,cpuacct", "cpu,cpuacct", "pids", "cpuset"} {
		dirs[c] = "/sys/fs/cgroup/" + tree + below
	}
	return dirs
}

func TestParsePlace(t *testing.T) {
	const top = "/sys/fs/cgroup"
	for _, c := range []struct {
		name, membership, mountinfo string
		unified                     bool
		want                        [controllers]string
	}{
		{"v2", "0::/a.slice/b.scope\n", v2("/", top), true, v2Dirs(top + "/a.slice/b.scope")},
		{"v2 root", "0::/\n", v2("/", top), true, v2Dirs(top)},
		{"v2 beside a named v1 tree", "1:name=systemd:/x\n0::/a\n", mounted("/", "/run/x", "cgroup", ",name=systemd") + v2("/", top), true, v2Dirs(top + "/a")},
		{"v2 with no optional fields", "0::/a\n", "1 0 0:1 / /c rw - cgroup2 cgroup2 rw\n", true, v2Dirs("/c/a")},
		{"v2 bind of a subtree", "0::/pod/a\n", v2("/pod", top), true, v2Dirs(top + "/a")},
		{"v2 bind of a namesake", "0::/pod2\n", v2("/pod", "/x") + v2("/", top), true, v2Dirs(top + "/pod2")},
		{"v2 from another namespace, then ours", "0::/\n", v2("/../..", top) + v2("/", "/run/cgroup"), true, v2Dirs("/run/cgroup")},
		{"v2 covered by a subtree", "0::/pod/a\n", v2("/", top) + v2("/pod", top), true, v2Dirs(top + "/a")},
		{"v2 mounted twice", "0::/a\n", v2("/", top) + v2("/", "/mnt"), true, v2Dirs(top + "/a")},
		{"colons and spaces", "0::/a:b c\n", v2("/", top), true, v2Dirs(top + "/a:b c")},
		{"octal escapes", "0::/a b/c\n", v2(`/a\040b`, `/mnt/"x"\011\012\040é`), true, v2Dirs("/mnt/\"x\"\t\n é/c")},
		{"bytes that are no text", "0::/a\n", v2("/", "/mnt/\xff\\040"), true, v2Dirs("/mnt/\xff /a")},
		{"systemd's escapes", `0::/a\x2db.scope/c` + "\n", v2(`/a\134x2db.scope`, top), true, v2Dirs(top + "/c")},
		{"hybrid", v1Member("/a"), v2("/", top+"/unified") + v1Trees("/"), false, v1Dirs("/a")},
		{"Docker on v1", v1Member("/docker/abc"), v1Trees("/docker/abc"), false, v1Dirs("")},
		{"Docker on v1, in a child", v1Member("/docker/abc/d"), v1Trees("/docker/abc"), false, v1Dirs("/d")},
		{"Docker on v1, own namespace", v1Member("/"), v1Trees("/"), false, v1Dirs("")},
		{"v1 trees apart, and some missing", "3:cpuacct:/c\n2:cpu:/b\n1:memory:/a\n", v1("/", "cpuset") + v1("/", "cpuacct") + v1("/", "cpu") + v1("/", "memory"),
			false, [controllers]string{top + "/memory/a", top + "/cpu/b", top + "/cpuacct/c"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := parseLocation(c.membership, c.mountinfo)
			if err != nil || got.unified != c.unified || got.dirs != c.want {
				t.Errorf("got %q, unified %v, %v; want %q", got.dirs, got.unified, err, c.want)
			}
		})
	}
}

func TestParsePlaceFindsNone(t *testing.T) {
	for name, c := range map[string][2]string{
		"no mount":                   {"0::/a\n", mounted("/", "/", "ext4", "")},
		"no membership":              {"", v2("/", "/c")},
		"outside the namespace":      {"0::/../a\n", v2("/", "/c")},
		"mount of another namespace": {"0::/\n", v2("/..", "/c")},
		"mount of another subtree":   {"0::/a\n", v2("/b", "/c")},
		"covered by another subtree": {"0::/a\n", v2("/", "/c") + v2("/b", "/c")},
		"v1 with only v2 mounted":    {v1Member("/"), v2("/", "/c")},
		"lines cut short":            {"0::/\n", "1 - cgroup2 none rw\n1 0 0:1 / /c rw - cgroup2\n"},
	} {
		got, err := parseLocation(c[0], c[1])
		if unusable, ok := errors.AsType[*UnusableError](err); !ok || unusable.Fix == "" {
			t.Errorf("%s: got %q, %v", name, got.dirs, err)
		}
	}
}

func TestParsePlaceRefusesBrokenMembership(t *testing.T) {
	if got, err := parseLocation("0::/\n0\n", v2("/", "/c")); err == nil {
		t.Errorf("got %q", got.dirs)
	}
}

func TestNamedPlace(t *testing.T) {
	const top = "/sys/fs/cgroup"
	unified, errUnified := parseLocation("0::/a/b\n", v2("/", top))
	legacy, errLegacy := parseLocation(v1Member("/a/b"), v1Trees("/"))
	must(t, errors.Join(errUnified, errLegacy))
	for _, c := range []struct{ name, want, ancestor string }{
		{"/x", "/x", ""}, {"/a/x/", "/a/x", "/a"}, {"/a/bb", "/a/bb", "/a"}, {"/", "", ""}, {"/../x", "/x", ""},
		{"x", "/a/b/x", "/a/b"}, {".", "/a/b", "/a/b"}, {"../x", "/a/x", "/a"},
	} {
		if got, err := unified.at(c.name); err != nil || got.dirs != v2Dirs(top+c.want) || got.ancestor != top+c.ancestor {
			t.Errorf("v2, %q: got %+v, %v", c.name, got, err)
		}
		if got, err := legacy.at(c.name); err != nil || got.dirs != v1Dirs(c.want) {
			t.Errorf("v1, %q: got %+v, %v", c.name, got, err)
		}
	}
	if got, err := unified.at(top + "/x"); err != nil || got.dirs != v2Dirs(top+"/x") {
		t.Errorf("a v2 folder: got %+v, %v", got, err)
	}
	if got, err := legacy.at(top + "/pids/x"); err != nil || got.dirs != v1Dirs("/x") {
		t.Errorf("a v1 folder: got %+v, %v", got, err)
	}
	for _, from := range []location{unified, legacy} {
		if got, err := from.at("../../../x"); err == nil {
			t.Errorf("got %q, outside the mount", got.dirs)
		}
	}
}

func TestOwnerOf(t *testing.T) {
	for name, want := range map[string]int{
		"jail-12-0123abcd-7": 12, "jail-12-0123abcd-self": 12, "jail-12-0123abcd-7.a1b2c3": 12, "jail-12-0123abcd-1.scope": 12,
		"jail": 0, "jail-12": 0, "jail-x-0123abcd-7": 0, "jail-12-0123abcg-7": 0, "jail-12-abcd-7": 0, "jail-12-0123abcd-mine": 0, "myjail-12-0123abcd-7": 0,
	} {
		if got := ownerOf(name); got != want {
			t.Errorf("%s: got %d, want %d", name, got, want)
		}
	}
}
