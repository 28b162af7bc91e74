package main

import (
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
)

// Whole submissions are timed from the source to the verdict, with warm caches. Each
// contender is a function that judges a new variant of a solution, and panics unless
// that is accepted.

const (
	testCount = 30

	plainName    = "compiler and exec loop"
	judgeCLIName = "jail judge"
	judgeAPIName = "POST /v1/judge"
)

// judgePlainly is the baseline: the compiler, and an exec loop that compares tokens.
func judgePlainly(dir string, s solution, tests []test) func() {
	tools := findToolchain(s.language)
	return func() {
		work := writeFiles(dir, map[string]string{s.file: fresh(s.file)})
		if s.compile != "" {
			output(tools.command(work, s.compile))
		}
		for _, t := range tests {
			cmd := tools.command(work, s.run)
			cmd.Stdin = strings.NewReader(t.Input)
			if got := output(cmd); !slices.Equal(strings.Fields(got), strings.Fields(t.Answer)) {
				log.Panicf("%s wrote %q for %q", s.file, got, t.Answer)
			}
		}
	}
}

// judgeByCLI runs jail judge on a problem of the given files.
func judgeByCLI(dir string, s solution, problem map[string]string, flags ...string) func() {
	problemDir := writeFiles(dir, problem)
	return func() {
		work := writeFiles(dir, map[string]string{s.file: fresh(s.file)})
		output(exec.Command(jailPath, slices.Concat([]string{"judge"}, flags, []string{problemDir, filepath.Join(work, s.file)})...))
	}
}

// A program is as /v1/judge takes it.
type program struct {
	Language string              `json:"language"`
	Code     string              `json:"code"`
	Files    []map[string]string `json:"files,omitempty"`
}

type judgeRequest struct {
	program
	Tests      []test   `json:"tests"`
	Checker    *program `json:"checker,omitempty"`
	Interactor *program `json:"interactor,omitempty"`
}

// judgeByAPI sends the request to jaild, with the solution as its program.
func judgeByAPI(url string, s solution, request judgeRequest) func() {
	return func() {
		request := request // several clients may call this at once
		request.program = program{Language: s.language, Code: fresh(s.file)}
		answer := post(url+"/v1/judge", string(must(json.Marshal(request))), `"verdict"`)
		var result struct {
			Verdict string
			Tests   []struct{}
		}
		check(json.Unmarshal(answer, &result))
		if result.Verdict != "AC" || len(result.Tests) != len(request.Tests) {
			log.Panicf("%s got %.2000s", s.file, answer)
		}
	}
}

// startJaild offers only the languages that are needed, so that it fills no other
// language's cache during a measurement. Theirs are warmed before it starts.
func startJaild(dir string, languages ...string) (url string, stop func()) {
	output(exec.Command(jailPath, append([]string{"cache", "warm"}, languages...)...))
	args := []string{"serve", "--listen", "127.0.0.1:0", "--data", filepath.Join(dir, "data")}
	for _, language := range languages {
		args = append(args, "--lang", language)
	}
	return startServer(dir, exec.Command(jailPath+"d", args...))
}

// raceSubmissions warms the caches with a problem of one test, and then times the whole problem.
func raceSubmissions(title string, rounds int, contenders func([]test) []contender) map[string]samples {
	for _, c := range contenders(smallTests(1)) {
		c.run()
	}
	return raceWarm(title, rounds, 50*time.Millisecond, contenders(smallTests(testCount))...)
}

// submission returns the section for one solution. jail may take ratio times as long
// as the baseline, or slackMS longer if that is more.
func submission(title string, s solution, rounds int, ratio, slackMS float64) func() {
	return func() {
		dir := must(os.MkdirTemp("", "jail-bench"))
		defer os.RemoveAll(dir)
		url, stop := startJaild(dir, s.language)
		defer stop()
		times := raceSubmissions(fmt.Sprintf("%s, %d tests", title, testCount), rounds, func(tests []test) []contender {
			return []contender{
				timed(plainName, judgePlainly(dir, s, tests)),
				timed(judgeCLIName, judgeByCLI(dir, s, testFiles("", tests))),
				timed(judgeAPIName, judgeByAPI(url, s, judgeRequest{Tests: tests})),
			}
		})
		fmt.Println("  tools:", strings.Join(slices.Sorted(maps.Values(findToolchain(s.language))), " "))
		plain, limit := times[plainName].p50(), ratio
		if slackMS > 0 {
			limit = max(ratio, math.Floor(1000*(plain+slackMS)/plain)/1000)
		}
		for _, name := range []string{judgeCLIName, judgeAPIName} {
			atMost(title+": "+name+" against no sandbox", times[name].p50()/plain, limit)
		}
	}
}

