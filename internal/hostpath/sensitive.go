package hostpath

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

var (
	// Names that hold credentials wherever they are.
	credentialNames = []string{
		".ssh", ".aws", ".gnupg", ".azure", ".kube", ".docker", ".password-store", ".netrc", ".git-credentials",
		".pgpass", ".vault-token",
	}
	// Those that do so in a home.
	homeCredentials = []string{".config/gcloud", ".config/gh", ".local/share/keyrings", ".mozilla"}

	systemSecrets = []string{
		"/etc/shadow", "/etc/gshadow", "/etc/ssh", "/etc/ssl/private", "/etc/sudoers", "/etc/sudoers.d",
		"/proc", "/sys", "/run/user", "/run/secrets", "/run/systemd/private", "/run/dbus", "/run/docker.sock", "/run/containerd",
	}
)

type fileID struct{ dev, ino uint64 }

func idOf(name string) (fileID, bool) {
	var st unix.Stat_t
	err := unix.Stat(name, &st)
	return fileID{st.Dev, st.Ino}, err == nil
}

// Sensitive knows the host's sensitive places by identity, so that no spelling,
// link or bind mount gets around it.
type Sensitive struct {
	whole  map[fileID]string // sensitive as a whole; parts of it may be granted
	secret map[fileID]string // sensitive in every part
}

// FindSensitive looks at the host as it is now.
func FindSensitive() *Sensitive {
	s := &Sensitive{whole: map[fileID]string{}, secret: map[fileID]string{}}
	s.add(s.whole, "/etc", "the host's configuration")
	s.add(s.whole, "/dev", "the host's devices")
	s.add(s.whole, "/home", "the users' homes")
	s.add(s.whole, "/root", "a whole home")
	if home := os.Getenv("HOME"); filepath.IsAbs(home) && home != "/tmp" {
		s.add(s.whole, home, "a whole home")
		for _, name := range slices.Concat(credentialNames, homeCredentials) {
			s.add(s.secret, filepath.Join(home, name), "credentials")
		}
	}
	for _, name := range systemSecrets {
		s.add(s.secret, name, "the host's secrets or controls")
	}
	return s
}

// add records name, and every directory above it as holding it.
func (s *Sensitive) add(to map[fileID]string, name, what string) {
	id, ok := idOf(name)
	if !ok {
		return
	}
	to[id] = what
	for dir, err := filepath.EvalSymlinks(name); err == nil && dir != "/"; {
		dir = filepath.Dir(dir)
		if id, ok := idOf(dir); ok && s.whole[id] == "" {
			s.whole[id] = what
		}
	}
}

// Holds says what is sensitive about a resolved path, or returns "".
func (s *Sensitive) Holds(resolved string) string {
	if id, ok := idOf(resolved); ok && s.whole[id] != "" {
		return s.whole[id]
	}
	for dir := resolved; dir != "/"; dir = filepath.Dir(dir) {
		if id, ok := idOf(dir); ok && s.secret[id] != "" {
			return s.secret[id]
		}
		if slices.Contains(credentialNames, filepath.Base(dir)) ||
			slices.ContainsFunc(homeCredentials, func(name string) bool { return strings.HasSuffix(dir, "/"+name) }) {
			return "credentials"
		}
	}
	if info, err := os.Stat(resolved); err != nil || !info.IsDir() {
		return ""
	}
	if filepath.Dir(resolved) == "/home" {
		return "a whole home"
	}
	// A home directory elsewhere is recognised by what it holds.
	for _, name := range []string{".ssh", ".aws", ".gnupg"} {
		if _, ok := idOf(filepath.Join(resolved, name)); ok {
			return "credentials in " + name + ", which a program may have left there while this was its /box and so its home"
		}
	}
	return ""
}
