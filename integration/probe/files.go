package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"
)

func init() {
	actions["special-files"] = makeSpecialFiles
	actions["socket-file"] = func(args []string) error { return unix.Mknod(args[0], unix.S_IFSOCK|0o644, 0) }
	actions["empty-files"] = makeEmptyFiles
	actions["show-files"] = showFiles
	actions["writable-files"] = listWritableFiles
	actions["exec-with-bind"] = execWithBind
}

// makeSpecialFiles tries each way to leave a setuid file or a device in a directory.
// The files are empty and no driver has the device number.
func makeSpecialFiles(args []string) error {
	if err := os.Chdir(args[0]); err != nil {
		return err
	}
	create := func(name string, flags int, mode uint32) error {
		_, err := unix.Open(name, flags|unix.O_WRONLY|unix.O_CLOEXEC, mode)
		return err
	}
	for name, mode := range map[string]uint32{"setuid": unix.S_ISUID | 0o710, "setgid": unix.S_ISGID | 0o710} {
		printResult("open-"+name, create("open-"+name, unix.O_CREAT, mode))
		printResult("mknod-"+name, unix.Mknod("mknod-"+name, unix.S_IFREG|mode, 0))
		printResult("tmpfile-"+name, create(".", unix.O_TMPFILE, mode))
		file, err := os.Create("chmod-" + name)
		if err != nil {
			return err
		}
		printResult("chmod-"+name, unix.Chmod(file.Name(), mode))
		printResult("fchmod-"+name, unix.Fchmod(int(file.Fd()), mode))
		_, err = unix.Openat2(unix.AT_FDCWD, "openat2-"+name, &unix.OpenHow{Flags: unix.O_CREAT | unix.O_WRONLY, Mode: uint64(mode)})
		printResult("openat2-"+name, err)
	}
	printResult("device", unix.Mknod("device", unix.S_IFCHR|0o600, 0))
	printResult("whiteout", errors.Join(create("old", unix.O_CREAT, 0o600),
		unix.Renameat2(unix.AT_FDCWD, "old", unix.AT_FDCWD, "new", unix.RENAME_WHITEOUT)))
	return nil
}

// makeEmptyFiles takes DIR COUNT.
func makeEmptyFiles(args []string) error {
	count, err := strconv.Atoi(args[1])
	if err == nil {
		err = os.MkdirAll(args[0], 0o755)
	}
	for i := 0; i < count && err == nil; i++ {
		err = unix.Mknod(args[0]+"/"+strconv.Itoa(i), unix.S_IFREG|0o644, 0)
	}
	return err
}

// showFiles stands in for cat where a root has no programs.
func showFiles(names []string) error {
	for _, name := range names {
		if content, err := os.ReadFile(name); err != nil {
			printResult(name, err)
		} else {
			fmt.Printf("%s: %s\n", name, content)
		}
	}
	return nil
}

// listWritableFiles asks for permission only, and writes nothing.
func listWritableFiles(roots []string) (err error) {
	for _, root := range roots {
		err = errors.Join(err, filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() && unix.Access(name, unix.W_OK) == nil {
				fmt.Println(name)
			}
			return nil // what cannot be listed cannot be reached
		}))
	}
	return err
}

// execWithBind takes MOUNT-NAMESPACE SOURCE TARGET PROGRAM [ARG...].
func execWithBind(args []string) error {
	runtime.LockOSThread()
	if err := requireOwnNamespace("mnt", args[0]); err != nil {
		return err
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	if err := unix.Mount(args[1], args[2], "", unix.MS_BIND, ""); err != nil {
		return err
	}
	if err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0); err != nil {
		return err
	}
	return unix.Exec(args[3], args[3:], os.Environ())
}
