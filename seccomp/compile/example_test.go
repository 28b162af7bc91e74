//go:build cgo

package compile_test

import (
	"context"
	"fmt"
	"log"
	"runtime"

	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/seccomp"
	"github.com/jail/jail/seccomp/compile"
)

func Example() {
	const policy = `{
		"defaultAction": "SCMP_ACT_ALLOW",
		"syscalls": [{"names": ["uname"], "action": "SCMP_ACT_KILL_PROCESS"}]
	}`
	program, err := compile.JSON([]byte(policy), runtime.GOARCH)
	if err != nil {
		log.Fatal(err)
	}
	filter, err := seccomp.FromBPF(program)
	if err != nil {
		log.Fatal(err)
	}
	res, err := nsjail.Run(context.Background(), nsjail.Config{Seccomp: filter}, nsjail.Cmd{Args: []string{"uname"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(res.Status, res.Syscall)
	// Output: forbidden_syscall uname
}
