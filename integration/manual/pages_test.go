// Package manual_test checks the README and the manual against the binaries and the source tree.
package manual_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/jail/jail/integration/harness"
)

const (
	repo   = "../.."
	readme = repo + "/README.md"
)

var (
	codeSpan    = regexp.MustCompile("`([^`]+)`")
	fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
)

func TestMain(m *testing.M) { harness.Main(m) }

func readFile(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func writeFile(t *testing.T, name, content string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

// manualPages returns the paths of the pages under docs.
func manualPages(t *testing.T) []string {
	t.Helper()
	pages, err := filepath.Glob(repo + "/docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("found no pages: %v", err)
	}
	return pages
}

// allPages returns the paths of the manual's pages and of the READMEs.
func allPages(t *testing.T) []string {
	t.Helper()
	return append(manualPages(t), readme, repo+"/examples/README.md")
}

// A codeBlock is a fenced block of a page.
type codeBlock struct {
	intro    string // the text since the previous block
	language string
	code     string
}

func codeBlocks(page string) []codeBlock {
	var blocks []codeBlock
	intros := fencedBlock.Split(page, -1)
	for i, match := range fencedBlock.FindAllStringSubmatch(page, -1) {
		blocks = append(blocks, codeBlock{intro: intros[i], language: match[1], code: match[2]})
	}
	return blocks
}
