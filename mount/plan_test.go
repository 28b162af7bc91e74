package mount

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

func under(p, dir string) bool { return strings.HasPrefix(p+"/", dir+"/") }

func randomTarget(random *rand.Rand) string {
	parts := []string{"a", "a", "ab", "box", "tmp", "usr", "etc", "dev", "shm", "proc", "procs", ".", "..", ""}
	target := ""
	for range 1 + random.IntN(4) {
		target += "/" + parts[random.IntN(len(parts))]
	}
	return target
}

func TestRandomPlansKeepTheirProperties(t *testing.T) {
	base, err := NewPlan(Spec{})
	if err != nil {
		t.Fatal(err)
	}
	accepted := 0
	const seeds = 2000
	for seed := range uint64(seeds) {
		random, spec, valid := rand.New(rand.NewPCG(seed, 0)), Spec{}, true
		grants := map[string]Entry{}
		for i := range random.IntN(6) {
			target := randomTarget(random)
			want := Entry{Kind: KindTmpfs, Target: path.Clean(target), Size: int64(i + 1), Writable: true}
			if random.IntN(2) == 0 || want.Target == "/" {
				spec.Tmpfs = append(spec.Tmpfs, Tmpfs{Target: target, Size: want.Size})
			} else {
				want = Entry{Kind: KindBind, Target: want.Target, Source: fmt.Sprint("/source/", i), Writable: random.IntN(2) == 0, Granted: true}
				spec.Binds = append(spec.Binds, Bind{Source: want.Source, Target: target, Writable: want.Writable})
			}
			_, twice := grants[want.Target]
			valid = valid && !twice && want.Target != "/" && want.Target != "/dev" && !under(want.Target, "/proc")
			grants[want.Target] = want
		}
		plan, err := NewPlan(spec)
		if (err == nil) != valid {
			t.Fatalf("seed %d: %+v gave %v", seed, spec, err)
		} else if !valid {
			continue
		}
		accepted++
		// The plan is the grants, and whatever of the base they do not cover.
		want := slices.Clone(base)
		for target := range grants {
			want = slices.DeleteFunc(want, func(e Entry) bool { return under(e.Target, target) })
		}
		for _, grant := range grants {
			want = append(want, grant)
		}
		if len(plan) != len(want) || slices.ContainsFunc(want, func(e Entry) bool { return !slices.Contains(plan, e) }) {
			t.Fatalf("seed %d: got %+v, want %+v", seed, plan, want)
		}
		for i, e := range plan {
			if slices.ContainsFunc(plan[:i], func(earlier Entry) bool { return under(earlier.Target, e.Target) }) {
				t.Fatalf("seed %d: %s hides an earlier entry of %+v", seed, e.Target, plan)
			}
		}
	}
	if accepted < seeds/4 || accepted > seeds*3/4 {
		t.Errorf("%d of %d specs were valid, which tests one side too little", accepted, seeds)
	}
}

func TestOnlyScratchSpaceIsWritableByDefault(t *testing.T) {
	plan, err := NewPlan(Spec{Disk: 123})
	if err != nil {
		t.Fatal(err)
	}
	want := Plan{
		{Kind: KindTmpfs, Target: "/box", Size: 123, Writable: true},
		{Kind: KindTmpfs, Target: "/tmp", Size: 64 << 20, Writable: true, NoExec: true},
		{Kind: KindTmpfs, Target: "/dev/shm", Size: 64 << 20, Writable: true, NoExec: true},
	}
	if got := slices.DeleteFunc(plan, func(e Entry) bool { return !e.Writable }); !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestBadSpecsNameTheCause(t *testing.T) {
	var many []Tmpfs
	for i := range maxGrants + 1 {
		many = append(many, Tmpfs{Target: fmt.Sprint("/", i)})
	}
	if _, err := NewPlan(Spec{Tmpfs: many[1:]}); err != nil {
		t.Errorf("the most mounts: %v", err)
	}
	for cause, spec := range map[string]Spec{
		"limit of 200": {Tmpfs: many},
		"start with /": {Tmpfs: []Tmpfs{{Target: "a"}}},
		"NUL":          {Binds: []Bind{{Source: "/a", Target: "/a\x00"}}},
		"two mounts":   {Binds: []Bind{{Source: "/a"}}, Tmpfs: []Tmpfs{{Target: "/a/"}}},
		"no such file": {RootFS: t.TempDir() + "/missing"},
	} {
		if _, err := NewPlan(spec); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestARootsLinksAreCopiedAndItsOwnNamesLeftOut(t *testing.T) {
	root := t.TempDir()
	if err := errors.Join(os.Mkdir(root+"/usr", 0o755), os.Mkdir(root+"/proc", 0o755), os.Mkdir(root+"/tmp", 0o755), os.Symlink("/etc", root+"/bin")); err != nil {
		t.Fatal(err)
	}
	plan, err := NewPlan(Spec{RootFS: root})
	if err != nil || !slices.Contains(plan, Entry{Kind: KindLink, Target: "/bin", Source: "/etc"}) {
		t.Fatalf("got %+v and %v", plan, err)
	}
	if binds := slices.DeleteFunc(plan, func(e Entry) bool { return e.Kind != KindBind }); !slices.Equal(binds, Plan{{Target: "/usr", Source: root + "/usr"}}) {
		t.Errorf("the binds are %+v", binds)
	}
}

func TestTheUsersNameAndHomeStayOneLine(t *testing.T) {
	plan, err := NewPlan(Spec{User: "ada", Home: "/home/ada"})
	isPasswd := func(e Entry) bool {
		return e.Target == "/etc/passwd" && strings.Contains(e.Source, "\nada:x:1000:1000::/home/ada:/bin/sh\n")
	}
	if err != nil || !slices.ContainsFunc(plan, isPasswd) {
		t.Errorf("the plan is %v, %v", plan, err)
	}
	for _, spec := range []Spec{{User: "a:b"}, {User: "a\nb"}, {Home: "/a:b"}, {Home: "home"}} {
		if _, err := NewPlan(spec); err == nil {
			t.Errorf("%+v is accepted", spec)
		}
	}
}
