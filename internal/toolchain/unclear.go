package toolchain

// An UnclearError says that a source's files do not show its language or its main
// file. Each front end adds advice in its own terms, such as a flag's name.
type UnclearError struct {
	// Reason is never empty, and suggests no remedy.
	Reason string
	// Entry and Language say whether naming that would help. One at least is true.
	Entry, Language bool
}

func (e *UnclearError) Error() string {
	switch {
	case !e.Language:
		return e.Reason + ", so name one as the entry"
	case !e.Entry:
		return e.Reason + ", so name one"
	}
	return e.Reason + ", so name the language or the main file"
}
