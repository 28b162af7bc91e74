package e2b

// This file holds the procedures of the service filesystem.Filesystem, but for watching.

import (
	"cmp"
	"errors"
	"io/fs"
	"net/http"
	"path"
	"syscall"
	"time"
)

const maxListed = 50_000

type entry struct {
	Name          string    `json:"name"`
	Type          string    `json:"type"`
	Path          string    `json:"path"`
	Size          int64     `json:"size,string"`
	Mode          uint32    `json:"mode"`
	Permissions   string    `json:"permissions"`
	Owner         string    `json:"owner"`
	Group         string    `json:"group"`
	ModifiedTime  time.Time `json:"modifiedTime"`
	SymlinkTarget string    `json:"symlinkTarget,omitempty"`
	IsSymlink     bool      `json:"isSymlink,omitempty"`
}

// entrySize is the most memory that a file takes in an answer.
func entrySize(names string) int64 { return 1<<10 + decodedSize*int64(len(names)) }

// entryOf gives a link the type and the mode of its target, if it has one.
func (box *sandbox) entryOf(name string, info fs.FileInfo) *entry {
	e := &entry{
		Name: path.Base(name), Path: name, Size: info.Size(), Permissions: info.Mode().String(),
		Owner: "nobody", Group: "nogroup", IsSymlink: info.Mode()&fs.ModeSymlink != 0,
	}
	// A program can set any time, and JSON has only these years.
	if modified := info.ModTime().UTC(); modified.Year() >= 1 && modified.Year() <= 9999 {
		e.ModifiedTime = modified
	}
	if uidOf(info) == box.hostUID() {
		e.Owner, e.Group = userName, userName
	}
	if e.IsSymlink {
		e.SymlinkTarget, _ = box.Readlink(name) // it may have gone since
		if !path.IsAbs(e.SymlinkTarget) {
			e.SymlinkTarget = path.Join(path.Dir(name), e.SymlinkTarget)
		}
		if target, err := box.Stat(name); err == nil {
			info = target
		}
	}
	e.Mode = uint32(info.Mode().Perm())
	switch info.Mode().Type() {
	case fs.ModeDir:
		e.Type = "FILE_TYPE_DIRECTORY"
	case fs.ModeSymlink:
		e.Type = "FILE_TYPE_SYMLINK"
	default:
		e.Type = "FILE_TYPE_FILE"
	}
	return e
}

// uidOf returns zero for nil.
func uidOf(info fs.FileInfo) uint32 {
	if info != nil {
		if stat, ok := info.Sys().(*syscall.Stat_t); ok {
			return stat.Uid
		}
	}
	return 0
}

type pathRequest struct{ Path string }

type entryResponse struct {
	Entry *entry `json:"entry"`
}

func (c *call) stat(request *pathRequest) (*entryResponse, error) {
	name := absolute(request.Path)
	info, err := c.box.Lstat(name)
	if errors.Is(err, syscall.ENOTDIR) {
		return nil, notFound("%.1000s", err)
	} else if err != nil {
		return nil, err
	}
	return &entryResponse{c.box.entryOf(name, info)}, nil
}

func (c *call) makeDir(request *pathRequest) (*entryResponse, error) {
	name := absolute(request.Path)
	if info, err := c.box.Stat(name); err == nil && info.IsDir() {
		return nil, errorf(http.StatusConflict, "the directory %.200q exists", name)
	} else if err := c.box.MkdirAll(name, 0o755); err != nil {
		return nil, err
	}
	return c.stat(request)
}

func (c *call) move(request *struct{ Source, Destination string }) (*entryResponse, error) {
	from, to := absolute(request.Source), absolute(request.Destination)
	if _, err := c.box.Lstat(from); err != nil {
		return nil, err
	} else if err := c.box.MkdirAll(path.Dir(to), 0o755); err != nil {
		return nil, err
	} else if err := c.box.Rename(from, to); err != nil {
		return nil, err
	}
	return c.stat(&pathRequest{to})
}

func (c *call) remove(request *pathRequest) (*empty, error) {
	if request.Path == "" { // it would be the whole home
		return nil, invalid("the path is empty")
	}
	return &empty{}, c.box.RemoveAll(absolute(request.Path))
}

type listRequest struct {
	Path  string
	Depth uint32
}

type listResponse struct {
	Entries []*entry `json:"entries,omitempty"`
}

func (c *call) listDir(request *listRequest) (*listResponse, error) {
	c.box.listing.Lock()
	defer c.box.listing.Unlock()
	response := new(listResponse)
	return response, c.walk(absolute(request.Path), max(request.Depth, 1), response)
}

// walk adds each directory before its files, and leaves out what it may not read beneath the first.
func (c *call) walk(dir string, depth uint32, to *listResponse) error {
	infos, err := c.box.ReadDir(dir)
	if err != nil && len(to.Entries) > 0 && (errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist)) {
		return nil
	} else if err != nil {
		return err
	} else if len(to.Entries)+len(infos) > maxListed {
		return invalid("the list has more than %d entries: ask for a smaller directory or depth", maxListed)
	}
	for _, info := range infos {
		e := c.box.entryOf(path.Join(dir, info.Name()), info)
		to.Entries = append(to.Entries, e)
		err := cmp.Or(c.ctx.Err(), c.budget.Reserve(entrySize(e.Path+e.SymlinkTarget)))
		if err == nil && info.IsDir() && depth > 1 {
			err = c.walk(e.Path, depth-1, to)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
