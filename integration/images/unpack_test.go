package images_test

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/jail/jail/image"
	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/integration/harness/oci"
)

type entries = []oci.Entry

func file(name, content string) oci.Entry { return oci.File(name, 0o644, content) }

func layered(t *testing.T, layers ...entries) (built oci.Image) {
	for _, layer := range layers {
		built.Layers = append(built.Layers, oci.Tar(t, layer...))
	}
	return built
}

func TestLayersAreApplied(t *testing.T) {
	const dir, plain = "drwxr-xr-x", "-rw-r--r-- "
	special := func(name string, kind byte) oci.Entry {
		return oci.Entry{Header: tar.Header{Typeflag: kind, Name: name, Mode: 0o666, Devmajor: 1, Devminor: 3}}
	}
	for name, c := range map[string]struct {
		layers []entries
		want   map[string]string
	}{
		"no layers": {nil, map[string]string{}},
		"spellings of paths": {
			[]entries{{oci.Dir("./", 0o700), oci.Dir("/", 0o700), file("./a", "1"), file("/b", "2"), file("d//./e/../c", "3"), file("sp ace\n\xff", "4")}},
			map[string]string{"a": plain + "1", "b": plain + "2", "d": dir, "d/c": plain + "3", "sp ace\n\xff": plain + "4"},
		},
		"whiteouts": {
			[]entries{{file("a", ""), file("d/e/f", ""), file("kept", "1"), oci.Link("l", "kept")}, {file(".wh.a", ""), file(".wh.d", ""), file(".wh.l", ""), file("no/.wh.such", "")}},
			map[string]string{"kept": plain + "1"},
		},
		"a whiteout spares its own layer": {
			[]entries{{file("a", "old"), file("d/old", "")}, {file("a", "new"), file(".wh.a", ""), file("d/new", ""), file(".wh.d", "")}},
			map[string]string{"a": plain + "new", "d": dir, "d/new": plain},
		},
		"an opaque directory": {
			[]entries{{file("d/old", ""), file("d/sub/old", ""), file("other", "")}, {file("d/sub/before", ""), file("d/.wh..wh..opq", ""), file("d/zafter", "")}},
			map[string]string{"d": dir, "d/sub": dir, "d/sub/before": plain, "d/zafter": plain, "other": plain},
		},
		"a file becomes a directory and back": {
			[]entries{{file("a", ""), file("b/c", ""), oci.Link("l", "b")}, {oci.Dir("a", 0o755), file("a/x", ""), oci.Dir("l", 0o755), file("b", "1"), file("b/.wh.c", "")}},
			map[string]string{"a": dir, "a/x": plain, "b": plain + "1", "l": dir},
		},
		"a directory becomes a link, as umoci writes it": {
			[]entries{{file("v1/a", ""), file("v1/d/b", ""), file("v2/a", ""), file("v2/d/b", "")}, {oci.Link("v1", "v2"), file("v1/.wh.a", ""), file("v1/d/.wh.b", "")}},
			map[string]string{"v1": "-> v2", "v2": dir, "v2/a": plain, "v2/d": dir, "v2/d/b": plain},
		},
		"links as parents": {
			[]entries{{oci.Link("bin", "usr/bin"), oci.Link("lib", "/usr/lib"), file("usr/lib/old", "")}, {file("bin/x", ""), file("lib/y", ""), file("lib/.wh.old", "")}},
			map[string]string{"bin": "-> usr/bin", "lib": "-> /usr/lib", "usr": dir, "usr/bin": dir, "usr/lib": dir, "usr/bin/x": plain, "usr/lib/y": plain},
		},
		"a link that changes within a layer": {
			[]entries{{oci.Link("l", "a"), file("l/1", ""), oci.Link("l", "b"), file("l/2", "")}},
			map[string]string{"l": "-> b", "a": dir, "b": dir, "a/1": plain, "b/2": plain},
		},
		"a hard link keeps the old content": {
			[]entries{{file("d/a", "old"), oci.Link("l", "/d"), oci.HardLink("b", "./l/a")}, {oci.HardLink("c", "/b"), file("d/a", "new")}},
			map[string]string{"d": dir, "l": "-> /d", "d/a": plain + "new", "b": plain + "old", "c": plain + "old"},
		},
		"a hard link to itself": {[]entries{{file("a", "1"), oci.HardLink("a", "a")}}, map[string]string{"a": plain + "1"}},
		"closed directories and files": {
			[]entries{{oci.Dir("ro", 0o555), file("ro/a", ""), oci.Dir("none", 0), oci.File("none/b", 0, "1"), oci.Dir("tmp", 0o1777)}, {file("ro/.wh.a", ""), oci.File("none/c", 0o700, "")}},
			map[string]string{"ro": dir, "none": dir, "tmp": dir, "none/b": "-r--r--r-- 1", "none/c": "-rwxr-xr-x "},
		},
		"C22: set-id bits, devices and FIFOs": {
			[]entries{{
				oci.File("su", 0o6777, ""), oci.Dir("mail", 0o2775), file("null", ""), special("null", tar.TypeChar),
				special("disk", tar.TypeBlock), special("fifo", tar.TypeFifo), oci.HardLink("again", "null"),
			}},
			map[string]string{"su": "-rwxr-xr-x ", "mail": dir},
		},
	} {
		t.Run(name, func(t *testing.T) {
			oci.NewStore(t)
			defer syscall.Umask(syscall.Umask(0o077))
			want := map[string]string{"etc": dir, "etc/passwd": plain, "etc/group": plain, "etc/hosts": plain, "etc/resolv.conf": plain}
			maps.Copy(want, c.want)
			wantFiles(t, describe(t, pull(t, layered(t, c.layers...).Write(t))), want)
		})
	}
}

