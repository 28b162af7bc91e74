// Command surface checks that what users rely on is still as api/ records it. Run it
// through `make check-surface`, which builds what it needs. A fact that is removed or
// changed always fails. A new one fails until `make surface` records it.
//
// # The Go API
//
// api/go.txt holds the public declarations as Go source. They are type-checked and
// compared with the packages by golang.org/x/exp/apidiff. The usual baselines do not
// serve: a tag is missing from a shallow clone, and export data is binary, holds private
// names and a copy of the standard library's types, and has a format that changes with
// Go. Source has none of these faults, and an addition to it can be read in a review.
//
// # Everything else
//
// Each api/*.sh is a Bash script that uses the built programs as a user would, so it
// knows nothing of how they are written. Beneath each paragraph, the lines that start
// with "#> " are the facts that it printed, in any order. To hold something new, add a
// paragraph that prints it on every host, and run `make surface`. The scripts' shared
// functions are in functions.sh, beside this file.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/goccy/go-yaml"
)

func main() {
	record := flag.Bool("record", false, "add the new facts to api/")
	convert := flag.Bool("yaml-to-json", false, "only convert standard input, for the scripts")
	flag.Parse()
	var err error
	if *convert {
		err = yamlToJSON()
	} else {
		err = check(".", *record)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "surface:", err)
		os.Exit(1)
	}
}

// A comparison says how the present differs from one file of api/.
type comparison struct {
	broken, added []string
	updated       string // the file's text, with the present facts
}

// check compares the checkout at root with its api/. It records nothing unless every
// recorded fact holds.
func check(root string, record bool) error {
	root, err := filepath.Abs(root)
	if err != nil {
		return err
	}
	files, err := filepath.Glob(filepath.Join(root, "api", "*.sh"))
	if err != nil {
		return err
	}
	files = append(files, filepath.Join(root, "api", "go.txt"))

	// Side by side, because some scripts wait for a time limit.
	results, errs := make([]comparison, len(files)), make([]error, len(files))
	var running sync.WaitGroup
	for i, file := range files {
		running.Go(func() { results[i], errs[i] = compare(root, file) })
	}
	running.Wait()

	broken, added := "", ""
	for i, result := range results {
		name := "api/" + filepath.Base(files[i])
		broken += list("- "+name, result.broken)
		added += list("+ "+name, result.added)
	}
	var differences error
	if broken != "" {
		differences = fmt.Errorf("users rely on the facts marked -, so restore them:%s%s", broken, added)
	} else if added != "" && !record {
		differences = fmt.Errorf("these facts are new; if they are to stay for good, run `make surface`:%s", added)
	}
	if err := errors.Join(errors.Join(errs...), differences); err != nil {
		return err
	}
	for i, result := range results {
		if len(result.added) == 0 {
			continue
		}
		if err := os.WriteFile(files[i], []byte(result.updated), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func compare(root, file string) (comparison, error) {
	recorded, err := os.ReadFile(file)
	if err != nil {
		return comparison{}, err
	}
	if strings.HasSuffix(file, ".sh") {
		return compareScript(root, "api/"+filepath.Base(file), string(recorded))
	}
	return compareGo(root, string(recorded))
}

func list(prefix string, facts []string) (lines string) {
	for _, fact := range facts {
		lines += "\n" + prefix + ":" + fact
	}
	return lines
}

func yamlToJSON() error {
	data, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	data, err = yaml.YAMLToJSON(data)
	if err != nil {
		return err
	}
	_, err = os.Stdout.Write(data)
	return err
}
