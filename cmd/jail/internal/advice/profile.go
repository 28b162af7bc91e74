package advice

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/jail/jail/internal/imagestore"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/nsjail"
)

// ProfileStart is the first line of every [Profile].
const ProfileStart = "# The program chose what to try, so read this before you use it.\n"

// Profile writes the grants of the likely denials as a profile, on top of the run's own
// if it had one, and with the image of --image. A profile has no key for --in.
func Profile(denials []nsjail.Denial, extends, image string) string {
	var out strings.Builder
	out.WriteString(ProfileStart + "version = 1\n")
	if toolchain.IsPath(extends) {
		extends, _ = filepath.Abs(extends) // The run has opened it already.
	}
	if extends != "" {
		fmt.Fprintf(&out, "extends = %q\n", extends)
	}
	if ref, err := imagestore.Parse(image); err == nil { // Its full name has no relative path.
		fmt.Fprintf(&out, "image = %q\n", ref.Name)
	}
	cure := cureOf(denials)
	for _, key := range []struct {
		flag, name string
		isList     bool
	}{
		{"--ro", "ro", true}, {"--rw", "rw", true}, {"--tmpfs", "tmpfs", true}, {"--allow-host", "allow_hosts", true},
		{"--seccomp", "seccomp", false}, {"--pids", "limits.pids", false}, {"--disk", "limits.disk", false},
		{"--memory", "limits.memory", false},
	} {
		var values []string
		for pair := range slices.Chunk(pairsOf(cure, key.flag), 2) {
			values = append(values, strconv.Quote(pair[1])) // For printable text, Go's quoting is TOML's.
		}
		if values != nil && key.isList {
			fmt.Fprintf(&out, "%s = [\n  %s,\n]\n", key.name, strings.Join(values, ",\n  "))
		} else if values != nil {
			fmt.Fprintf(&out, "%s = %s\n", key.name, values[0])
		}
	}
	for pair := range slices.Chunk(pairsOf(cure, "--env"), 2) {
		name, value, _ := strings.Cut(pair[1], "=")
		fmt.Fprintf(&out, "env.%s = %q\n", name, value)
	}
	return out.String()
}

// profilePath keeps --profile from taking a file for a profile's name.
func profilePath(file string) string {
	if toolchain.IsPath(file) {
		return file
	}
	return "./" + file
}