func TestFilesKeepTheirTimesAndLoseOwnersAndAttributes(t *testing.T) {
	oci.NewStore(t)
	program := oci.File("d/program", 0o755, "12345")
	program.PAXRecords = map[string]string{"SCHILY.xattr.user.overlay.opaque": "y"}
	name := layered(t, entries{oci.Dir("d", 0o755), program, oci.HardLink("d/same", "d/program")}).Write(t)
	root := pull(t, name)
	for _, name := range []string{"d", "d/program"} {
		info, err := os.Stat(filepath.Join(root, name))
		harness.NoError(t, err)
		if owner := int(info.Sys().(*syscall.Stat_t).Uid); !info.ModTime().Equal(oci.Time) || owner != os.Geteuid() {
			t.Errorf("%s has the time %v and the owner %d", name, info.ModTime(), owner)
		}
	}
	if _, err := syscall.Getxattr(filepath.Join(root, "d/program"), "user.overlay.opaque", nil); err == nil {
		t.Error("the attribute was kept")
	}
	if info, err := os.Stat(storeDir()); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the store is not private: %v, %v", info, err)
	}
	if list, err := image.List(); err != nil || list[0].Size != 5 {
		t.Errorf("the list is %+v, %v; want 5 bytes", list, err)
	}
}

// Whether such an image is refused or unpacked, nothing outside the store changes.
func TestC22UnpackingWritesOnlyInTheStore(t *testing.T) {
	outside := t.TempDir()
	harness.WriteFileMode(t, outside, "secret", "kept", 0o600)
	before, up := describe(t, outside), strings.Repeat("../", 20)+outside[1:]
	for name, c := range map[string]struct {
		layer   entries
		refusal string
	}{
		"a path upwards":             {entries{file(up+"/secret", "")}, "leaves the image's root"},
		"a path down and up":         {entries{file("/a/"+up+"/secret", "")}, "leaves the image's root"},
		"a hard link upwards":        {entries{oci.HardLink("a", up+"/secret")}, "leaves the image's root"},
		"a whiteout upwards":         {entries{file(up+"/.wh.secret", "")}, "leaves the image's root"},
		"a whiteout of the parent":   {entries{file(".wh...", "")}, "names no file"},
		"a hard link through a link": {entries{oci.Link("l", outside), oci.HardLink("a", "l/secret")}, "no such file"},
		"a circle of links":          {entries{oci.Link("l", "l"), file("l/a", "")}, "too many levels"},
		"deep directories":           {entries{file(strings.Repeat("d/", 300)+"a", "")}, "nested more than 256"},
		"a FIFO with a huge name":    {entries{{Header: tar.Header{Typeflag: tar.TypeFifo, Name: strings.Repeat("n", 1<<19)}}}, "name too long"},
		"an absolute path":           {entries{file(outside+"/secret", "")}, ""},
		"an absolute link":           {entries{oci.Link("l", outside), file("l/secret", ""), file("l/new", "")}, ""},
		"a link upwards":             {entries{oci.Link("l", up), file("l/secret", "")}, ""},
		"a file over a link":         {entries{oci.Link("l", outside+"/secret"), file("l", "")}, ""},
		"a hard link to a link":      {entries{oci.Link("l", outside+"/secret"), oci.HardLink("a", "l"), file("a", "")}, ""},
		"whiteouts through a link":   {entries{file("earlier/.wh.secret", ""), file("earlier/.wh..wh..opq", "")}, ""},
		"etc as a link":              {entries{oci.Link("etc", outside)}, ""},
		"hosts as a link":            {entries{oci.Link("etc/hosts", outside+"/new")}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			storeWithOneImage(t)
			name := layered(t, entries{oci.Link("earlier", outside)}, c.layer).Write(t)
			if c.refusal != "" {
				wantRefusal(t, name, image.Options{}, c.refusal)
			} else {
				pull(t, name)
			}
			wantFiles(t, describe(t, outside), before)
		})
	}
}