// problemPrograms measures what a problem's own C++ program adds once jail has seen it.
// The solution is in C, so that no long compile of its own can hide that program's.
func problemPrograms() {
	dir := must(os.MkdirTemp("", "jail-bench"))
	defer os.RemoveAll(dir)
	url, stop := startJaild(dir, "c", "cpp")
	defer stop()
	// The header goes by the name testlib.h, which jail looks for beside a checker.
	header := sourceOf("compare.h")
	onDisk := func(file string) string {
		return filepath.Join(writeFiles(dir, map[string]string{file: sourceOf(file), "testlib.h": header}), file)
	}
	inRequest := func(file string) *program {
		return &program{"cpp", sourceOf(file), []map[string]string{{"name": "testlib.h", "content": header}}}
	}
	added := []struct{ name, base string }{
		{judgeCLIName + ", checker", judgeCLIName},
		{judgeCLIName + ", Kattis validator", judgeCLIName},
		{judgeCLIName + ", interactor", judgeCLIName},
		{judgeAPIName + ", checker", judgeAPIName},
		{judgeAPIName + ", interactor", judgeAPIName},
	}
	title := fmt.Sprintf("C, %d tests, with a problem's program in C++", testCount)
	times := raceSubmissions(title, 5, func(tests []test) []contender {
		pairs, kattis := testFiles("", tests), testFiles("data/secret/", tests)
		kattis["problem.yaml"] = "problem_format_version: 2025-09\nname: Ranks\nlimits:\n  time_limit: 2\n"
		kattis["output_validator/validator.cpp"] = sourceOf("validator.cpp")
		kattis["output_validator/testlib.h"] = header
		return []contender{
			timed(judgeCLIName, judgeByCLI(dir, cSolution, pairs)),
			timed(added[0].name, judgeByCLI(dir, cSolution, pairs, "--checker", onDisk("checker.cpp"))),
			timed(added[1].name, judgeByCLI(dir, cSolution, kattis)),
			timed(added[2].name, judgeByCLI(dir, cSolution, pairs, "--interactor", onDisk("interactor.cpp"))),
			timed(judgeAPIName, judgeByAPI(url, cSolution, judgeRequest{Tests: tests})),
			timed(added[3].name, judgeByAPI(url, cSolution, judgeRequest{Tests: tests, Checker: inRequest("checker.cpp")})),
			timed(added[4].name, judgeByAPI(url, cSolution, judgeRequest{Tests: tests, Interactor: inRequest("interactor.cpp")})),
		}
	})
	for _, a := range added {
		atMost(a.name+": seconds added", (times[a.name].p50()-times[a.base].p50())/1000, 0.3)
	}
}

// submissionRate judges a mix of languages on all CPUs, with one client for each.
func submissionRate() {
	dir := must(os.MkdirTemp("", "jail-bench"))
	defer os.RemoveAll(dir)
	url, stop := startJaild(dir, "cpp", "python", "java")
	defer stop()
	clients := runtime.NumCPU()
	tens := (clients + 1) / 2
	// The longest come first, so that no CPU waits long for another's last submission.
	mix := slices.Concat(
		slices.Repeat([]solution{javaSolution}, tens),
		slices.Repeat([]solution{bitsSolution}, 7*tens),
		slices.Repeat([]solution{pythonSolution}, 2*tens))
	batch := func(name string, judge func(solution, []test) func()) contender {
		judges := map[solution]func(){}
		for _, s := range slices.Compact(slices.Clone(mix)) {
			judge(s, smallTests(1))() // to warm the caches
			judges[s] = judge(s, smallTests(testCount))
		}
		return timed(name, func() {
			queue := make(chan solution)
			var group sync.WaitGroup
			for range clients {
				group.Go(func() {
					for s := range queue {
						judges[s]()
					}
				})
			}
			for _, s := range mix {
				queue <- s
			}
			close(queue)
			group.Wait()
		})
	}
	title := fmt.Sprintf("%d submissions from %d clients: 7 in 10 are C++, 2 Python, 1 Java", len(mix), clients)
	times := raceWarm(title, 3, 50*time.Millisecond,
		batch(plainName, func(s solution, tests []test) func() { return judgePlainly(dir, s, tests) }),
		batch(judgeAPIName, func(s solution, tests []test) func() { return judgeByAPI(url, s, judgeRequest{Tests: tests}) }))
	rate := func(name string) float64 { return 1000 * float64(len(mix)) / times[name].p50() }
	fmt.Printf("  submissions a second: %.2f with no sandbox, %.2f through jaild\n", rate(plainName), rate(judgeAPIName))
	atLeast("Submissions a second: jaild against no sandbox", rate(judgeAPIName)/rate(plainName), 2)
}
