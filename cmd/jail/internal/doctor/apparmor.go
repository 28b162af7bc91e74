package doctor

import (
	_ "embed"
	"os"
	"strings"
)

// An apparmorError is how nsjail marks a refusal that the profile would lift.
type apparmorError interface {
	error
	NeedsAppArmorProfile()
}

// The distribution packages install the same file.
//
//go:embed apparmor.profile
var apparmorProfile string

// apparmorFix returns the commands that install a profile which lets this binary,
// and no other, use a user namespace.
func apparmorFix() string {
	binary, err := os.Executable()
	if err != nil || strings.ContainsAny(binary, "\"\\\n*?[]{}^@") {
		return "install jail as /usr/local/bin/jail, and run `jail doctor` from there"
	}
	return "sudo tee /etc/apparmor.d/jail >/dev/null <<'END'\n" + strings.Replace(apparmorProfile, "/usr/local/bin/jail", binary, 1) +
		"END\nsudo apparmor_parser -r /etc/apparmor.d/jail"
}
