// Command manual writes the man pages and the shell completions, from the programs'
// own definitions. Run it in the checkout, with the share directory to fill.
package main

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"text/template"

	"github.com/jail/jail/internal/describe"
)

//go:embed *.tmpl
var templateFiles embed.FS

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "manual:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 1 {
		return errors.New("usage: go run ./tools/manual SHARE")
	}
	profiles, err := builtinProfiles()
	if err != nil {
		return err
	}
	templates, err := template.New("").Funcs(manFuncs).Funcs(completionFuncs(profiles)).ParseFS(templateFiles, "*.tmpl")
	if err != nil {
		return err
	}
	write := func(file, format string, c describe.Command) error {
		var text bytes.Buffer
		if err := templates.ExecuteTemplate(&text, format+".tmpl", c); err != nil {
			return err
		}
		file = filepath.Join(args[0], file)
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			return err
		}
		return os.WriteFile(file, text.Bytes(), 0o644)
	}
	for _, name := range []string{"jail", "jaild", "jail-unpack", "jail-seccomp"} {
		program, err := describe.Load(name)
		if err != nil {
			return err
		}
		err = errors.Join(
			write("bash-completion/completions/"+name, "bash", program),
			write("zsh/site-functions/_"+name, "zsh", program),
			write("fish/vendor_completions.d/"+name+".fish", "fish", program),
		)
		for _, c := range program.All() {
			err = errors.Join(err, write("man/man1/"+pageName(c)+".1", "man", c))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// builtinProfiles reads the names from the checkout, because profiles.List would add
// the personal profiles of whoever builds the package.
func builtinProfiles() ([]string, error) {
	names, err := filepath.Glob("internal/toolchain/builtin/*.toml")
	if names == nil {
		return nil, errors.Join(errors.New("internal/toolchain/builtin holds no profile: run this in the checkout"), err)
	}
	for i, file := range names {
		names[i] = strings.TrimSuffix(filepath.Base(file), ".toml")
	}
	return names, nil
}
