package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// A CachedLanguage has a cache that is filled in milliseconds. Its source, in a file that
// ends in .word, is one name, and the program prints "VERSION NAME". The compiler prints a
// random number that tells which fill it has used, or nothing if it went without.
type CachedLanguage struct {
	// Profile is the text of its profile, whose warm name is "usual".
	Profile string

	t   *testing.T
	bin string
}

const cachedLanguageProfile = `tools.maker = [%q]
source = { extensions = [".word"], run = ["cat", "out"] }
[compile]
out = ["out"]
command = ["sh", "-ec", '''
name=$(cat "$1")
for file in /cache/*/"$name"; do
	[ -e "$file" ] || break
	head -n 1 "$file" >out
	exec tail -n 1 "$file" >&2
done
%[2]t && "$0" "$name" >out
''', "{maker}", "{entry}"]
[cache]
optional = %[2]t
warm = ["usual"]
depends = ["{maker}/../library"]
missing = ["sh", "-c", 'name=$(cat "$0"); ls /cache/*/"$name" >/dev/null || echo "$name"', "{entry}"]
fill = ["sh", "-ec", '''
while [ -e "${0%%/*}/hold-$1" ]; do sleep 0.01; done
[ "$1" != unbuildable ] || { echo "no such thing"; exit 1; }
mkdir layer
head -c 100000 /dev/urandom >layer/ballast
{ "$0" "$1"; od -An -N8 -tu8 /dev/urandom; } >"layer/$1"
''', "{maker}", "{missing}"]
`

// NewCachedLanguage installs a toolchain of the version v1. Unless optional is true, its
// compiler fails without the cache.
func NewCachedLanguage(t *testing.T, optional bool) *CachedLanguage {
	t.Helper()
	bin := filepath.Join(t.TempDir(), "bin")
	maker := WriteProgram(t, bin, "maker", "#!/bin/sh\necho \"$(cat \"${0%/*}/library\") $1\"\n")
	// With a lib beside it, sandboxes are granted all of bin.
	NoError(t, os.Mkdir(bin+"/../lib", 0o755))
	l := &CachedLanguage{Profile: fmt.Sprintf(cachedLanguageProfile, maker, optional), t: t, bin: bin}
	l.Upgrade("v1")
	return l
}

// Upgrade changes a file of the toolchain other than its program.
func (l *CachedLanguage) Upgrade(version string) { WriteFile(l.t, l.bin, "library", version) }

// Hold keeps the fills of name from ending until release is called.
func (l *CachedLanguage) Hold(name string) (release func()) {
	file := WriteFile(l.t, l.bin, "hold-"+name, "")
	return func() { NoError(l.t, os.Remove(file)) }
}

// Layers returns the paths of the layers beneath a value of XDG_CACHE_HOME.
func Layers(cacheHome string) []string {
	found, _ := filepath.Glob(cacheHome + "/jail/toolchains/*/layers/*") // the pattern is valid
	return found
}

// AwaitFill waits until a fill has begun beneath a value of XDG_CACHE_HOME.
func AwaitFill(t *testing.T, cacheHome string) {
	t.Helper()
	Eventually(t, "a fill begins", func() bool {
		drafts, _ := filepath.Glob(cacheHome + "/jail/toolchains/*/draft-*") // the pattern is valid
		return len(drafts) > 0
	})
}
