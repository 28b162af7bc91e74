package judge0

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// launcher is the Bash script that runs plain text, an executable, or a script of a
// multi-file program. Its first argument is chosen here, never by the request.
const (
	launcherName = ".jail-launch.sh"
	launcher     = `case $1 in
text) exec cat text.txt ;;
executable) shift; exec ./a.out "$@" ;;
*) exec "$BASH" "$@" ;;
esac
`
)

func (l Language) usesLauncher() bool {
	return l.ID == plainText || l.ID == executable || l.ID == multiFile
}

func withoutLauncher(files []nsjail.File) []nsjail.File {
	return slices.DeleteFunc(files, func(f nsjail.File) bool { return f.Name == launcherName })
}

// prepareScript returns the name of a multi-file program's script, which is name or
// else name.sh. It removes the BOM and the CRLFs from the file, as Bash takes neither.
func prepareScript(files []nsjail.File, name string) (found string) {
	for i, f := range files {
		if f.Name == name || f.Name == name+".sh" && found == "" {
			found = f.Name
			files[i].Data = bytes.ReplaceAll(bytes.TrimPrefix(f.Data, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
		}
	}
	return found
}

// buildMultiFile runs a multi-file program's compile script, if it has one, and
// returns its output. It points cmd at the run script and the files that were built.
func buildMultiFile(ctx context.Context, rules engine.Rules, program *runner.Program, cmd *nsjail.Cmd) ([]byte, error) {
	var output bytes.Buffer
	name := prepareScript(cmd.In, "compile")
	if name != "" {
		result, err := program.Run(ctx, nsjail.Cmd{
			Args: []string{name}, In: cmd.In, Out: []nsjail.File{{Name: "."}},
			Stdout: &output, Stderr: &output, Limits: rules.Sandbox(rules.Max),
		})
		switch {
		case result.Status == "": // it did not start, or the host spoiled the run
			return nil, err
		case err != nil:
			fmt.Fprintf(&output, "\njail: %v\n", err)
		case result.Status != nsjail.OK && result.Status != nsjail.NonzeroExit:
			fmt.Fprintf(&output, "\njail: the compile script ended with %s\n", result.Status)
		}
		if err != nil || result.Status != nsjail.OK {
			return nil, &runner.CompileError{Output: output.Bytes()}
		}
		cmd.In = withoutLauncher(result.Files)
	}
	cmd.Args[0] = prepareScript(cmd.In, "run")
	if cmd.Args[0] == "" {
		return nil, engine.Invalid("additional_files has no script named run")
	}
	return output.Bytes(), nil
}
