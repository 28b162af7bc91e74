package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// imageRun compares cold runs on the host's files and in an image of the Debian tree.
func imageRun() {
	dir := must(os.MkdirTemp("", "jail-bench-image"))
	defer os.RemoveAll(dir)
	tree := strings.TrimSpace(string(must(exec.Command("../../scripts/rootfs").Output())))
	layer := must(exec.Command("tar", "--create", "--ignore-failed-read", "--directory", tree, ".").Output())
	config := fmt.Sprintf(`{"os": "linux", "architecture": %q, "rootfs": {"diff_ids": ["sha256:%x"]}}`, runtime.GOARCH, sha256.Sum256(layer))
	check(os.WriteFile(filepath.Join(dir, "layer"), layer, 0o644))
	check(os.WriteFile(filepath.Join(dir, "config"), []byte(config), 0o644))
	check(os.WriteFile(filepath.Join(dir, "manifest.json"), []byte(`[{"Config": "config", "Layers": ["layer"]}]`), 0o644))
	bare(nil, "tar", "--create", "--file", dir+"/image.tar", "--directory", dir, "layer", "config", "manifest.json")

	defer func(usual []string) { env = usual }(env)
	env = append([]string{"XDG_DATA_HOME=" + dir}, env...)
	name := "docker-archive:" + dir + "/image.tar"
	bare(nil, jailPath, "image", "pull", name)
	plain := jailRun(truePath)
	inImage := append([]string{jailPath, "run", "--image", name}, plain[2:]...)
	const imageName = cliName + " --image"
	r := race("/usr/bin/true, in an unpacked Debian image", 500, spacing,
		timed(cliName, func() { bare(nil, plain...) }),
		timed(imageName, func() { bare(nil, inImage...) }),
	)
	atMost("jail run --image against jail run, p50", r[imageName].p50()/r[cliName].p50(), 1.1)
}
