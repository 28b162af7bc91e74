package main

import "github.com/jail/jail/internal/toolchain"

// flagsFor says what is unclear, and which flags would settle it.
func flagsFor(unclear *toolchain.UnclearError) string {
	switch {
	case !unclear.Language:
		return unclear.Reason + ": name the main file with --entry"
	case !unclear.Entry:
		return unclear.Reason + ": name one that `jail profiles` lists with --lang"
	}
	return unclear.Reason + ": name the main file with --entry, or the language with --lang"
}
