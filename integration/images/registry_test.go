package images_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	"golang.org/x/sys/unix"

	"github.com/jail/jail/image"
	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/integration/harness/oci"
)

const user, password = "ada", "s3cret:word"

// A server is a registry on the loopback interface that wants a token, as Docker Hub does.
type server struct {
	host     string
	store    http.Handler
	requests atomic.Int32
	// onLayer answers in the store's place for a blob with this digest.
	layer   atomic.Pointer[string]
	onLayer http.HandlerFunc
}

// newServer also gives the test an empty Docker configuration.
func newServer(t *testing.T) *server {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	harness.WriteFile(t, os.Getenv("DOCKER_CONFIG"), "config.json", "{}")
	s := &server{store: registry.New(registry.Logger(log.New(io.Discard, "", 0)))}
	listening := httptest.NewServer(s)
	t.Cleanup(listening.Close)
	s.host = listening.Listener.Addr().String()
	return s
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.requests.Add(1)
	name, word, _ := r.BasicAuth()
	switch layer := s.layer.Load(); {
	case r.URL.Path == "/token" && name == user && word == password:
		fmt.Fprint(w, `{"token": "granted"}`)
	case r.URL.Path == "/token":
		fmt.Fprint(w, `{"token": "anonymous"}`)
	case r.Header.Get("Authorization") != "Bearer granted":
		w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+r.Host+`/token",service="test"`)
		w.WriteHeader(http.StatusUnauthorized)
	case layer != nil && strings.HasSuffix(r.URL.Path, *layer):
		s.onLayer(w, r)
	default:
		s.store.ServeHTTP(w, r)
	}
}

func (s *server) replaceLayer(digest string, with http.HandlerFunc) {
	s.onLayer = with
	s.layer.Store(&digest)
}

func (s *server) logIn(t *testing.T, word string) {
	auth := base64.StdEncoding.EncodeToString([]byte(user + ":" + word))
	harness.WriteFile(t, os.Getenv("DOCKER_CONFIG"), "config.json", string(oci.JSON(t, oci.Object{"auths": oci.Object{s.host: oci.Object{"auth": auth}}})))
}

// push uploads all of a directory, and returns the name of the image or index that top describes.
func (s *server) push(t *testing.T, l oci.Layout, top oci.Object, tag string) string {
	t.Helper()
	send := func(method, path, kind, file string) {
		request := httptest.NewRequest(method, "/v2/team/app/"+path, strings.NewReader(harness.ReadFile(t, file)))
		request.Header.Set("Content-Type", kind)
		answer := httptest.NewRecorder()
		if s.store.ServeHTTP(answer, request); answer.Code != http.StatusCreated {
			t.Fatalf("%s %s: %d %s", method, path, answer.Code, answer.Body)
		}
	}
	files, err := filepath.Glob(l.BlobFile("sha256:*"))
	harness.NoError(t, err)
	for _, file := range files {
		digest := "sha256:" + filepath.Base(file)
		if strings.Contains(harness.ReadFile(t, file), `"layers":[`) {
			send(http.MethodPut, "manifests/"+digest, "application/vnd.oci.image.manifest.v1+json", file)
		} else {
			send(http.MethodPost, "blobs/uploads/?digest="+digest, "", file)
		}
	}
	send(http.MethodPut, "manifests/"+tag, top["mediaType"].(string), l.BlobFile(top["digest"].(string)))
	return s.host + "/team/app:" + tag
}

func (s *server) pushImage(t *testing.T, built oci.Image, tag string) string {
	l := oci.Layout(t.TempDir())
	return s.push(t, l, l.Add(t, built), tag)
}

func TestPullWithCredentialsAndRun(t *testing.T) {
	harness.SkipInVM(t)
	oci.NewStore(t)
	s := newServer(t)
	built := withBash(t, oci.Object{"Cmd": []string{"sh", "-c", "echo $(</mark)"}}, file("mark", "pulled"))
	built.Compression = "gzip"
	name, id := s.pushImage(t, built, "latest"), oci.Digest(built.ConfigFile(t))
	short := strings.TrimSuffix(name, ":latest")

	absent := harness.Jail(t, "run", "--image", short)
	harness.WantMessage(t, absent, 125, "to fetch it: jail image pull ", short)
	if s.requests.Load() != 0 {
		t.Error("a run has asked the registry")
	}
	harness.WantMessage(t, harness.Jail(t, "image", "pull", short), 125, "docker login "+s.host)
	s.logIn(t, "wrong")
	harness.WantMessage(t, harness.Jail(t, "image", "pull", short), 125, "docker login "+s.host)
	s.logIn(t, password)
	harness.WantMessage(t, harness.Jail(t, "image", "pull", short+":other"), 125, "no such name or tag")
	_, fetch, _ := strings.Cut(absent.Stderr, "to fetch it: jail")
	harness.WantOutput(t, harness.Finish(t, exec.CommandContext(t.Context(), "sh", "-c", `"$0"`+fetch, harness.Binary(t, "jail"))), id+"\n")
	harness.WantOutput(t, harness.Jail(t, "run", "--image", name), "pulled\n")
	if got := harness.Jail(t, "image", "list", "--json").Stdout; !strings.HasPrefix(got, `{"id":"`+id+`","names":["`+name+`"],"size_bytes":`) {
		t.Errorf("the list is %q", got)
	}

	s.replaceLayer(oci.Digest(oci.Compress(t, "gzip", built.Layers[1])), func(http.ResponseWriter, *http.Request) { t.Error("a layer was fetched again") })
	harness.WantOutput(t, harness.Jail(t, "image", "pull", name), id+"\n")
}