func TestAWrongDigestIsRefused(t *testing.T) {
	for _, compression := range []string{"", "gzip", "zstd"} {
		for _, part := range []string{"layer", "short layer", "configuration", "manifest"} {
			t.Run(part+" "+compression, func(t *testing.T) {
				storeWithOneImage(t)
				built, l := marked(t, strings.Repeat("some text, ", 500)), oci.Layout(t.TempDir())
				built.Compression = compression
				descriptor := l.Add(t, built)
				digest := oci.Digest(oci.Compress(t, compression, built.Layers[0]))
				switch part {
				case "configuration":
					digest = oci.Digest(built.ConfigFile(t))
				case "manifest":
					digest = descriptor["digest"].(string)
				}
				data := []byte(harness.ReadFile(t, l.BlobFile(digest)))
				data[len(data)/2] ^= 1
				if part == "short layer" {
					data = data[:len(data)/2]
				}
				harness.NoError(t, os.WriteFile(l.BlobFile(digest), data, 0o644))
				wantRefusal(t, l.List(t, descriptor), image.Options{}, "should be "+digest)
			})
		}
	}
}

func TestTheSizeIsBounded(t *testing.T) {
	harness.SkipInVM(t)
	storeWithOneImage(t)
	built := marked(t, strings.Repeat("0", 1<<20))
	built.Compression = "gzip"
	name, size := built.Write(t), int64(len(built.Layers[0]))
	wantRefusal(t, name, image.Options{MaxSize: size - 1}, "larger than the limit")
	t.Setenv("JAIL_IMAGE_SIZE", "1m")
	wantRefusal(t, name, image.Options{}, "limit of 1 MiB", "JAIL_IMAGE_SIZE")
	t.Setenv("JAIL_IMAGE_SIZE", "big")
	wantRefusal(t, name, image.Options{}, `JAIL_IMAGE_SIZE="big"`)
	_, err := image.Pull(t.Context(), name, image.Options{MaxSize: size})
	harness.NoError(t, err)

	// A header is enough to refuse a file, so its content is never read.
	var header bytes.Buffer
	harness.NoError(t, tar.NewWriter(&header).WriteHeader(&tar.Header{Name: "huge", Size: 1 << 50}))
	t.Setenv("JAIL_IMAGE_SIZE", "")
	wantRefusal(t, oci.Image{Layers: [][]byte{header.Bytes()}}.Write(t), image.Options{}, "limit of 32 GiB")

	var crowd entries
	for i := range 201 {
		crowd = append(crowd, file(fmt.Sprint(i), ""))
	}
	wantRefusal(t, layered(t, crowd).Write(t), image.Options{}, "too many top-level entries")
}

