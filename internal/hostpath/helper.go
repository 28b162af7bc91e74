package hostpath

import (
	"os"
	"os/exec"
	"path/filepath"
)

// FindHelper looks for another of jail's programs beside the running executable, and then on PATH.
func FindHelper(name string) (string, error) {
	if self, err := os.Executable(); err == nil {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(self), name)); err == nil {
			return path, nil
		}
	}
	return exec.LookPath(name)
}
