package toolchain

import (
	"path/filepath"
	"testing"
)

// Java's cache was once always there, and users' commands rely on that.
func TestAUsersOwnUseOfACacheMakesItRequired(t *testing.T) {
	const ownCommand = `compile.command = ["sh", "-c", "java -cp /cache/* Build"]`
	for text, optional := range map[string]bool{
		`description = "as it is"`:             true,
		`compile.command = ["javac"]`:          true,
		`cache.fill = ["true"]`:                false,
		ownCommand:                             false,
		ownCommand + "\ncache.optional = true": true,
	} {
		p := load(t, write(t, filepath.Join(t.TempDir(), "mine.toml"), "extends = 'java'\n"+text))
		if p.cache.optional != optional {
			t.Errorf("%s: want optional to be %v", text, optional)
		}
	}
	equal(t, load(t, "typescript").cache.optional, true)
}
