package judging_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
)

func TestAFailedSolutionKeepsItsVerdictWhenTheInteractorGoesOn(t *testing.T) {
	const flood, spin, sleep, drain = "yes", "while :; do :; done", "sleep 1000", "cat >/dev/null"
	problem := interactiveProblem(t, "time_limit: 1",
		flood+"\n"+flood,
		flood+"\n"+sleep,
		drain+"\n"+flood,
		"read x\nread x; "+sleep,
		"exit 1\n"+flood,
		"exit 1\n"+sleep,
	)
	began := time.Now()
	r := judged(t, 1, "--timeout=500ms", "--jobs=6", problem, shell(t, evalInput))[0]
	expect(t, r, "TLE TLE TLE TLE RE RE", "wall time limit of 500ms")
	if took := time.Since(began); took > time.Minute {
		t.Errorf("it took %v, which is all of an interactor's time", took)
	}

	// Here the interactor uses up its CPU time during the short wait.
	problem = interactiveProblem(t, "validation_time: 1", "exit 1\n"+spin)
	expect(t, judged(t, 1, problem, shell(t, evalInput))[0], "RE")
}

func TestTwoTalkersEndAtTheWallLimit(t *testing.T) {
	harness.Need(t, "python3")
	talker := source(t, "talker.py", `while 1: print("x" * 999)`)
	problem := cases("", "").dir(t)
	expect(t, judged(t, 1, "--cpu-time=0.5", "--timeout=500ms", "--interactor", talker, problem, talker)[0], "TLE", "wall time limit")

	link := filepath.Join(t.TempDir(), "link.py")
	harness.NoError(t, os.Symlink(talker, link))
	notJudged(t, "holds tests or the checker", "--interactor", talker, problem, link)
}

func TestWhatTheInteractorMakesOfAFailedSolution(t *testing.T) {
	const think = "for ((i = 0; i < 20000; i++)); do :; done; "
	problem := interactiveProblem(t, "time_limit: 1",
		// It rejects what the solution said before it failed.
		"echo wrong; exit 1\n"+think+"read x && exit 43",
		"read x; exit 1\necho wrong; "+think+"exit 43",
		// It rejects only the end of its input.
		"echo right; exit 1\n"+think+"read x; read x || exit 43",
		"echo right; exit 1\n"+think+"read x && exit 42",
		"exit 1\nread x || exit 1",
	)
	expect(t, judged(t, 125, problem, shell(t, evalInput))[0], "WA WA RE RE JE")
}
