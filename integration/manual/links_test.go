package manual_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	relativeLink = regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation  = regexp.MustCompile(`[^\w -]`)
)

// anchors returns the fragments by which a link can name a page's headings.
func anchors(page string) []string {
	var all []string
	for _, match := range heading.FindAllStringSubmatch(fencedBlock.ReplaceAllString(page, ""), -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(match[1]), "")
		all = append(all, strings.ReplaceAll(words, " ", "-"))
	}
	return all
}

func TestTheREADMELinksEveryPage(t *testing.T) {
	for _, page := range manualPages(t) {
		link := "(docs/" + filepath.Base(page) + ")"
		if !strings.Contains(readFile(t, readme), link) {
			t.Errorf("the README has no link %s", link)
		}
	}
}

func TestLinksLeadToPagesAndHeadings(t *testing.T) {
	for _, page := range allPages(t) {
		for _, link := range relativeLink.FindAllStringSubmatch(readFile(t, page), -1) {
			path, anchor := link[1], link[2]
			target := page
			if path != "" {
				target = filepath.Join(filepath.Dir(page), path)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(readFile(t, target)), anchor) {
				t.Errorf("%s: %s has no heading %s", page, target, anchor)
			}
		}
	}
}
