package main

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	factPrefix = "#> "
	scriptTime = 3 * time.Minute
)

//go:embed functions.sh
var functions string

// compareScript runs a script, and compares what each paragraph prints with its facts.
func compareScript(root, name, script string) (comparison, error) {
	paragraphs := strings.Split(strings.TrimSpace(script), "\n\n")
	outputs, err := runParagraphs(root, name, paragraphs)
	if err != nil {
		return comparison{}, err
	}
	var c comparison
	var updated []string
	lineNumber := 1
	for i, paragraph := range paragraphs {
		var lines, recorded []string
		for line := range strings.SplitSeq(paragraph, "\n") {
			if fact, ok := strings.CutPrefix(line, factPrefix); ok {
				recorded = append(recorded, fact)
			} else {
				lines = append(lines, line)
			}
		}
		observed := distinctLines(outputs[i])
		for _, fact := range recorded {
			if !slices.Contains(observed, fact) {
				c.broken = append(c.broken, fmt.Sprintf("%d: %s", lineNumber, fact))
			}
		}
		for _, fact := range observed {
			if !slices.Contains(recorded, fact) {
				c.added = append(c.added, fmt.Sprintf("%d: %s", lineNumber, fact))
			}
			lines = append(lines, factPrefix+fact)
		}
		updated = append(updated, strings.Join(lines, "\n"))
		lineNumber += strings.Count(paragraph, "\n") + 2
	}
	c.updated = strings.Join(updated, "\n\n") + "\n"
	return c, nil
}

func distinctLines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line != "" && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return lines
}

// runParagraphs returns the output of each. They share one shell, which starts in an
// empty directory and has none of the caller's configuration.
func runParagraphs(root, name string, paragraphs []string) ([]string, error) {
	dir, err := os.MkdirTemp("", "surface")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	functionsFile := filepath.Join(dir, ".functions.sh")
	if err := os.WriteFile(functionsFile, []byte(functions), 0o644); err != nil {
		return nil, err
	}
	// A command that prints a NUL takes each empty line's place, so the lines keep their numbers.
	script := ". " + functionsFile + "; " + strings.Join(paragraphs, "\nprintf '\\0'\n")

	ctx, cancel := context.WithTimeout(context.Background(), scriptTime)
	defer cancel()
	bash := exec.CommandContext(ctx, "bash", "-c", script, name)
	bash.Dir = dir
	bash.Env = []string{
		"PATH=" + root + "/bin:" + root + "/bin/surface:/usr/bin:/bin",
		"HOME=" + dir + "/home",
		"JAIL_CACHE_FILL=required", // a script's cache does not last long enough to repay more
		"ROOT=" + root,
		"JAIL_CGROUP_PARENT=" + os.Getenv("JAIL_CGROUP_PARENT"),
	}
	// SIGTERM lets the script stop the servers that it has started.
	bash.Cancel = func() error { return bash.Process.Signal(syscall.SIGTERM) }
	bash.WaitDelay = 10 * time.Second
	var stderr strings.Builder
	bash.Stderr = &stderr
	stdout, err := bash.Output()
	if err != nil {
		return nil, fmt.Errorf("%s failed: %w\n%s", name, err, stderr.String())
	}
	outputs := strings.Split(string(stdout), "\x00")
	if len(outputs) != len(paragraphs) {
		return nil, fmt.Errorf("%s has %d paragraphs, and gave the output of %d", name, len(paragraphs), len(outputs))
	}
	return outputs, nil
}
