package programs_test

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

// A shell loop that reads lines from a file and runs jail for each depends on it.
func TestV8AFileOnStdinIsLeftWhereTheProgramStopped(t *testing.T) {
	name := filepath.Join(t.TempDir(), "lines")
	if err := os.WriteFile(name, []byte("one\ntwo\nthree\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	stdin, err := os.Open(name)
	if err != nil {
		t.Fatal(err)
	}
	defer stdin.Close()
	for _, step := range [][2]string{{"read line; echo $line", "one\n"}, {":", ""}, {"read line; echo $line", "two\n"}} {
		result := harness.Run(t, nsjail.Config{}, nsjail.Cmd{Args: []string{"sh", "-c", step[0]}, Stdin: stdin})
		if string(result.Stdout) != step[1] {
			t.Fatalf("%q printed %q, want %q", step[0], result.Stdout, step[1])
		}
	}
	if rest, err := io.ReadAll(stdin); err != nil || string(rest) != "three\n" {
		t.Errorf("the caller is left with %q, %v", rest, err)
	}
}
