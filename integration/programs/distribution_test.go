package programs_test

import (
	"os"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

func TestV8TheDistributionIsNamed(t *testing.T) {
	want, err := os.ReadFile("/etc/os-release")
	if err != nil {
		t.Skip(err)
	}
	harness.WantOutput(t, harness.Jail(t, "run", "cat", "/etc/os-release"), string(want))
}

func TestV8ProgramsFindTheirOwnData(t *testing.T) {
	harness.SkipInVM(t)
	const plot = `import matplotlib.pyplot as p; p.plot([1, 4]); p.title("a"); p.savefig("p.png"); print("saved")`
	for name, c := range map[string]struct {
		data, script, want string
	}{
		"matplotlib": {"/etc/matplotlibrc", "/usr/bin/python3 -c '" + plot + "'", "saved"},
		"mono":       {"/usr/bin/mcs", `echo 'class A { static void Main() { System.Console.Write(6*7); } }' >a.cs; mcs a.cs; mono a.exe`, "42"},
		"ghc":        {"/usr/bin/ghc", "ghc-pkg field base name", "name: base"},
		"fpc":        {"/usr/bin/fpc", "echo 'uses math; begin write(max(42, 1)) end.' >a.pas; fpc a.pas >/dev/null; ./a", "42"},
		"r":          {"/usr/bin/Rscript", "Rscript -e 'cat(6*7)'", "42"},
		"chromium":   {"/etc/chromium.d", "chromium --version", "Chromium"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if _, err := os.Stat(c.data); err != nil {
				t.Skip(err)
			}
			if got := harness.Jail(t, "run", "--timeout", "5m", "sh", "-ec", c.script); got.Exit != 0 || !strings.Contains(got.Stdout, c.want) {
				t.Errorf("%+v", got)
			}
		})
	}
}
