package tools_test

import (
	"archive/zip"
	"image"
	"image/color"
	"image/png"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func picture(t *testing.T, data string) image.Image {
	t.Helper()
	decoded, err := png.Decode(strings.NewReader(data))
	harness.NoError(t, err)
	return decoded
}

// square is a PNG of 64 by 48 white pixels, with a red square of 20 in the middle.
func square(t *testing.T) string {
	canvas := image.NewRGBA(image.Rect(0, 0, 64, 48))
	for i := range 64 * 48 {
		at := image.Pt(i%64, i/64)
		canvas.Set(at.X, at.Y, color.White)
		if at.In(image.Rect(22, 14, 42, 34)) {
			canvas.Set(at.X, at.Y, color.RGBA{R: 255, A: 255})
		}
	}
	var data strings.Builder
	harness.NoError(t, png.Encode(&data, canvas))
	return data.String()
}

func TestFS(t *testing.T) {
	source, target, private := dirWith(t, "a b.txt", "needle\n"), dirWith(t), dirWith(t, "secret", "canary")
	secret := filepath.Join(private, "secret")
	fs := newTool(t, "fs").with("--ro", source+":/from", "--rw", target+":/to")
	fs.prints("a b.txt", "ls", "-l", "/from")
	fs.works("cp", "-a", "/from", "/to/copy")
	fs.works("mv", "/to/copy/a b.txt", "/to/moved")
	fs.works("sed", "-i", "s/needle/thread/", "/to/moved")
	fs.works("rm", "-r", "/to/copy")
	fs.works("tar", "-cf", "/to/all.tar", "-C", "/from", ".")
	fs.prints("/to/moved", "grep", "-rl", "thread", "/to")
	fs.prints("/to/all.tar", "find", "/to", "-name", "*.tar")
	checkHolds(t, target, "all.tar", "moved")

	harness.NoError(t, os.Symlink(secret, filepath.Join(target, "link")))
	fs.fails("No such file", "cat", "/to/link")
	fs.fails("No such file", "rm", secret)
	fs.with("--ro", private).prints("canary", "cat", "/to/link")
	fs.fails("Read-only", "rm", "/from/a b.txt")
	if got := fs.run("find", "/from", "-exec", "touch", "/to/ran", ";"); got.Status == nsjail.OK {
		t.Errorf("a second process was started: %+v", got)
	}
	checkHolds(t, target, "all.tar", "link", "moved")
	checkHolds(t, source, "a b.txt")
	fs.with("--seccomp", "default").prints("needle", "find", "/from", "-type", "f", "-exec", "cat", "{}", ";")
}

func TestFFmpeg(t *testing.T) {
	dir := dirWith(t, "in.png", square(t))
	ffmpeg := newTool(t, "ffmpeg")
	ffmpeg.with("--rw", dir+":/box").works("-loop", "1", "-i", "in.png", "-f", "lavfi", "-i", "sine", "-t", "1",
		"-vf", "scale=128:96,drawtext=text=jail:fontsize=8", "-c:v", "libx264", "-pix_fmt", "yuv420p", "out.mp4")
	checkHolds(t, dir, "in.png", "out.mp4")
	firstFrame := func(input string) []string {
		return []string{"-i", input, "-frames:v", "1", "-c:v", "png", "-f", "image2pipe", "-"}
	}
	video := filepath.Join(dir, "out.mp4")
	frame := picture(t, ffmpeg.with("--ro", dir).works(firstFrame(video)...))
	if r, g, _, _ := frame.At(64, 48).RGBA(); frame.Bounds().Dx() != 128 || r < 0xe000 || g > 0x2000 {
		t.Errorf("the frame is %v, with %v in the middle", frame.Bounds(), frame.At(64, 48))
	}
	ffmpeg.fails("No such file", firstFrame(video)...)
	ffmpeg.with("--ro", dir).fails("Read-only", "-i", video, filepath.Join(dir, "out.wav"))

	server := newWebServer(t, http.FileServer(http.Dir(dir)))
	server.checkRefused(t, ffmpeg.with("--allow-host", "127.0.0.1:1").fails("403", firstFrame(server.url+"/out.mp4")...))
	ffmpeg.with("--allow-host", server.address).prints("PNG", firstFrame(server.url+"/out.mp4")...)
}

func TestGraphviz(t *testing.T) {
	private := dirWith(t, "logo.png", square(t))
	dir := dirWith(t, "g.dot", `digraph { "größe" -> b }`, "logo.dot", `digraph { a [image="`+private+`/logo.png"] }`)
	dot := newTool(t, "graphviz").with("--rw", dir+":/box")
	dot.prints(">größe</text>", "-Tsvg", "-Kneato", "g.dot")
	dot.prints("%PDF", "-Tpdf", "g.dot")
	dot.works("-Tpng", "-o", "g.png", "g.dot")
	if size := picture(t, harness.ReadFile(t, dir+"/g.png")).Bounds().Size(); size.Y <= size.X {
		t.Errorf("two nodes, one above the other, take %v", size)
	}
	checkHolds(t, dir, "g.dot", "g.png", "logo.dot")

	dot.with("--ro", private).prints("<image", "-Tsvg", "logo.dot")
	if got := dot.run("-Tsvg", "logo.dot"); strings.Contains(got.Stdout, "<image") || !strings.Contains(got.Stderr, "logo.png") {
		t.Errorf("without the grant: %+v", got)
	}
	dot.fails("No such file", "-Tsvg", "-o", private+"/g.svg", "g.dot")
	checkHolds(t, private, "logo.png")
}

func TestOpenCV(t *testing.T) {
	dir := dirWith(t, "in.png", square(t), "find.py", `import sys, cv2
image = cv2.imread(sys.argv[1], cv2.IMREAD_GRAYSCALE)
if image is None:
    sys.exit("cannot read it")
_, mask = cv2.threshold(image, 200, 255, cv2.THRESH_BINARY_INV)
print([cv2.boundingRect(c) for c in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]])
if not cv2.imwrite(sys.argv[2], cv2.GaussianBlur(cv2.resize(mask, (1280, 960)), (9, 9), 0)):
    sys.exit("cannot write it")`)
	private := dirWith(t, "in.png", square(t))
	opencv := newTool(t, "opencv").with("--rw", dir+":/box")
	opencv.prints("[(22, 14, 20, 20)]", "find.py", "in.png", "out.png")
	if got := picture(t, harness.ReadFile(t, dir+"/out.png")); got.At(640, 480) != (color.Gray{Y: 255}) || got.At(0, 0) != (color.Gray{}) {
		t.Errorf("the mask has %v in the middle and %v in the corner", got.At(640, 480), got.At(0, 0))
	}
	opencv.fails("cannot read it", "find.py", private+"/in.png", "out.png")
	opencv.with("--ro", private).fails("cannot write it", "find.py", private+"/in.png", private+"/out.png")
	checkHolds(t, private, "in.png")
}

func TestPandoc(t *testing.T) {
	private := dirWith(t, "secret", "canary")
	dir := dirWith(t, "a.md", "# Größe\n\nSome *text*.\n", "include.rst", ".. include:: "+private+"/secret\n")
	pandoc := newTool(t, "pandoc").with("--rw", dir+":/box")
	pandoc.works("a.md", "-o", "a.docx")
	document, err := zip.OpenReader(filepath.Join(dir, "a.docx"))
	harness.NoError(t, err)
	document.Close()
	pandoc.prints("Größe</h1>\n<p>Some <em>text</em>.</p>", "a.docx", "-t", "html")

	pandoc.with("--ro", private).prints("canary", "--fail-if-warnings", "include.rst")
	pandoc.fails("secret", "--fail-if-warnings", "include.rst")

	server := newWebServer(t, http.FileServer(http.Dir(dir)))
	server.checkRefused(t, pandoc.with("--allow-host", "127.0.0.1:1").run("-f", "markdown", server.url+"/a.md"))
	pandoc.with("--allow-host", server.address).prints("<em>text</em>", "-f", "markdown", server.url+"/a.md")
}
