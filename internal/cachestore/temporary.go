package cachestore

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/jail/jail/internal/hostpath"
)

const temporaryStorePrefix = "jail-temporary-cache-"

// A Temporary is a store of this process alone. Its methods accept nil.
type Temporary struct {
	Store
	inUse *os.File // Dir, with a lock
}

// NewTemporary makes an empty store beneath parent. The caller must Remove it.
func NewTemporary(parent string) (*Temporary, error) {
	parent, err := hostpath.Resolve(parent, nil)
	if err != nil {
		return nil, err
	}
	removeAbandoned(parent)
	dir, err := os.MkdirTemp(parent, temporaryStorePrefix)
	if err != nil {
		return nil, err
	}
	t := &Temporary{Store: Store{Dir: dir, Limit: defaultLimit}}
	t.inUse, err = tryLock(dir, os.O_RDONLY, syscall.LOCK_SH)
	if err == nil {
		err = t.checkTrusted(dir)
	}
	if err != nil {
		t.Remove()
		return nil, err
	}
	return t, nil
}

// removeAbandoned removes the stores of this user's processes that were killed.
func removeAbandoned(parent string) {
	files, _ := os.ReadDir(parent) // if it cannot be listed, they stay
	for _, file := range files {
		if !file.IsDir() || !strings.HasPrefix(file.Name(), temporaryStorePrefix) {
			continue
		}
		info, err := file.Info()
		// A new one may not have its lock yet.
		if err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() && time.Since(info.ModTime()) > time.Minute {
			_, _ = Entry{Path: filepath.Join(parent, file.Name())}.Remove()
		}
	}
}

// Exists is false once the store has been removed, as a cleaner of /tmp may do.
func (t *Temporary) Exists() bool { return t != nil && isAt(t.inUse, t.Dir) }

// Remove removes the store. What it cannot remove is left to a later NewTemporary.
func (t *Temporary) Remove() {
	if t.Exists() {
		_ = os.RemoveAll(t.Dir)
	}
	if t != nil {
		t.inUse.Close()
	}
}
