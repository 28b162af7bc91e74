package cachestore

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/jail/jail/nsjail"
)

// A ProgramKey is the SHA-256 of everything that a compiled program depends on.
type ProgramKey = [32]byte

// A programHeader is the first line of a program's entry, in JSON. The data of the
// files follows, and then a CRC-32 of all that.
type programHeader struct {
	Key   string
	Files []programFile
}

type programFile struct {
	Name []byte // a JSON string would change a name that is not UTF-8
	Mode fs.FileMode
	Size int
}

func (s *Store) programPath(key ProgramKey) string {
	return filepath.Join(s.Dir, programsDir, hex.EncodeToString(key[:]))
}

// Program returns the files that [Store.AddProgram] stored under key. An entry that
// cannot be read, or is damaged, is not found, and the next AddProgram replaces it.
func (s *Store) Program(key ProgramKey) (files []nsjail.File, found bool) {
	name := s.programPath(key)
	if s.checkTrusted(name) != nil {
		return nil, false
	}
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, false
	}
	files, found = decodeProgram(data, filepath.Base(name))
	if found {
		markUsed(name)
	}
	return files, found
}

// AddProgram stores the Name, Mode and Data of each file under key, where only this
// user can read them. A failure leaves the store sound, so the caller may ignore it.
func (s *Store) AddProgram(key ProgramKey, files []nsjail.File) error {
	name := s.programPath(key)
	data, err := encodeProgram(files, filepath.Base(name))
	if err != nil {
		return err
	}
	if err := s.makeDir(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	if err := s.makeRoom(int64(len(data))); err != nil {
		return err
	}
	return writeFile(name, data, 0o600)
}

func encodeProgram(files []nsjail.File, key string) ([]byte, error) {
	header := programHeader{Key: key}
	for _, f := range files {
		header.Files = append(header.Files, programFile{[]byte(f.Name), f.Mode, len(f.Data)})
	}
	data, err := json.Marshal(header)
	if err != nil {
		return nil, err
	}
	data = append(data, '\n')
	for _, f := range files {
		data = append(data, f.Data...)
	}
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)), nil
}

func decodeProgram(data []byte, key string) (files []nsjail.File, ok bool) {
	end := len(data) - crc32.Size
	if end < 0 || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return nil, false
	}
	line, rest, _ := bytes.Cut(data[:end], []byte("\n"))
	var header programHeader
	if json.Unmarshal(line, &header) != nil || header.Key != key {
		return nil, false
	}
	for _, f := range header.Files {
		if f.Size < 0 || f.Size > len(rest) {
			return nil, false
		}
		files = append(files, nsjail.File{Name: string(f.Name), Mode: f.Mode, Data: rest[:f.Size:f.Size]})
		rest = rest[f.Size:]
	}
	return files, true
}

// markUsed records the use of an entry as its modification time.
func markUsed(name string) {
	// This fails in a read-only store, from which nothing is pruned either.
	_ = os.Chtimes(name, time.Time{}, time.Now())
}
