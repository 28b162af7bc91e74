package images_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jail/jail/image"
	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/integration/harness/oci"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// Later releases must read this store as it is.
func TestFormat1IsRead(t *testing.T) {
	harness.SkipInVM(t)
	oci.NewStore(t)
	const id = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
	harness.WriteFile(t, storeDir(), "names/c6e8f0f96e0c271012b63beca235f31702beabf42448e200cee028f36365bf1e",
		`{"name":"docker.io/library/app:1","id":"sha256:`+id+`"}`)
	harness.WriteFile(t, storeDir(), id+"/image.json",
		`{"size_bytes":2048,"env":["A=b"],"workdir":"/bin","entrypoint":["sh","-c"],"cmd":["echo $A $PWD"]}`)
	harness.NoError(t, os.Rename(pull(t, withBash(t, nil).Write(t)), filepath.Join(storeDir(), id, "root")))
	for _, name := range []string{"app:1", id[:12], "sha256:" + id} {
		harness.WantOutput(t, harness.Jail(t, "run", "--image", name), "b /bin\n")
	}
	if got := harness.Jail(t, "image", "list"); !strings.Contains(strings.Join(strings.Fields(got.Stdout), " "), "0123456789ab 2 KiB docker.io/library/app:1") {
		t.Errorf("the list is %+v", got)
	}
}

func TestTwoPullsAtOnceUnpackOnce(t *testing.T) {
	oci.NewStore(t)
	name := marked(t, "once").Write(t)
	var unpackers atomic.Int32
	secondWaits := make(chan struct{})
	options := func() image.Options {
		var first sync.Once
		return image.Options{
			Waiting:  func() { close(secondWaits) },
			Progress: func(int64, int64) { first.Do(func() { unpackers.Add(1); <-secondWaits }) },
		}
	}
	var pulls sync.WaitGroup
	for range 2 {
		pulls.Go(func() {
			if _, err := image.Pull(t.Context(), name, options()); err != nil {
				t.Error(err)
			}
		})
	}
	pulls.Wait()
	if unpackers.Load() != 1 {
		t.Errorf("%d pulls unpacked it", unpackers.Load())
	}
	wantMark(t, name, "once")
}

func TestACanceledPullLeavesNothing(t *testing.T) {
	harness.SkipInVM(t)
	storeWithOneImage(t)
	before := describe(t, storeDir())
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := image.Pull(ctx, withBash(t, nil).Write(t), image.Options{Progress: func(done, total int64) {
		if done > total/2 {
			cancel()
		}
	}})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("the error is %v", err)
	}
	wantFiles(t, describe(t, storeDir()), before)
}

func TestAnImageInUseStays(t *testing.T) {
	oci.NewStore(t)
	l := oci.Layout(t.TempDir())
	name := l.List(t, l.Add(t, withBash(t, nil, file("mark", "old"))))
	pull(t, name)
	sandbox := harness.NewSandbox(t, nsjail.Config{Image: name})
	if err := image.Remove(t.Context(), name); !errors.Is(err, image.ErrInUse) {
		t.Errorf("the error is %v", err)
	}
	harness.WantMessage(t, harness.Jail(t, "image", "remove", name), 125, "is in use")

	// The name moves on, and the sandbox keeps its files.
	l.List(t, l.Add(t, withBash(t, nil, file("mark", "new"))))
	harness.WantOutput(t, harness.Jail(t, "run", "--image", name, "sh", "-c", "echo $(</mark)"), "new\n")
	harness.WantStdout(t, harness.RunIn(t, sandbox, harness.Shell("echo $(</mark)")), "old\n")
	wantNames(t, nil, []string{name})

	harness.NoError(t, sandbox.Close())
	harness.WantOutput(t, harness.Jail(t, "image", "remove", name), "")
	wantFiles(t, describe(t, storeDir()), map[string]string{"names": "drwx------"})
	harness.WantMessage(t, harness.Jail(t, "image", "remove", name), 125, "is not in the image store")
}

func TestARunnerKeepsItsImageThroughAPull(t *testing.T) {
	harness.SkipInVM(t)
	oci.NewStore(t)
	l := oci.Layout(t.TempDir())
	r := runner.New(runner.Options{Config: nsjail.Config{Image: "oci:" + string(l)}})
	defer r.Close()
	pull(t, l.List(t, l.Add(t, withBash(t, nil, file("mark", "old")))))
	program, err := r.Compile(t.Context(), runner.Source{Language: "bash", Files: []nsjail.File{{Data: []byte("echo $(</mark)")}}})
	harness.NoError(t, err)
	pull(t, l.List(t, l.Add(t, marked(t, "new"))))
	result, err := program.Run(t.Context(), nsjail.Cmd{})
	harness.NoError(t, err)
	harness.WantStdout(t, result, "old\n")
	harness.NoError(t, r.Close())
	harness.NoError(t, image.Remove(t.Context(), "oci:"+string(l)))
	wantNames(t)
}

