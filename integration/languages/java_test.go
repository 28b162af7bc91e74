package languages_test

import (
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

// newJavaDir returns a workDir whose cache is filled, even if another test had begun to.
func newJavaDir(t *testing.T) *workDir {
	needAll(t)
	harness.Need(t, "javac")
	d := newWorkDir(t)
	d.ends(0, "java\n", "", "cache", "warm", "java")
	return d
}

func (d *workDir) saveJava(body string) string {
	return d.save("Main.java", `import java.nio.file.*;
import java.util.*;
public class Main {
    static int recurse(int n) { return recurse(n + 1) + 1; }
    public static void main(String[] args) throws Exception { `+body+` }
}`)
}

func TestJavaProgramsMapAnArchive(t *testing.T) {
	d := newJavaDir(t)
	main := d.saveJava(`for (String line : Files.readAllLines(Paths.get("/proc/self/maps"))) {
		if (line.endsWith(".jsa")) { System.out.print(Paths.get(line.substring(line.indexOf('/'))).getFileName()); break; }
	}`)
	d.prints("programs.jsa", main)
	// Naming an archive that is not there would turn off the JDK's own too.
	d.withoutCache().prints("classes.jsa", main)
}

func TestJavaCompilerMapsAnArchive(t *testing.T) {
	d := newJavaDir(t)
	// With -Xshare:on, an archive that does not fit is an error.
	d.install("java", "extends = 'java'\ncompile.env.JAVA_TOOL_OPTIONS = '-Xshare:on -XX:+PrintCommandLineFlags'")
	if r := d.prints("", d.saveJava("")); !strings.Contains(r.CompileOutput, "SharedArchiveFile=/cache/warm/compiler.jsa") {
		t.Errorf("the compiler was given no archive: %s", r.CompileOutput)
	}
}

func TestJavaIsSilentAboutUnusableArchives(t *testing.T) {
	d := newJavaDir(t)
	d.install("java", `extends = 'java'
cache.fill = ['sh', '-c', 'mkdir layer; seq 9999 | tee layer/compiler.jsa >layer/programs.jsa']`)
	if r := d.prints("1", d.saveJava("System.out.print(1);")); r.Stderr != "" || r.CompileOutput != "" {
		t.Errorf("got %+v", r)
	}
}

func TestJavaEndsAlikeWithoutItsCache(t *testing.T) {
	d := newJavaDir(t)
	for _, c := range []struct {
		body, once string
		status     nsjail.Status
	}{
		{`List raw = new ArrayList(); raw.add(1); System.out.print(raw.size() + "!");`, "uses unchecked", nsjail.OK},
		{`int n = "text";`, "incompatible types", "compile_error"},
		{`System.out.print(new long[1 << 26].length);`, "OutOfMemoryError: Java heap space", nsjail.NonzeroExit},
		{`try { recurse(0); } catch (StackOverflowError e) { System.out.print(e); }`, "StackOverflowError", nsjail.OK},
	} {
		args := []string{"--stack", "8m", d.saveJava(c.body)}
		with, without := d.exec(args...), d.withoutCache().exec(args...)
		text := with.CompileOutput + with.Stdout + with.Stderr
		if with.Status != c.status || strings.Count(text, c.once) != 1 {
			t.Errorf("%s: want %s and %q once, got %+v", c.body, c.status, c.once, with)
		}
		if without.Status != with.Status || without.CompileOutput+without.Stdout+without.Stderr != text {
			t.Errorf("%s: got %+v with the cache, and %+v without", c.body, with, without)
		}
	}
}

func TestJavaInlinesOnlyHarmlessConcatenation(t *testing.T) {
	d := newJavaDir(t)
	const report = `byte[] code = Main.class.getResourceAsStream("Main.class").readAllBytes();
		System.out.print(!new String(code, "ISO-8859-1").contains("MAKECONCAT".toLowerCase().replace("ec", "eC")));`
	for body, inlined := range map[string]string{
		`Long n = 1L; n += 2; String s = "Case " + n + ':' + args.length + 0.5;`:   "true",
		`StringBuilder b = new StringBuilder(); String s = b + " " + b.append(1);`: "false",
		`String s = ""; s += 1;`: "false",
		`class Inner { String twice(String s) { return s + s; } } String t = "t" + 1.0 / args.length;`: "false",
	} {
		d.prints(inlined, d.saveJava(body+report))
	}
	// Inlined, this method would be too long for the JVM to compile.
	long := "int n = args.length; String s;" + strings.Repeat(`s = "a" + n + "b" + n;`, 300)
	d.prints("false", d.saveJava(long+report))
	d.prints("true", d.saveJava(`boolean b = args.length == 0; System.out.print("" + b == "true");`))
}

// A stored profile may hold a copy of an earlier release's command.
func TestJavaWithAStoredCompileCommand(t *testing.T) {
	d := newJavaDir(t)
	d.install("java", `extends = 'java'
compile.command = ['sh', '-ec', 'for layer in /cache/*; do :; done; exec "$0" -cp "$layer" "$@"', '{java}', 'Build', '{entry}', '{sources}', '--']`)
	d.prints("1", d.saveJava("System.out.print(1);"))
}
