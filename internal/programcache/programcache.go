// Package programcache keeps what compilers and build scripts make, so that an equal
// build is not run again.
//
// An entry's key is the hash of all that the build was given and could see. So a party
// that chooses a source can affect only the builds of that very source.
//
// The key also encrypts the entry, and is itself stored nowhere. A sandbox that has been
// granted the cache's directory therefore learns nothing of a checker whose source it lacks,
// and cannot put another in its place.
package programcache

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"slices"
	"sync"

	"github.com/jail/jail/internal/cachestore"
	"github.com/jail/jail/internal/toolcache"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/nsjail"
)

// maxSize keeps one program from pushing most others out of the store, and bounds the
// copies that are made in memory to save it.
const maxSize = 16 << 20

// A Build is one run of a compiler or a build script.
type Build struct {
	Config nsjail.Config
	// Cmd has its files in memory, and no input.
	Cmd nsjail.Cmd
	// Toolchain is nil for a script, which has only the host's system directories.
	Toolchain *toolchain.Resolved
}

// A flight is a build under way in this process, for which equal builds wait.
type flight struct {
	done   chan struct{}
	result nsjail.Result // zero unless it may be shared
}

// flights maps a key to its *flight.
var flights sync.Map

// Run calls run, unless an equal build has succeeded before or succeeds while Run waits
// for it. The result then has only that build's Status, Files and Stdout, which the caller
// must not change. A failed build is never kept, since the host may have been at fault.
// A cache that cannot be used is no error.
//
// run must make a new sandbox. An older one may still have a directory that has been replaced.
func (b Build) Run(ctx context.Context, run func() (nsjail.Result, error)) (nsjail.Result, error) {
	store, err := toolcache.OpenStore(b.Config)
	if err != nil {
		return run()
	}
	key, cacheable := b.key()
	if !cacheable {
		return run()
	}
	own := &flight{done: make(chan struct{})}
	first, waiting := flights.LoadOrStore(key, own)
	if waiting {
		if result := first.(*flight).await(ctx); result.Status != "" {
			return result, nil
		}
		// Those who waited in vain build side by side, so that none waits twice.
	} else {
		defer close(own.done)
		defer flights.Delete(key)
	}
	if result, found := load(store, key); found {
		own.result = result
		return result, nil
	}
	result, err := run()
	if err != nil || result.Status != nsjail.OK {
		return result, err
	}
	// If a header or a tool has changed meanwhile, nobody knows which version was used.
	if after, _ := b.key(); after == key {
		own.result = nsjail.Result{Status: nsjail.OK, Stdout: result.Stdout, Files: result.Files}
		save(store, key, result)
	}
	return result, nil
}

// await returns a result with no status if the build has left nothing to share.
func (f *flight) await(ctx context.Context) nsjail.Result {
	select {
	case <-f.done:
		return f.result
	case <-ctx.Done():
		return nsjail.Result{Status: nsjail.Canceled}
	}
}

func load(store *cachestore.Store, key key) (_ nsjail.Result, found bool) {
	files, found := store.Program(key.name())
	aead, err := key.cipher()
	if !found || len(files) == 0 || err != nil {
		return nsjail.Result{}, false
	}
	for i, f := range files {
		files[i].Data, err = aead.Open(f.Data[:0], nil, f.Data, []byte(f.Name))
		if err != nil {
			return nsjail.Result{}, false
		}
	}
	return nsjail.Result{Status: nsjail.OK, Stdout: files[0].Data, Files: files[1:]}, true
}

// save stores the output as a first file with no name.
func save(store *cachestore.Store, key key, result nsjail.Result) {
	files := slices.Concat([]nsjail.File{{Data: result.Stdout}}, result.Files)
	size := 0
	for _, f := range files {
		size += len(f.Name) + len(f.Data)
	}
	aead, err := key.cipher()
	if err != nil || size > maxSize {
		return
	}
	for i, f := range files {
		files[i].Data = aead.Seal(nil, nil, f.Data, []byte(f.Name))
	}
	// If the store is full or read-only, the next build only takes longer.
	_ = store.AddProgram(key.name(), files)
}

// name is what the store knows the entry by. The key cannot be found from it.
func (k key) name() cachestore.ProgramKey { return sha256.Sum256(k[:]) }

func (k key) cipher() (cipher.AEAD, error) {
	block, err := aes.NewCipher(k[:])
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
