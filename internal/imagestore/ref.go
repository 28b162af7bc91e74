package imagestore

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"github.com/jail/jail/internal/fspath"
)

const (
	idPrefix = "sha256:"
	idDigits = 64
	// ShortID is how many digits of an ID are enough to name an image.
	ShortID = 12

	maxRefSize = 4096
	// MaxDocument bounds an index, a manifest or a configuration, in bytes.
	MaxDocument = 8 << 20
)

// A Kind says where an image comes from.
type Kind string

// The values of Layout and Archive are how their references start.
const (
	Registry Kind = "registry"
	ByID     Kind = "id"
	Layout   Kind = "oci"
	Archive  Kind = "docker-archive"
)

// A Ref is a parsed reference to an image.
type Ref struct {
	Kind Kind
	// Name is the same for every spelling, such as docker.io/library/gcc:latest for gcc.
	Name string
	// Path is that of a Layout or an Archive, and absolute. Tag chooses one of the images
	// there, and may be empty.
	Path, Tag string
}

// IsID reports whether text is the whole ID of an image.
func IsID(text string) bool {
	digits, ok := strings.CutPrefix(text, idPrefix)
	return ok && len(digits) == idDigits && isHex(digits)
}

func isHex(text string) bool { return strings.Trim(text, "0123456789abcdef") == "" }

// Parse reads a reference.
func Parse(text string) (Ref, error) {
	if text == "" || len(text) > maxRefSize || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return Ref{}, fmt.Errorf("an image's name is printable text of 1 to %d bytes", maxRefSize)
	}
	kind, rest, hasColon := strings.Cut(text, ":")
	digits := strings.TrimPrefix(text, idPrefix)
	switch {
	case hasColon && (Kind(kind) == Layout || Kind(kind) == Archive):
		return parseLocal(Kind(kind), rest)
	case isHex(digits) && len(digits) >= ShortID && len(digits) <= idDigits:
		return Ref{Kind: ByID, Name: idPrefix + digits}, nil
	case kind == "oci-archive":
		return Ref{}, errors.New("extract the archive with tar, and write oci:DIR")
	}
	return parseRemote(strings.TrimPrefix(text, "docker://"))
}

// parseLocal reads PATH[:TAG]. A path whose own name has a colon is taken whole.
func parseLocal(kind Kind, text string) (ref Ref, err error) {
	name, tag, _ := strings.Cut(text, ":")
	if name == "" {
		return ref, fmt.Errorf("a path must follow %q", kind+":")
	}
	if _, err := os.Lstat(text); err == nil {
		name, tag = text, ""
	}
	ref = Ref{Kind: kind, Tag: tag}
	ref.Path, err = filepath.Abs(name)
	ref.Name = string(kind) + ":" + ref.Path
	if tag != "" {
		ref.Name += ":" + tag
	}
	return ref, err
}

// parseRemote fills in what Docker lets a name leave out.
func parseRemote(text string) (Ref, error) {
	const hub = "docker.io"
	repository, digest, pinned := strings.Cut(text, "@")
	version := ":latest"
	if i := strings.LastIndex(repository, ":"); i > strings.LastIndex(repository, "/") {
		repository, version = repository[:i], repository[i:]
	}
	if pinned {
		version = "@" + digest
	}
	host, rest, hasSlash := strings.Cut(repository, "/")
	if !hasSlash || !strings.ContainsAny(host, ".:") && host != "localhost" {
		host, rest = hub, repository
	} else if host == "index."+hub || host == "registry-1."+hub {
		host = hub
	}
	badPart := strings.Contains("/"+rest+"/", "//") || strings.Trim(rest, "abcdefghijklmnopqrstuvwxyz0123456789._-/") != ""
	if badPart || strings.IndexAny(text, "./-") == 0 || len(version) == 1 || strings.Contains(text, " ") || pinned && !IsID(digest) {
		return Ref{}, errors.New("write [HOST/]NAME[:TAG] or [HOST/]NAME@sha256:DIGEST with NAME in lower case, oci:DIR or docker-archive:FILE")
	}
	if host == hub && !strings.Contains(rest, "/") {
		rest = "library/" + rest
	}
	return Ref{Kind: Registry, Name: host + "/" + rest + version}, nil
}

// Stamp is quick to compute, and changes whenever the image at the Path does. It is empty
// if there is no Path.
func (r Ref) Stamp() (string, error) {
	name := r.Path
	if name == "" {
		return "", nil
	} else if r.Kind == Layout {
		name = filepath.Join(name, "index.json")
	}
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // A FIFO would block.
	if err != nil {
		return "", fspath.Error("open", name, errors.Unwrap(err))
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("%q is no regular file", name)
	case r.Kind == Archive:
		stat := info.Sys().(*syscall.Stat_t)
		return fmt.Sprint(stat.Ino, stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano()), nil
	case info.Size() > MaxDocument:
		return "", fmt.Errorf("%q is larger than the limit of %d MiB", name, MaxDocument>>20)
	}
	// The index holds the digests of all the rest.
	index := make([]byte, info.Size())
	_, err = io.ReadFull(file, index)
	return fmt.Sprintf("%x", sha256.Sum256(index)), err
}
