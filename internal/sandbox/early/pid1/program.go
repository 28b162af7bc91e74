package pid1

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/wire"
)

const loader = "loader"

// maxInterpreters is how deep the kernel lets interpreters nest, plus a loader.
const maxInterpreters = 6

// findProgram returns the path to execute, after checking each file that the
// kernel will open for it. That names what is missing, and it keeps out
// /proc/self/exe, which is the init's binary until execve is done.
func findProgram(m *wire.Exec) (string, error) {
	program, err := searchPath(m)
	if err != nil {
		return "", err
	}
	file, role, neededBy := program, "", ""
	for range maxInterpreters {
		next, nextRole, err := inspect(inDir(m.Dir, file), role != loader)
		if err != nil {
			return "", describeUnusable(file, role, neededBy, err)
		} else if next == "" {
			return program, nil
		}
		file, role, neededBy = next, nextRole, file
	}
	return "", &wire.Failure{Fault: wire.NotExecutable, File: program, Text: strconv.Quote(program) + " has too many levels of interpreters"}
}

// describeUnusable explains err about file, which is the program if it has no role.
func describeUnusable(file, role, neededBy string, err error) *wire.Failure {
	f := &wire.Failure{Fault: wire.NotExecutable, File: file, Text: strconv.Quote(file)}
	if role != "" {
		f.File = neededBy
		f.Text = strconv.Quote(neededBy) + " needs the " + role + " " + f.Text + ", which"
	}
	switch missing := errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR); {
	case missing && role == "":
		f.Fault, f.Text = wire.NotFound, f.Text+" does not exist in the sandbox"
	case missing && strings.HasSuffix(file, "\r"):
		f.Text += " ends in a carriage return: save the script with Unix line endings"
	case missing:
		f.Text += " does not exist in the sandbox: install it or grant its folder"
	case errors.Is(err, unix.ELOOP):
		f.Text += " is a loop of links, or a link into /proc"
	default:
		if _, isErrno := errors.AsType[unix.Errno](err); isErrno {
			f.Text += " cannot be opened:"
		}
		f.Text += " " + err.Error()
	}
	return f
}

func inDir(dir, file string) string {
	if strings.HasPrefix(file, "/") {
		return file
	}
	return dir + "/" + file
}

func searchPath(m *wire.Exec) (string, error) {
	name := m.Args[0]
	if strings.Contains(name, "/") {
		return name, nil
	}
	var path, unusable string
	for _, entry := range m.Env {
		if value, ok := strings.CutPrefix(entry, "PATH="); ok {
			path = value
		}
	}
	for dir := range strings.SplitSeq(path, ":") {
		if dir == "" {
			dir = "."
		}
		var st unix.Stat_t
		if unix.Stat(inDir(m.Dir, dir+"/"+name), &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG {
			continue
		}
		if st.Mode&0o111 != 0 {
			return dir + "/" + name, nil
		} else if unusable == "" {
			unusable = dir + "/" + name
		}
	}
	if unusable != "" {
		return unusable, nil
	}
	return "", &wire.Failure{Fault: wire.NotFound, Text: strconv.Quote(name) + " is not on the sandbox's PATH"}
}

// inspect returns the interpreter or loader that file asks for, if any. A
// loader cannot ask for another, so mayNeedMore is false for one.
func inspect(file string, mayNeedMore bool) (next, role string, err error) {
	how := unix.OpenHow{Flags: unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS}
	fd, err := unix.Openat2(unix.AT_FDCWD, file, &how)
	if err != nil {
		return "", "", err
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return "", "", err
	}
	if st.Mode&unix.S_IFMT != unix.S_IFREG {
		return "", "", errors.New("is not a regular file")
	} else if st.Mode&0o111 == 0 {
		return "", "", errors.New("has no execute permission: chmod +x it")
	} else if !mayNeedMore {
		return "", "", nil
	}
	var buf [256]byte // as much as the kernel reads
	head := readAt(fd, buf[:], 0)
	switch {
	case bytes.HasPrefix(head, []byte("#!")):
		name := bytes.TrimLeft(head[2:], " \t")
		if end := bytes.IndexAny(name, " \t\n\x00"); end >= 0 {
			name = name[:end]
		}
		return string(name), "interpreter", nil
	case bytes.HasPrefix(head, []byte("\xef\xbb\xbf#!")):
		return "", "", errors.New("has a byte order mark before its #! line: save the script without one")
	case bytes.HasPrefix(head, []byte("\x7fELF")):
		next, err = loaderOf(fd, &buf)
	}
	return next, loader, err
}

// loaderOf returns the PT_INTERP of an ELF file.
func loaderOf(fd int, header *[256]byte) (string, error) {
	const headerSize, interp = 56, 3
	le := binary.LittleEndian
	if le.Uint16(header[54:]) != headerSize {
		return "", errors.New("is not a 64-bit program")
	}
	table := readAt(fd, make([]byte, headerSize*int(le.Uint16(header[56:]))), le.Uint64(header[32:]))
	for ; len(table) >= headerSize; table = table[headerSize:] {
		if le.Uint32(table) == interp {
			name := readAt(fd, make([]byte, min(le.Uint64(table[32:]), unix.PathMax)), le.Uint64(table[8:]))
			name, _, _ = bytes.Cut(name, []byte{0})
			return string(name), nil
		}
	}
	return "", nil
}

// readAt returns nothing after an error. execve then refuses the file.
func readAt(fd int, buf []byte, offset uint64) []byte {
	n, _ := unix.Pread(fd, buf, int64(offset))
	return buf[:max(n, 0)]
}

// describeExecError says why execve refused a program that findProgram had passed.
func describeExecError(program string, errno unix.Errno) *wire.Failure {
	f := wire.Fail(wire.NotExecutable, strconv.Quote(program), errno)
	f.File = program
	switch errno {
	case unix.ENOEXEC:
		f.Text += ": it is no program for this machine, and has no #! line"
	case unix.EACCES:
		f.Text += ": it is on a noexec mount such as /tmp, or only its owner may run it"
	}
	return f
}
