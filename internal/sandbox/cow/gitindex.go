package cow

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
)

const topIndex = ".git/index"

// isRefreshedIndex reports whether the program's copy of a git index stages what the host's does, or
// did at the start. Each entry also holds its file's inode and owner, which differ on an overlay, so
// `git status` alone rewrites the index. That must not count as a change, or as a conflict.
func (s *Scan) isRefreshedIndex(name string) bool {
	now := stagedEntries(openRegular(s.Layers.Merged, name))
	return now != nil && (bytes.Equal(now, stagedEntries(openRegular(s.Host, name))) ||
		name == topIndex && bytes.Equal(now, stagedEntries(reopenRegular(s.firstIndex, name))))
}

// stagedEntries returns the mode, hash, flags and path of every entry. It returns nil for
// all but the usual formats: versions 2 and 3, with SHA-1 hashes and no extension that is required.
// It takes the results of opening the index, and closes it.
func stagedEntries(file *os.File, err error) []byte {
	const (
		maxSize, headerSize, hashSize = 64 << 20, 12, 20
		modeAt, hashAt, flagsAt       = 24, 40, 60
		fixedSize, pathSizeMask       = 62, 0xfff
		hasMoreFlags                  = 0x4000
	)
	if err != nil {
		return nil
	}
	defer file.Close()
	index, err := io.ReadAll(io.LimitReader(file, maxSize))
	if err != nil || len(index) < headerSize || !bytes.HasPrefix(index, []byte("DIRC\x00\x00\x00")) || index[7] != 2 && index[7] != 3 {
		return nil
	}
	staged, rest := []byte{}, index[headerSize:]
	for range binary.BigEndian.Uint32(index[8:]) {
		if len(rest) < fixedSize {
			return nil
		}
		flags, pathAt := binary.BigEndian.Uint16(rest[flagsAt:]), fixedSize
		if flags&hasMoreFlags != 0 {
			pathAt += 2
		}
		end := pathAt + int(flags&pathSizeMask)
		padded := end/8*8 + 8
		if len(rest) < padded || bytes.IndexByte(rest[pathAt:], 0) != end-pathAt {
			return nil
		}
		staged = append(append(staged, rest[modeAt:modeAt+4]...), rest[hashAt:end]...)
		rest = rest[padded:]
	}
	// The required extensions come first, and their names start in lower case.
	if len(rest) < hashSize || len(rest) > hashSize && (rest[0] < 'A' || rest[0] > 'Z') {
		return nil
	}
	return staged
}
