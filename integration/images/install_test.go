package images_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/integration/harness/oci"
)

func TestPipAndNpmInstallIntoAWritableRoot(t *testing.T) {
	harness.SkipInVM(t)
	harness.NeedOverlays(t)
	harness.Need(t, "/usr/bin/pip")
	npm, err := filepath.EvalSymlinks(harness.Need(t, "npm"))
	harness.NoError(t, err)
	// Debian's npm has its modules in directories that other builds lack.
	tools, err := exec.Command("sh", "-c", `tar --create --ignore-failed-read --exclude='config-3*' --exclude=test --exclude=EXTERNALLY-MANAGED \
		/usr/lib/python3.* /usr/lib/python3/dist-packages/pip /usr/share/nodejs /usr/share/node_modules "${0%/bin/*}"`, npm).Output()
	harness.NoError(t, err)
	oci.NewStore(t)
	built := withBash(t, oci.Object{"WorkingDir": "/app"},
		file("app/wheel/hello.py", "def main(): print('from pip')"),
		file("app/wheel/hello-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: hello\nVersion: 1\n"),
		file("app/wheel/hello-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
		file("app/wheel/hello-1.dist-info/entry_points.txt", "[console_scripts]\nhello = hello:main\n"),
		file("app/wheel/hello-1.dist-info/RECORD", ""),
		file("app/hi.tgz", string(oci.Compress(t, "gzip", oci.Tar(t,
			file("package/package.json", `{"name": "hi", "version": "1.0.0", "bin": {"hi": "hi.js"}}`),
			file("package/hi.js", "#!/bin/node\nconsole.log('from npm')"))))))
	built.Layers = [][]byte{oci.Bash(t, "python3", "node"), tools, built.Layers[1]}
	name := built.Write(t)
	root := pull(t, name)

	// With --no-user, pip cannot fall back to the home directory.
	const install = `python3 -m zipfile --create hello-1-py3-none-any.whl wheel/*
		python3 -m pip install --quiet --no-user --no-index hello-1-py3-none-any.whl
		node "$0" install --global --offline --silent ./hi.tgz
		/usr/local/bin/hello; /bin/hi`
	got := harness.Jail(t, "run", "--image", name, "--writable-root", "--timeout", "5m", "sh", "-ec", install, npm)
	harness.WantOutput(t, got, "from pip\nfrom npm\n")
	for _, installed := range []string{"usr/local/bin/hello", "bin/hi"} {
		if _, err := os.Lstat(filepath.Join(root, installed)); err == nil {
			t.Errorf("%s has reached the store", installed)
		}
	}
}

func TestAnOrdinaryUserCanInstallToo(t *testing.T) {
	harness.AsOrdinaryUser(t, "TestPipAndNpm", "TestPipAndNpm")
}