func onPlatform(descriptor oci.Object, os, arch, variant string) oci.Object {
	descriptor["platform"] = oci.Object{"os": os, "architecture": arch, "variant": variant}
	return descriptor
}

// multiPlatform is an index as buildx writes it, whose right image has the mark "ours".
func multiPlatform(t *testing.T, l oci.Layout) oci.Object {
	return l.AddIndex(t,
		onPlatform(l.Add(t, oci.Image{Arch: "unknown", Layers: [][]byte{[]byte("{}")}}), "unknown", "unknown", ""),
		onPlatform(l.Add(t, oci.Image{Arch: "s390x"}), "linux", "s390x", ""),
		onPlatform(l.Add(t, marked(t, "for newer CPUs")), "linux", runtime.GOARCH, "v9"),
		onPlatform(l.Add(t, marked(t, "for Windows")), "windows", runtime.GOARCH, ""),
		onPlatform(l.Add(t, marked(t, "ours")), "linux", runtime.GOARCH, ""),
	)
}

func TestThisMachinesImageIsChosen(t *testing.T) {
	storeWithOneImage(t)
	l := oci.Layout(t.TempDir())
	wantMark(t, l.List(t, multiPlatform(t, l)), "ours")
	foreign := oci.Image{Arch: "s390x"}
	wantRefusal(t, foreign.Write(t), image.Options{}, `for "linux/s390x"`, "this machine is linux/"+runtime.GOARCH)
	wantRefusal(t, l.List(t, l.AddIndex(t, onPlatform(l.Add(t, foreign), "linux", "s390x", ""))), image.Options{}, `for "linux/s390x"`)
	wantRefusal(t, l.List(t, l.AddIndex(t, onPlatform(l.Add(t, foreign), "linux", runtime.GOARCH, ""))), image.Options{}, `for "linux/s390x"`)
	wantRefusal(t, l.List(t), image.Options{}, "lists no image")
}

func TestATagChoosesInADirectory(t *testing.T) {
	storeWithOneImage(t)
	l := oci.Layout(t.TempDir())
	tagged := func(tag string) oci.Object {
		descriptor := l.Add(t, marked(t, tag))
		descriptor["annotations"] = oci.Object{"org.opencontainers.image.ref.name": tag, "io.containerd.image.name": "docker.io/library/app:" + tag}
		return descriptor
	}
	name := l.List(t, tagged("one"), tagged("two"))
	wantMark(t, name+":two", "two")
	wantMark(t, name+":app:one", "one")
	wantRefusal(t, name, image.Options{}, "several images", `["one" "two"]`)
	wantRefusal(t, name+":three", image.Options{}, `no image called "three"`)

	latest := func(repository string) oci.Object {
		descriptor := l.Add(t, marked(t, repository))
		descriptor["annotations"] = oci.Object{"org.opencontainers.image.ref.name": "latest", "io.containerd.image.name": repository + ":latest"}
		return descriptor
	}
	name = l.List(t, latest("one"), latest("two"))
	wantRefusal(t, name, image.Options{}, `["one:latest" "two:latest"]`)
	wantMark(t, name+":two:latest", "two")

	// skopeo and buildah leave the old image listed, without its name, when a tag is written again.
	wantMark(t, l.List(t, l.Add(t, marked(t, "old")), tagged("latest")), "latest")
	wantRefusal(t, l.List(t, l.Add(t, marked(t, "old")), l.Add(t, marked(t, "new"))), image.Options{}, "several images", "no tag tells them apart")
}

