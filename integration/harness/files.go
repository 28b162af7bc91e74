package harness

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// NoError ends the test if err is not nil.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WriteFile writes a file beneath dir, with the directories above it, and returns its path.
func WriteFile(t testing.TB, dir, name, content string) string {
	t.Helper()
	return WriteFileMode(t, dir, name, content, 0o644)
}

// WriteProgram is WriteFile for an executable file.
func WriteProgram(t testing.TB, dir, name, content string) string {
	t.Helper()
	// A child forked meanwhile would keep the file open, and execve would fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	path := WriteFile(t, dir, name, content)
	NoError(t, os.Chmod(path, 0o755))
	return path
}

// WriteFileMode is WriteFile with the given permissions.
func WriteFileMode(t testing.TB, dir, name, content string, mode os.FileMode) string {
	t.Helper()
	path := filepath.Join(dir, name)
	NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	NoError(t, os.WriteFile(path, []byte(content), mode))
	return path
}

// ReadFile returns the content of a file that must exist.
func ReadFile(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	NoError(t, err)
	return string(content)
}

// OpenFile opens a file until the test ends.
func OpenFile(t *testing.T, path string, flags int) *os.File {
	t.Helper()
	file, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file
}
