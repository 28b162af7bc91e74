package main

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// lineCounter does so little that the judge's own work decides the time.
const lineCounter = `#include <stdio.h>
#include <string.h>
#include <unistd.h>
int main(void) {
	static char b[1 << 16]; long lines = 0, n;
	while ((n = read(0, b, sizeof b)) > 0) for (char *p = b; (p = memchr(p, '\n', b + n - p)); p++) lines++;
	printf("%ld\n", lines);
}`

// storedProblem uploads 300 tests of 5 MB, and times a submission to them against
// `jail judge` on the same directory.
func storedProblem() {
	const cliName, serviceName = "jail judge", "POST /v1/judge"
	dir := must(os.MkdirTemp("", "jaild-bench"))
	defer os.RemoveAll(dir)
	tests, solution := filepath.Join(dir, "tests"), filepath.Join(dir, "count.c")
	archive := largeProblem(tests, 300, 5_000_000)
	check(os.WriteFile(solution, []byte(lineCounter), 0o644))
	server := exec.Command(jailPath+"d", "serve", "--listen", "127.0.0.1:0", "--lang", "c",
		"--data", filepath.Join(dir, "data"), "--problem-dir", filepath.Join(dir, "problems"))
	url, stop := startServer(dir, server)
	defer stop()

	begun := time.Now()
	upload(url+"/v1/problems/large", archive)
	fmt.Printf("\nA zip of %d MB was uploaded, stored, unpacked and checked in %.1f s\n", must(os.Stat(archive)).Size()/1e6, time.Since(begun).Seconds())
	request := string(must(json.Marshal(map[string]string{"problem": "large", "language": "c", "code": lineCounter})))
	times := race("300 tests of 5 MB, from the second submission on", 7, 0,
		timed(cliName, func() { check(exec.Command(jailPath, "judge", tests, solution).Run()) }),
		timed(serviceName, func() { post(url+"/v1/judge", request, `"solution":"","verdict":"AC"`) }),
	)
	atMost("a stored problem against jail judge, p50 x", times[serviceName].p50()/times[cliName].p50(), 1.2)
	_, status, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", server.Process.Pid)))), "VmHWM:")
	atMost("jaild's peak memory with that problem, MiB", float64(must(strconv.Atoi(strings.Fields(status)[0])))/1024, 150)
}

// largeProblem writes tests of random numbers to dir, and returns the path of their zip.
// That is not compressed, which is the most work for the store.
func largeProblem(dir string, count, size int) string {
	check(os.Mkdir(dir, 0o755))
	file := must(os.Create(dir + ".zip"))
	archive := zip.NewWriter(file)
	add := func(name string, content []byte) {
		check(os.WriteFile(filepath.Join(dir, name), content, 0o644))
		must(must(archive.CreateHeader(&zip.FileHeader{Name: name})).Write(content))
	}
	for i := range count {
		input, lines := make([]byte, 0, size+20), 0
		for ; len(input) < size; lines++ {
			input = append(strconv.AppendInt(input, rand.Int64(), 10), '\n')
		}
		add(fmt.Sprint(i, ".in"), input)
		add(fmt.Sprint(i, ".ans"), fmt.Appendln(nil, lines))
	}
	check(archive.Close())
	check(file.Close())
	return file.Name()
}

func upload(url, archive string) {
	// The client closes the file.
	request := must(http.NewRequest(http.MethodPut, url, must(os.Open(archive))))
	response := must(http.DefaultClient.Do(request)) //nolint:bodyclose // the next line does
	defer response.Body.Close()
	if answer := must(io.ReadAll(response.Body)); response.StatusCode != http.StatusCreated {
		log.Panicf("%s answered %s", url, answer)
	}
}