// saved returns what `docker save` writes, before version 25 or since. Each image has its
// name as its mark, and one layer twice.
func saved(t *testing.T, modern bool, names ...string) (files entries) {
	var manifest []oci.Object
	for _, name := range names {
		built := marked(t, name)
		built.Layers = append(built.Layers, built.Layers[0])
		config, layer := built.ConfigFile(t), built.Layers[0]
		configName, layerNames := oci.Digest(config)[7:]+".json", []string{name + "1/layer.tar", name + "2/layer.tar"}
		if modern {
			layer = oci.Compress(t, "gzip", layer)
			blob := "blobs/sha256/" + oci.Digest(layer)[7:]
			configName, layerNames = "blobs/sha256/"+oci.Digest(config)[7:], []string{blob, blob}
		} else {
			files = append(files, oci.Link(layerNames[1], "../"+layerNames[0]))
		}
		files = append(files, file(layerNames[0], string(layer)), file(configName, string(config)))
		manifest = append(manifest, oci.Object{"Config": configName, "Layers": layerNames, "RepoTags": []string{name + ":latest"}})
	}
	return append(files, file("manifest.json", string(oci.JSON(t, manifest))))
}

func writeArchive(t *testing.T, compression string, files entries) string {
	return "docker-archive:" + harness.WriteFile(t, t.TempDir(), "saved.tar", string(oci.Compress(t, compression, oci.Tar(t, files...))))
}

func TestArchivesOfDockerSave(t *testing.T) {
	for _, modern := range []bool{false, true} {
		for _, compression := range []string{"", "gzip", "zstd"} {
			oci.NewStore(t)
			wantMark(t, writeArchive(t, compression, saved(t, modern, "app")), "app")
		}
		several := writeArchive(t, "", saved(t, modern, "one", "two"))
		wantMark(t, several+":two", "two")
		wantMark(t, several+":docker.io/library/one:latest", "one")
		wantRefusal(t, several, image.Options{}, "several images", `["one:latest" "two:latest"]`)
	}
}

func TestBadSourcesAreRefused(t *testing.T) {
	storeWithOneImage(t)
	changed := func(index int, from, to string) string {
		files := saved(t, false, "changed")
		files[index].Content = strings.Replace(files[index].Content, from, to, 1)
		return writeArchive(t, "", files)
	}
	dir := t.TempDir()
	harness.NoError(t, syscall.Mkfifo(dir+"/fifo", uint32(fs.ModePerm)))
	for name, reason := range map[string]string{
		changed(1, "changed", "CHANGED"):                                                         "should be sha256:",
		changed(2, "linux", "LINUX"):                                                             "should be sha256:",
		changed(3, "changed1/", "missing1/"):                                                     `lacks "missing1/layer.tar"`,
		writeArchive(t, "", entries{file("bin/sh", "")}):                                         "not with `docker export`",
		"docker-archive:" + harness.WriteFile(t, dir, "text", strings.Repeat("no archive ", 99)): "as an archive of `docker save`",
		"docker-archive:" + dir:                                                                  "no regular file",
		"docker-archive:" + dir + "/fifo":                                                        "no regular file",
		writeArchive(t, "", entries{file("oci-layout", "")}):                                     "write oci:DIR",
		writeArchive(t, "", entries{file("manifest.json", "null")}):                              "lists no image",
		"oci:" + dir:             "index.json",
		"oci:":                   "a path must follow",
		"oci-archive:a.tar":      "extract the archive",
		strings.Repeat("ab", 32): "an ID does not say where",
		"a\x1b[2J":               "printable text",
	} {
		wantRefusal(t, name, image.Options{}, reason)
	}
	big := saved(t, false, "big")
	wantRefusal(t, writeArchive(t, "gzip", append(big, file("padding", strings.Repeat("0", 1<<20)))), image.Options{MaxSize: 1 << 20}, "larger than the limit")
}
