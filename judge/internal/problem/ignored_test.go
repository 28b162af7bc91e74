package problem

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestIgnoredFiles(t *testing.T) {
	const pairs, pack = "1.in 1.out ", "problem.yaml data/secret/1.in data/secret/1.ans "
	for files, want := range map[string]string{
		pairs + "test3.txt result3.txt":         "{[result3.txt test3.txt] 2}",
		pairs + "more/3.INN more/3.ot":          "{[more/3.INN more/3.ot] 2}",
		pairs + "test3/stdin week1/plan.txt":    "{[test3/stdin] 1}",
		pairs + "t1 t2 t3 t4 t5 t6":             "{[t1 t2 t3 t4] 6}",
		pack + "data/secret/3.inn 4.in":         "{[data/secret/3.inn 4.in] 2}",
		pack + "data/secret/1.txt data/gen2.py": "{[] 0}",
		pairs + "1.ans 1.desc 1.in.bak sol2.CPP gen1.py README2.txt statement-v2.txt p1.pdf fig1.png list.txt submissions/a/2.txt": "{[] 0}",
	} {
		if p, err := load(strings.Fields(files)...); err != nil || fmt.Sprint(p.Ignored) != want {
			t.Errorf("%s: got %v, %v, want %s", files, p.Ignored, err, want)
		}
	}
}

func TestPlainPairsAreHintedAtOnlyWhereThereAreAny(t *testing.T) {
	for files, want := range map[string]bool{
		"problem.yaml 1.in 1.out":                        true,
		"problem.yaml:{time_limit:1} t/1.in t/1.out":     true,
		"problem.yaml data/1.in data/1.out":              true,
		"problem.yml 1.in 1.out":                         true,
		"problem.yaml":                                   false,
		"problem.yaml 1.in data/secret/1.in":             false,
		"problem.yml data/sample/1.in data/sample/1.ans": false,
	} {
		if _, err := load(strings.Fields(files)...); err == nil || errors.As(err, new(plainPairsError)) != want {
			t.Errorf("%s: got %v", files, err)
		}
	}
}
