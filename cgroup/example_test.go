package cgroup_test

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"github.com/jail/jail/cgroup"
)

func Example() {
	check := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	parent, err := cgroup.Open(os.Getenv("JAIL_CGROUP_PARENT"))
	check(err)
	defer parent.Close()
	leaf, err := parent.NewLeaf(cgroup.Limits{Pids: 1})
	check(err)

	// The shell waits until it is in the leaf, then tries to fork.
	cmd := exec.Command("sh", "-c", "read line; true &")
	gate, err := cmd.StdinPipe()
	check(err)
	entrances, unified := leaf.Entrances()
	if unified {
		cmd.SysProcAttr = &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: entrances[0]}
		entrances = nil
	}
	check(cmd.Start())
	for _, tasks := range entrances {
		_, err := syscall.Write(tasks, []byte(strconv.Itoa(cmd.Process.Pid)))
		check(err)
	}
	check(gate.Close())
	failed := cmd.Wait() != nil

	figures, err := leaf.Figures()
	check(err)
	check(leaf.Remove())
	fmt.Println(failed, figures.PidsLimitHit)
	// Output: true true
}
