package sources

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jail/jail/internal/toolchain"
)

// zipOf takes names, each with its content after "=", or with a link's target after ">".
func zipOf(t *testing.T, entries ...string) []byte {
	t.Helper()
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, entry := range entries {
		name, content, _ := strings.Cut(entry, "=")
		header := &zip.FileHeader{Name: name}
		if link, target, ok := strings.Cut(name, ">"); ok {
			header.Name, content = link, target
			header.SetMode(fs.ModeSymlink)
		}
		w, err := archive.CreateHeader(header)
		if err == nil && content != "" {
			_, err = w.Write([]byte(content))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func testNames() []string { return []string{"secret/small/1", "secret/large/1"} }

func saved(t *testing.T, content []byte) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "homework.ZIP")
	if err := os.WriteFile(name, content, 0o644); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestWhatAZipPassesOn(t *testing.T) {
	for want, entries := range map[string][]string{
		"data.txt main.c":        {"hw/", "hw/main.c", "hw/data.txt", "hw/.DS_Store", "__MACOSX/hw/._main.c", "hw/a.out=\x7fELF", "hw/main.o"},
		"src/Main.java":          {`hw\src\Main.java`, `hw\out\Main.class`, `hw\Thumbs.db`, `hw\.idea\misc.xml`},
		"main.py same.py":        {"main.py", "same.py>main.py", "env/pyvenv.cfg", "env/bin/python>/usr/bin/python3", "__pycache__/x", ".git/HEAD"},
		"a.out out/1.txt":        {"a.out=5", "out/1.txt"},
		"small/1.ans":            {"small/1.ans"},
		"secret/1.ans":           {"answers/secret/1.ans"},
		"one/main.c two/other.c": {"one/main.c", "two/other.c"},
	} {
		archive := saved(t, zipOf(t, entries...))
		for _, host := range []string{archive, filepath.Dir(archive)} {
			source, err := Solution(host, "", "", testNames)
			var names []string
			for _, f := range source.Files {
				names = append(names, f.Name)
			}
			if got := strings.Join(names, " "); got != want || err != nil {
				t.Errorf("%q: got %s, %v", entries, got, err)
			}
		}
	}
}

func TestAZipsEntryMayHaveItsTopDirectory(t *testing.T) {
	archive := saved(t, zipOf(t, "hw/a.py", "hw/b.py"))
	for _, entry := range []string{"b.py", "hw/b.py"} {
		if source, err := Solution(archive, "", entry, testNames); source.Entry != "b.py" || err != nil {
			t.Errorf("%s: got %q, %v", entry, source.Entry, err)
		}
	}
}

func TestAnUnusableZipIsItsAuthorsFault(t *testing.T) {
	defer func(bytes int64) { zipLimits.Bytes = bytes }(zipLimits.Bytes)
	zipLimits.Bytes = 1024
	whole, half := zipOf(t, "main.c=some code"), strings.Repeat("x", 600)
	for want, content := range map[string][]byte{
		"is damaged":           whole[:len(whole)-30],
		"another kind of file": nil,
		"checksum":             bytes.Replace(whole, []byte("some"), []byte("same"), 1),
		"has no files":         zipOf(t, "Main.class"),
		"only another zip":     zipOf(t, "inner.zip"),
		"not a path within":    zipOf(t, "../main.c"),
		"leads out of the zip": zipOf(t, "main.c>/etc/passwd"),
		"more than 1 KiB":      zipOf(t, "a="+half, "b="+half),
		"files past 1 KiB":     zipOf(t, "a="+half, "b>a"),
	} {
		_, err := Solution(saved(t, content), "", "", testNames)
		if message, ok := toolchain.UnusableSource(err); !ok || !strings.Contains(message, want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
