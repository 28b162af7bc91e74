package runner

import "github.com/jail/jail/nsjail"

// ReadFiles brings files and directories into memory, under the rules and limits of
// [Source.Files]. The error is an [ErrBadSource] if they are at fault.
func (r *Runner) ReadFiles(files []nsjail.File) ([]nsjail.File, error) {
	return readFiles(files, r.options.Config)
}
