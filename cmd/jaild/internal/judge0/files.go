package judge0

import (
	"bytes"
	"io/fs"

	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/internal/unzip"
	"github.com/jail/jail/nsjail"
)

const maxUnzipped = 10 << 20

// openZip reads only the index. It returns nil for no archive.
func openZip(archive []byte) (fs.FS, error) {
	if len(archive) == 0 {
		return nil, nil
	}
	return unzip.Open(bytes.NewReader(archive), int64(len(archive)), unzip.Limits{Bytes: maxUnzipped, Entries: engine.MaxFiles})
}

// unzipFiles returns the files of additional_files. It leaves out sourceFile, whose
// content is source_code.
func unzipFiles(archive []byte, sourceFile string) (files []nsjail.File, err error) {
	root, err := openZip(archive)
	if root != nil && err == nil {
		err = fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || name == sourceFile {
				return err
			}
			info, err := entry.Info()
			if err != nil {
				return err
			}
			data, err := fs.ReadFile(root, name)
			files = append(files, nsjail.File{Name: name, Data: data, Mode: 0o644 | info.Mode()&0o111})
			return err
		})
	}
	if err != nil {
		return nil, engine.Invalidf("additional_files: %v", err)
	}
	return files, nil
}
