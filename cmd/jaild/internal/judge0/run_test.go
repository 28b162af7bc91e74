package judge0

import (
	"errors"
	"syscall"
	"testing"
	"time"

	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/nsjail"
)

func TestLimitsAreConverted(t *testing.T) {
	for members, change := range map[string]func(*nsjail.Limits){
		``: func(*nsjail.Limits) {},
		`"cpu_time_limit": 0.25, "cpu_extra_time": 0.5`: func(l *nsjail.Limits) { l.CPUTime = 750 * time.Millisecond },
		`"cpu_time_limit": 0.0001, "cpu_extra_time": 0`: func(l *nsjail.Limits) { l.CPUTime = time.Millisecond },
		`"cpu_time_limit": 49, "cpu_extra_time": 5`:     func(l *nsjail.Limits) { l.CPUTime = 50 * time.Second },
		`"cpu_time_limit": 0`:                           func(l *nsjail.Limits) { l.CPUTime = 50 * time.Second },
		`"stack_limit": 1`:                              func(l *nsjail.Limits) { l.Stack = 128 << 10 },
		`"stack_limit": 0`:                              func(l *nsjail.Limits) { l.Stack = 400 << 20 },
		`"max_file_size": 0`:                            func(l *nsjail.Limits) { l.Output = 4 << 20 },
	} {
		t.Run(members, func(t *testing.T) {
			want := nsjail.Limits{WallTime: 10 * time.Second, CPUWait: 160 * time.Second, CPUTime: 6 * time.Second, Memory: 128000 << 10, Stack: 64000 << 10, Output: 1 << 20, Pids: 60}
			change(&want)
			cmd, err := submission(t, members).command(testRules)
			must(t, err)
			wantEqual(t, cmd.Limits, want)
		})
	}
}

func TestAStricterWorkerRefuses(t *testing.T) {
	stricter := testRules
	stricter.Max.CPUTimeMS = 4999
	_, err := submission(t, "").command(stricter)
	if _, invalid := errors.AsType[engine.Invalid](err); !invalid {
		t.Errorf("got %v", err)
	}
}

func TestArgumentsAreSplitButNotExpanded(t *testing.T) {
	cmd, err := submission(t, `"command_line_arguments": "a 'b c' d\\ e $HOME * ;"`).command(testRules)
	must(t, err)
	wantEqual(t, cmd.Args, []string{"a", "b c", "d e", "$HOME", "*", ";"})
}