func TestPullWithACredentialHelper(t *testing.T) {
	oci.NewStore(t)
	s := newServer(t)
	dir := t.TempDir()
	harness.WriteProgram(t, dir, "docker-credential-test", fmt.Sprintf("#!/bin/sh\nread -r host\necho '{\"Username\": %q, \"Secret\": %q}'\n", user, password))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	harness.WriteFile(t, os.Getenv("DOCKER_CONFIG"), "config.json", `{"credsStore": "test"}`)
	wantMark(t, s.pushImage(t, marked(t, "helped"), "1"), "helped")
	harness.WriteFile(t, os.Getenv("DOCKER_CONFIG"), "config.json", `{"auths": `)
	wantRefusal(t, s.host+"/team/app:1", image.Options{}, "Docker's credentials", "config.json")
}

// As for a public address, only TLS is tried for 127.0.0.2.
func TestPullWithoutTLS(t *testing.T) {
	oci.NewStore(t)
	s := newServer(t)
	listener, err := net.Listen("tcp", "127.0.0.2:0")
	harness.NoError(t, err)
	open := &httptest.Server{Listener: listener, Config: &http.Server{Handler: s.store}}
	open.Start()
	defer open.Close()
	s.host = listener.Addr().String()
	built := marked(t, "plain")
	name := s.pushImage(t, built, "1")
	harness.WantMessage(t, harness.Jail(t, "image", "pull", name), 125, "no TLS", "--plain-http")
	harness.WantOutput(t, harness.Jail(t, "image", "pull", "--plain-http", name), oci.Digest(built.ConfigFile(t))+"\n")
}

func TestPullByTagAndByDigest(t *testing.T) {
	oci.NewStore(t)
	s := newServer(t)
	s.logIn(t, password)
	l := oci.Layout(t.TempDir())
	index := multiPlatform(t, l)
	tag, pinned := s.push(t, l, index, "1"), s.host+"/team/app@"+index["digest"].(string)
	wantMark(t, tag, "ours")
	s.pushImage(t, marked(t, "moved"), "1")
	wantMark(t, tag, "moved")
	wantNames(t, []string{tag})
	wantMark(t, pinned, "ours")
	wantNames(t, []string{tag}, []string{pinned})
}

func TestARegistrysWrongLayerIsRefused(t *testing.T) {
	storeWithOneImage(t)
	s := newServer(t)
	s.logIn(t, password)
	built := marked(t, "right")
	name, digest := s.pushImage(t, built, "1"), oci.Digest(built.Layers[0])
	s.replaceLayer(digest, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(bytes.Replace(built.Layers[0], []byte("right"), []byte("wrong"), 1))
	})
	wantRefusal(t, name, image.Options{}, "layer 1 of 1", digest)
}

func TestAnInterruptedPull(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		storeWithOneImage(t)
		before := describe(t, storeDir())
		s := newServer(t)
		s.logIn(t, password)
		built := layered(t, entries{file("first", "")}, entries{file("mark", "whole")})
		name, halfway := s.pushImage(t, built, "1"), make(chan struct{})
		s.replaceLayer(oci.Digest(built.Layers[1]), func(_ http.ResponseWriter, r *http.Request) {
			close(halfway)
			<-r.Context().Done()
		})
		cmd := harness.Command(t, "image", "pull", name)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		harness.NoError(t, cmd.Start())
		<-halfway
		if signal == syscall.SIGKILL {
			harness.NoError(t, syscall.Kill(-cmd.Process.Pid, signal)) // The helper gets no chance to clean up.
			_ = cmd.Wait()
			harness.WantMessage(t, harness.Jail(t, "run", "--image", name), 125, "is not in the image store")
		} else {
			harness.NoError(t, cmd.Process.Signal(signal))
			if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 130 {
				t.Errorf("it ended with %v", cmd.ProcessState)
			}
			wantFiles(t, describe(t, storeDir()), before)
		}
		s.layer.Store(nil)
		wantMark(t, name, "whole")
		if _, err := os.Stat(storeDir() + "/tmp"); err == nil {
			t.Errorf("after %v, the next pull has left the unfinished files", signal)
		}
	}
}

func TestATerminalGetsAProgressBar(t *testing.T) {
	oci.NewStore(t)
	master := harness.OpenFile(t, "/dev/ptmx", os.O_RDWR|unix.O_NOCTTY)
	harness.NoError(t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	harness.NoError(t, err)
	terminal := harness.OpenFile(t, fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY)
	built := marked(t, "shown")
	cmd := harness.Command(t, "image", "pull", built.Write(t))
	cmd.Stderr, cmd.Env = terminal, append(os.Environ(), "TERM=xterm")
	harness.WantOutput(t, harness.Finish(t, cmd), oci.Digest(built.ConfigFile(t))+"\n")
	terminal.Close()
	shown, _ := io.ReadAll(master) // It ends with EIO.
	if !bytes.Contains(shown, []byte("unpacking")) || !bytes.Contains(shown, []byte("%")) || !bytes.HasSuffix(shown, []byte("\r\x1b[K")) {
		t.Errorf("the terminal got %q", shown)
	}
}
