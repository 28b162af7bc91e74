package toolchain

import (
	"strings"
	"testing"
)

func TestNoTwoNamesShareAUsualID(t *testing.T) {
	owners := map[int]string{}
	for name, usual := range UsualJudge0() {
		for _, id := range usual.IDs {
			if other, taken := owners[id]; taken {
				t.Errorf("%s and %s have %d", name, other, id)
			}
			owners[id] = name
		}
	}
	for _, p := range builtins() {
		if _, listed := notBuiltIn[p.Name]; listed {
			t.Errorf("the ids of %s belong in its profile", p.Name)
		}
	}
}

func TestAnotherLanguageInheritsNothingOfJudge0(t *testing.T) {
	ownDir(t)
	p := loadOwn(t, "groovy", "extends = 'java'\nsource.extensions = ['.groovy']\njudge0.ids = [500]")
	equal(t, p.Judge0, Judge0{IDs: []int{500}, Name: "groovy", SourceFile: "main.groovy"})
}

func TestBadJudge0Keys(t *testing.T) {
	ownDir(t)
	for text, reason := range map[string]string{
		"extends = 'c'\njudge0.ids = 50":                            "a list of numbers",
		"extends = 'c'\njudge0.ids = ['50']":                        "a list of numbers",
		"extends = 'c'\njudge0.ids = [0]":                           "a list of numbers",
		"extends = 'c'\njudge0.ids = [89]":                          "no languages",
		"extends = 'c'\njudge0 = {ids = [1], source_file = 'a.py'}": "source.extensions",
		"extends = 'c'\njudge0.source_file = '../a.c'":              "within /box",
		"description = ''\njudge0.ids = [1]":                        "[source]",
	} {
		_, err := Load(write(t, t.TempDir()+"/p.toml", text))
		if err == nil || !strings.Contains(err.Error(), reason) || !strings.Contains(err.Error(), "p.toml:2") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
