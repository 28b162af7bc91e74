package reportfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFileIsReplacedWholeOrNotAtAll(t *testing.T) {
	dir := t.TempDir()
	file, link := filepath.Join(dir, "marks.csv"), filepath.Join(dir, "link.csv")
	if err := errors.Join(os.WriteFile(file, []byte("old"), 0o600), os.Symlink("marks.csv", link)); err != nil {
		t.Fatal(err)
	}
	r, err := Plan("--csv", link, []string{dir})
	if err != nil {
		t.Fatal(err)
	}
	fresh := strings.Repeat("new", 10_000)
	for _, step := range []struct {
		failure error
		want    string
	}{{errors.New("the disk is full"), "old"}, {nil, fresh}} {
		err := r.Write(func(w io.Writer) error {
			_, err := io.WriteString(w, fresh)
			return errors.Join(err, step.failure)
		})
		content, _ := os.ReadFile(file)
		entries, _ := os.ReadDir(dir)
		if !errors.Is(err, step.failure) || string(content) != step.want || len(entries) != 2 {
			t.Errorf("got %v, with %.20q and the files %v", err, content, entries)
		}
	}
	if info, err := os.Stat(file); err != nil || info.Mode() != 0o600 {
		t.Errorf("the mode has changed: %v, %v", info, err)
	}
}