func TestStatuses(t *testing.T) {
	signaled := func(signal syscall.Signal) nsjail.Result {
		return nsjail.Result{Status: nsjail.Signaled, Signal: signal}
	}
	printed := func(text string) nsjail.Result { return nsjail.Result{Status: nsjail.OK, Stdout: []byte(text)} }
	notAProgram := nsjail.Result{Status: nsjail.NonzeroExit, ExitCode: 126, Stderr: []byte("a.out: Exec format error")}
	for name, c := range map[string]struct {
		members string
		result  nsjail.Result
		want    Status
		message string
	}{
		"nothing expected":   {``, printed("a"), Status{3, "Accepted"}, ""},
		"space at the ends":  {`"expected_output": "a \nb"`, printed("a\r\nb\t\n\n"), Status{3, "Accepted"}, ""},
		"space at the start": {`"expected_output": "a"`, printed(" a"), Status{4, "Wrong Answer"}, ""},
		"a line between":     {`"expected_output": "a\nb"`, printed("a\n\nb"), Status{4, "Wrong Answer"}, ""},
		"no output expected": {`"expected_output": ""`, printed("a"), Status{4, "Wrong Answer"}, ""},
		"at the CPU limit":   {``, nsjail.Result{Status: nsjail.OK, CPUTime: 5 * time.Second}, Status{3, "Accepted"}, ""},
		"in the extra time":  {``, nsjail.Result{Status: nsjail.OK, CPUTime: 5*time.Second + 1}, Status{5, "Time Limit Exceeded"}, "Time limit exceeded"},
		"no CPU limit":       {`"cpu_time_limit": 0`, nsjail.Result{Status: nsjail.OK, CPUTime: time.Second}, Status{3, "Accepted"}, ""},
		"CPU time":           {``, nsjail.Result{Status: nsjail.CPUTimeLimit}, Status{5, "Time Limit Exceeded"}, "Time limit exceeded"},
		"wall time":          {``, nsjail.Result{Status: nsjail.WallTimeLimit}, Status{5, "Time Limit Exceeded"}, "Time limit exceeded (wall clock)"},
		"memory":             {``, nsjail.Result{Status: nsjail.MemoryLimit}, Status{12, "Runtime Error (Other)"}, "Memory limit exceeded"},
		"output":             {``, nsjail.Result{Status: nsjail.OutputLimit}, Status{8, "Runtime Error (SIGXFSZ)"}, "Output limit exceeded"},
		"a forbidden call":   {``, nsjail.Result{Status: nsjail.ForbiddenSyscall, Syscall: "bpf"}, Status{12, "Runtime Error (Other)"}, "Forbidden system call bpf"},
		"SIGSEGV":            {``, signaled(syscall.SIGSEGV), Status{7, "Runtime Error (SIGSEGV)"}, "Caught fatal signal 11"},
		"SIGXFSZ":            {``, signaled(syscall.SIGXFSZ), Status{8, "Runtime Error (SIGXFSZ)"}, "Caught fatal signal 25"},
		"SIGFPE":             {``, signaled(syscall.SIGFPE), Status{9, "Runtime Error (SIGFPE)"}, "Caught fatal signal 8"},
		"SIGABRT":            {``, signaled(syscall.SIGABRT), Status{10, "Runtime Error (SIGABRT)"}, "Caught fatal signal 6"},
		"SIGKILL":            {``, signaled(syscall.SIGKILL), Status{12, "Runtime Error (Other)"}, "Caught fatal signal 9"},
		"an exit status":     {``, notAProgram, Status{11, "Runtime Error (NZEC)"}, "Exited with error status 126"},
		"no executable":      {`"language_id": 44`, notAProgram, Status{14, "Exec Format Error"}, "Exec format error"},
		"canceled":           {``, nsjail.Result{Status: nsjail.Canceled}, Status{13, "Internal Error"}, "The run was canceled"},
	} {
		t.Run(name, func(t *testing.T) {
			o := submission(t, c.members).outcomeOf(c.result)
			wantEqual(t, Statuses[o.StatusID-1], c.want)
			wantEqual(t, o.Message, c.message)
			wantEqual(t, [][]byte{o.Stdout, o.Stderr}, [][]byte{c.result.Stdout, c.result.Stderr})
			want := []*int{&c.result.ExitCode, nil}
			if c.result.Signal != 0 {
				want = []*int{nil, new(int(c.result.Signal))}
			}
			wantEqual(t, []*int{o.ExitCode, o.ExitSignal}, want)
		})
	}
}

func TestMultiFileScriptsAreFoundAndCleaned(t *testing.T) {
	for want, names := range map[string][][]string{
		"run":    {{"run"}, {"run.sh", "run"}, {"run", "run.sh"}},
		"run.sh": {{"compile", "run.sh"}},
		"":       {{"a/run", "run.py"}},
	} {
		for _, names := range names {
			var files []nsjail.File
			for _, name := range names {
				files = append(files, nsjail.File{Name: name})
			}
			wantEqual(t, prepareScript(files, "run"), want)
		}
	}
	const windows = "\ufeffa\r\nb\r\n"
	files := []nsjail.File{{Name: "run", Data: []byte(windows)}, {Name: "data", Data: []byte(windows)}}
	prepareScript(files, "run")
	wantEqual(t, []string{string(files[0].Data), string(files[1].Data)}, []string{"a\nb\n", windows})
}
