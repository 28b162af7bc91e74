package cow

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"context"
	"crypto/sha1"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/fspath"
)

// maxText is the size above which a file is written as binary, which needs no copy in memory.
const maxText = 8 << 20

// InPatch reports whether a patch can hold a path. git refuses any that lies in .git.
func InPatch(name string) bool {
	return !slices.Contains(strings.Split(strings.ToLower(name), "/"), ".git")
}

// WritePatch writes the changes in git's format. That has no directories, and of a
// file's mode only whether its owner may execute it.
//
// The patch is against the host's present files, so an entry for a conflict would undo the
// host's change. The program's version of such a file is put aside, as is one that is [Scan.Blocked].
func (s *Scan) WritePatch(ctx context.Context, to io.Writer) error {
	if err := s.checkGrowth(true); err != nil {
		return err
	}
	w := bufio.NewWriter(to)
	s.patchID = idOf(to)
	names := s.patchNames()
	for i, e := range s.edits {
		if err := ctx.Err(); err != nil {
			return err
		}
		if s.isLeftOut(e) {
			continue
		}
		if err := s.writeEdit(w, e, names[i]); err != nil {
			return fspath.Error("write the patch for", e.path, err)
		}
	}
	return w.Flush()
}

// isLeftOut is also true of the patch itself, which may lie in the grant, where a command
// such as `git clean` removes it.
func (s *Scan) isLeftOut(e edit) bool {
	return !InPatch(e.path) || e.old.exists() && e.old.id == s.patchID
}

// idOf returns the id of the file that w writes to, or zeros if it is no file.
func idOf(w io.Writer) [2]uint64 {
	var st unix.Stat_t
	if file, ok := w.(*os.File); ok {
		_ = unix.Fstat(int(file.Fd()), &st) // Writing to it will fail too.
	}
	return [2]uint64{st.Dev, st.Ino}
}

func (s *Scan) writeEdit(w *bufio.Writer, e edit, name string) error {
	if name != e.path {
		e.old = file{}
	}
	old, err := openBlob(s.Host, e.path, e.old)
	if err != nil {
		return err
	}
	defer old.close()
	now, err := openBlob(s.Layers.Merged, e.path, e.now)
	if err != nil {
		return err
	}
	defer now.close()
	if old.mode == "" || now.mode == "" || e.old.kind() == e.now.kind() {
		return writeDiff(w, name, old, now)
	}
	// To git, a file that becomes a link is deleted and then added.
	if err := writeDiff(w, name, old, noBlob()); err != nil {
		return err
	}
	return writeDiff(w, name, noBlob(), now)
}

// A blob is a file's content or a link's text, as git sees it.
type blob struct {
	mode, hash string // the mode is empty where git sees nothing
	content    *io.SectionReader
	text       string
	binary     bool
	close      func()
}

func noBlob() blob {
	return blob{hash: strings.Repeat("0", 2*sha1.Size), content: io.NewSectionReader(nil, 0, 0), close: func() {}}
}

func openBlob(dir int, name string, f file) (blob, error) {
	b := noBlob()
	switch {
	case f.isLink():
		b.mode, b.content = "120000", io.NewSectionReader(strings.NewReader(f.target), 0, int64(len(f.target)))
	case f.isRegular():
		opened, err := openRegular(dir, name)
		if err != nil {
			return b, err
		}
		b.mode, b.content, b.close = "100644", io.NewSectionReader(opened, 0, f.size), func() { opened.Close() }
		if f.mode&0o100 != 0 {
			b.mode = "100755"
		}
	default:
		return b, nil
	}
	var text strings.Builder
	hash, size := sha1.New(), b.content.Size()
	fmt.Fprintf(hash, "blob %d\x00", size)
	var to io.Writer = hash
	if size <= maxText {
		to = io.MultiWriter(hash, &text)
	}
	if _, err := io.CopyN(to, b.reader(), size); err != nil {
		b.close()
		return b, err
	}
	b.hash, b.text = fmt.Sprintf("%x", hash.Sum(nil)), text.String()
	b.binary = size > maxText || strings.ContainsRune(b.text, 0)
	return b, nil
}

func (b blob) reader() io.Reader { return io.NewSectionReader(b.content, 0, b.content.Size()) }

func writeDiff(w *bufio.Writer, name string, old, now blob) error {
	if old.mode == now.mode && old.hash == now.hash {
		return nil
	}
	from, to := quote("a/"+name), quote("b/"+name)
	fmt.Fprintf(w, "diff --git %s %s\n", from, to)
	unchangedMode := ""
	switch {
	case old.mode == "":
		from = "/dev/null"
		fmt.Fprintf(w, "new file mode %s\n", now.mode)
	case now.mode == "":
		to = "/dev/null"
		fmt.Fprintf(w, "deleted file mode %s\n", old.mode)
	case old.mode != now.mode:
		fmt.Fprintf(w, "old mode %s\nnew mode %s\n", old.mode, now.mode)
	default:
		unchangedMode = " " + now.mode
	}
	if old.hash == now.hash {
		return nil
	}
	fmt.Fprintf(w, "index %s..%s%s\n", old.hash, now.hash, unchangedMode)
	if old.binary || now.binary {
		return writeBinary(w, now)
	}
	hunks, err := udiff.ToUnified(from, to, old.text, udiff.Lines(old.text, now.text), udiff.DefaultContextLines)
	w.WriteString(hunks)
	return err
}

// quote writes a name as a C string if it holds anything but plain ASCII.
func quote(name string) string {
	var quoted strings.Builder
	for _, b := range []byte(name) {
		if b < ' ' || b > '~' || b == '"' || b == '\\' {
			fmt.Fprintf(&quoted, `\%03o`, b)
		} else {
			quoted.WriteByte(b)
		}
	}
	if quoted.Len() == len(name) && !strings.Contains(name, " ") {
		return name
	}
	return `"` + quoted.String() + `"`
}

func writeBinary(w *bufio.Writer, now blob) error {
	fmt.Fprintf(w, "GIT binary patch\nliteral %d\n", now.content.Size())
	lines := &base85Lines{to: w}
	compressor := zlib.NewWriter(lines)
	if _, err := io.CopyN(compressor, now.reader(), now.content.Size()); err != nil {
		return err
	}
	if err := compressor.Close(); err != nil {
		return err
	}
	lines.flush(1)
	return w.WriteByte('\n')
}

// base85Lines writes bytes as git does: a letter for how many a line holds, then five digits for every four.
type base85Lines struct {
	to      *bufio.Writer
	pending bytes.Buffer
}

const bytesPerLine = 52

func (l *base85Lines) Write(p []byte) (int, error) {
	l.pending.Write(p)
	l.flush(bytesPerLine)
	return len(p), nil
}

// flush writes lines while at least so many bytes are pending.
func (l *base85Lines) flush(least int) {
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	const digits = "0123456789" + letters + "!#$%&()*+-;<=>?@^_`{|}~"
	for l.pending.Len() >= least {
		data := l.pending.Next(bytesPerLine)
		line := []byte{letters[len(data)-1]}
		for group := range slices.Chunk(data, 4) {
			var padded [4]byte
			copy(padded[:], group)
			value := binary.BigEndian.Uint32(padded[:])
			for unit := uint32(85 * 85 * 85 * 85); unit > 0; unit /= 85 {
				line = append(line, digits[value/unit%85])
			}
		}
		l.to.Write(append(line, '\n'))
	}
}