func TestAnImageGoesWithItsLastName(t *testing.T) {
	oci.NewStore(t)
	built := marked(t, "shared")
	names := []string{built.Write(t), built.Write(t), built.Write(t)}
	for _, name := range names {
		pull(t, name)
	}
	wantNames(t, names)
	harness.NoError(t, os.RemoveAll(strings.TrimPrefix(names[0], "oci:")))
	harness.NoError(t, image.Remove(t.Context(), names[0]))
	wantNames(t, names[1:])
	harness.NoError(t, image.Remove(t.Context(), oci.Digest(built.ConfigFile(t))[7:19]))
	wantFiles(t, describe(t, storeDir()), map[string]string{"names": "drwx------"})
}

func TestADamagedRecordIsReplaced(t *testing.T) {
	harness.SkipInVM(t)
	oci.NewStore(t)
	name := withBash(t, nil).Write(t)
	harness.WriteFile(t, filepath.Dir(pull(t, name)), "image.json", "{")
	harness.WantMessage(t, harness.Jail(t, "image", "list", "--json"), 125, "image.json is damaged")
	harness.WantOutput(t, harness.Jail(t, "run", "--image", name, "sh", "-c", "echo mended"), "mended\n")
}

func TestNoSandboxCanChangeTheStore(t *testing.T) {
	harness.SkipInVM(t)
	home := oci.NewStore(t)
	harness.WantOutput(t, harness.Jail(t, "run", "--rw", home, "true"), "") // There is no store yet.
	name := withBash(t, nil).Write(t)
	for _, dir := range []string{home, pull(t, name) + "/bin"} {
		for _, flag := range []string{"--rw", "--cow"} {
			harness.WantMessage(t, harness.Jail(t, "run", flag, dir, "true"), 125, "could change the images", "--allow-sensitive")
			harness.WantMessage(t, harness.Jail(t, "run", flag, dir, "--allow-sensitive", "--image", name, "sh"), 125, "could change its image")
		}
	}
	harness.WantOutput(t, harness.Jail(t, "run", "--rw", home, "--allow-sensitive", "true"), "")

	harness.NoError(t, os.Chmod(storeDir(), 0o777))
	harness.WantMessage(t, harness.Jail(t, "run", "--image", name, "sh"), 125, "other users can write", "XDG_DATA_HOME")
}

func TestDoctorLooksAtTheStore(t *testing.T) {
	harness.SkipInVM(t)
	home := oci.NewStore(t)
	for _, want := range []string{"ok images --image can unpack into " + storeDir(), "warn images other users can write to " + home} {
		if got := harness.Jail(t, "doctor"); !strings.Contains(strings.Join(strings.Fields(got.Stdout), " "), want) {
			t.Errorf("the checklist lacks %q:\n%s", want, got.Stdout)
		}
		wantFiles(t, describe(t, home), map[string]string{})
		harness.NoError(t, os.Chmod(home, 0o777))
	}
}

func TestOnlyTheFirstRunNeedsTheHelper(t *testing.T) {
	harness.SkipInVM(t)
	oci.NewStore(t)
	alone := harness.WriteProgram(t, t.TempDir(), "jail", harness.ReadFile(t, harness.Binary(t, "jail")))
	name := withBash(t, nil).Write(t)
	run := func() harness.Outcome {
		cmd := harness.Command(t, "run", "--image", name, "sh", "-c", "echo ran")
		cmd.Path, cmd.Env = alone, append(os.Environ(), "PATH=/nowhere")
		return harness.Finish(t, cmd)
	}
	harness.WantMessage(t, run(), 125, "needs jail-unpack", "go install")
	pull(t, name)
	harness.WantOutput(t, run(), "ran\n")
}

func TestAnImageThatIsRemovedAfterItsUnpackingIsUnpackedAgain(t *testing.T) {
	harness.SkipInVM(t)
	for removals, ran := range map[int]bool{1: true, 100: false} {
		oci.NewStore(t)
		dir, name := t.TempDir(), withBash(t, nil).Write(t)
		jail := harness.WriteProgram(t, dir, "jail", harness.ReadFile(t, harness.Binary(t, "jail")))
		harness.WriteProgram(t, dir, "jail-unpack", fmt.Sprintf(
			"#!/bin/sh -e\n'%s' \"$@\"\necho >>\"$0.calls\"\n[ $(wc -l <\"$0.calls\") -gt %d ] || '%s' image remove '%s'\n",
			harness.Binary(t, "jail-unpack"), removals, jail, name))
		cmd := harness.Command(t, "run", "--image", name, "sh", "-c", "echo ran")
		cmd.Path = jail
		if outcome := harness.Finish(t, cmd); ran {
			harness.WantOutput(t, outcome, "ran\n")
		} else {
			harness.WantMessage(t, outcome, 125, "is not in the image store")
		}
	}
}
