package mount

import (
	"errors"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/fspath"
)

var (
	systemDirs = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"}

	// What a distribution's programs cannot do without in /etc. A name belongs here only if
	// it says nothing about the host's users, network or secrets.
	etcPatterns = []string{
		"alternatives", "ld.so.cache", "ld-musl-*.path", // commands and libraries
		"os-release", "lsb-release", "crypto-policies", "mime.types", "protocols", "services",
		// Languages.
		"java", "java-*", "java[0-9]*-*", "python3*", "php", "php.d", "php.ini", "mono", "dotnet", "fpc.cfg", "fpc-*.cfg",
		"groovy", "ldc2.conf", "nim", "ocamlfind.conf", "octave", "racket",
		// Documents and pictures.
		"fonts", "matplotlibrc", "ImageMagick-*", "asciidoc", "ghostscript", "texmf", "xml",
	}
	// The same, in directories where other files may hold passwords or keys.
	nestedData = []string{
		"/etc/ssl/certs", "/etc/ssl/openssl.cnf", "/etc/ssl/cert.pem", "/etc/ca-certificates/extracted",
		"/etc/pki/tls/certs", "/etc/pki/tls/openssl.cnf", "/etc/pki/ca-trust/extracted",
		"/etc/R/Renviron", "/etc/R/ldpaths", "/etc/R/Makeconf", "/etc/R/repositories",
		"/etc/maven/m2.conf", "/etc/maven/logging", "/etc/perl/XML",
		"/etc/libreoffice/registry", "/etc/libreoffice/sofficerc",
		"/var/lib/aspell", "/var/lib/ghc", "/var/lib/ghostscript", "/var/lib/ispell", "/var/lib/mecab", "/var/lib/texmf",
	}
)

// Chromium's launcher fails unless this directory has a file. The host's files there hold API keys.
const chromiumSettings = "/etc/chromium.d"

// hostSystem returns those of the host's system paths that exist.
func hostSystem() (Plan, error) {
	names, err := namesIn("/etc")
	if err != nil {
		return nil, fspath.Error("list", "/etc", errors.Unwrap(err))
	}
	paths := slices.Concat(systemDirs, nestedData)
	for _, name := range names {
		if isEtcData(name) {
			paths = append(paths, "/etc/"+name)
		}
	}
	slices.Sort(paths)
	var plan Plan
	for _, p := range paths {
		entry, err := keepLink(Entry{Source: p, Target: p})
		if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.EACCES) {
			continue
		} else if err != nil {
			return nil, err
		}
		plan = append(plan, entry)
	}
	if slices.Contains(names, path.Base(chromiumSettings)) {
		plan = append(plan, Entry{Kind: KindFile, Target: chromiumSettings + "/README"})
	}
	return plan, nil
}

func isEtcData(name string) bool {
	return slices.ContainsFunc(etcPatterns, func(pattern string) bool {
		if !strings.HasPrefix(name, pattern[:2]) { // This is much faster than matching.
			return false
		}
		matched, _ := path.Match(pattern, name)
		return matched
	})
}

// namesIn lists a directory in no order, which is faster than os.ReadDir.
func namesIn(dir string) ([]string, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Readdirnames(0)
}
