package compile

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/seccomp/internal/ruleset"
	"github.com/jail/jail/seccomp/internal/syscalls"
)

// Several times what Docker's profile needs. libseccomp is slow and unreliable on huge filters.
const (
	maxRules      = 2048
	maxConditions = 512
)

// JSON compiles a Docker, Podman or OCI seccomp policy for arch, "amd64" or "arm64".
//
// Docker's includes and excludes are evaluated for a process without capabilities on the running
// kernel. A rule that could not take effect as written is an error, and so is an unknown key.
//
// libseccomp loops for ever on some rules that compare several arguments. Give a policy
// that you do not trust to seccomp.Load, which compiles in a process with a deadline.
func JSON(data []byte, arch string) ([]byte, error) {
	abi, err := syscalls.ForArch(arch)
	if err != nil {
		return nil, err
	}
	doc, err := decode(data)
	if err != nil {
		return nil, err
	}
	p, err := doc.resolve(abi)
	if err != nil {
		return nil, err
	}
	return build(p.WithFallbacks(), abi)
}

func (doc document) resolve(abi *syscalls.ABI) (p ruleset.Policy, err error) {
	if doc.ListenerPath != "" {
		return p, errors.New("listenerPath is not supported: jail itself listens for forbidden calls")
	}
	if p.Default, err = parseAction(doc.DefaultAction, doc.DefaultErrno, doc.DefaultErrnoRet); err != nil {
		return p, fmt.Errorf("defaultAction: %w", err)
	}
	conditions := 0
	needsCapability := map[string]bool{}
	for i, e := range doc.Syscalls {
		source := fmt.Sprintf("syscalls[%d]", i)
		rules, err := e.resolve(abi, source)
		if err != nil {
			return p, fmt.Errorf("%s: %w", source, err)
		}
		p.Rules = append(p.Rules, rules...)
		for _, r := range rules {
			if len(e.Excludes.Caps) > 0 && len(r.When) == 0 && r.Action != ruleset.Allow {
				needsCapability[r.Call] = true
			}
		}
		conditions += len(rules) * len(e.Args)
		if len(p.Rules) > maxRules || conditions > maxConditions {
			return p, fmt.Errorf("%s: more than %d rules or %d conditions, counting each name", source, maxRules, maxConditions)
		}
	}
	// Podman's profile allows setns to all, and then refuses it to those without a
	// capability. libseccomp would keep whichever rule came first; we keep the refusal.
	p.Rules = slices.DeleteFunc(p.Rules, func(r ruleset.Rule) bool { return r.Action == ruleset.Allow && needsCapability[r.Call] })
	return p, p.Check()
}

func (e entry) resolve(abi *syscalls.ABI, source string) ([]ruleset.Rule, error) {
	if (e.Name == "") == (len(e.Names) == 0) {
		return nil, errors.New(`want either "names" or "name"`)
	}
	if e.Name != "" {
		e.Names = []string{e.Name}
	}
	action, err := parseAction(e.Action, e.Errno, e.ErrnoRet)
	if err != nil {
		return nil, err
	}
	var when []ruleset.Condition
	for i, arg := range e.Args {
		c, err := arg.condition()
		if err != nil {
			return nil, fmt.Errorf("args[%d]: %w", i, err)
		}
		// The specification asks for both tests to hold, runc for either, and libseccomp refuses.
		if slices.ContainsFunc(when, func(d ruleset.Condition) bool { return d.Arg == c.Arg }) {
			return nil, fmt.Errorf("argument %d is tested twice: write a rule for each test", c.Arg)
		}
		when = append(when, c)
	}
	if applies, err := e.applies(abi.Arch); !applies {
		return nil, err
	}
	var rules []ruleset.Rule
	for _, name := range e.Names {
		if _, ok := abi.Number(name); ok {
			rules = append(rules, ruleset.Rule{Call: name, When: when, Action: action, Source: source})
		} else if !existsElsewhere(name) {
			return nil, fmt.Errorf("unknown system call %q: correct it, or remove it if it is newer than jail, which answers such calls with ENOSYS", name)
		}
	}
	return rules, nil
}

// existsElsewhere reports whether name is a call of some other architecture.
func existsElsewhere(name string) bool {
	// Names that libseccomp 2.5 lacks.
	recent := []string{"riscv_hwprobe", "riscv_flush_icache", "swapcontext", "atomic_barrier", "atomic_cmpxchg_32", "getpagesize"}
	return syscalls.Known(name) || slices.Contains(recent, name) || !strings.Contains(name, "\x00") && libseccompKnows(name)
}

const maxErrno = 4095

// parseErrno reads Podman's spelling of an errno: a name, or a number in a string.
// Both architectures number them alike.
func parseErrno(text string) (uint, error) {
	if number, err := strconv.ParseUint(text, 10, 32); err == nil {
		return uint(number), nil
	}
	// ErrnoName knows only one name for each number.
	synonyms := map[string]unix.Errno{
		"EWOULDBLOCK": unix.EWOULDBLOCK, "EDEADLOCK": unix.EDEADLOCK, "ENOTSUP": unix.ENOTSUP, "EOPNOTSUPP": unix.EOPNOTSUPP,
		"EUCLEAN": unix.EUCLEAN, "EBADMSG": unix.EBADMSG,
	}
	for errno := unix.Errno(1); errno < maxErrno; errno++ {
		if unix.ErrnoName(errno) == text || synonyms[text] == errno {
			return uint(errno), nil
		}
	}
	return 0, fmt.Errorf("unknown errno %q: use a name such as EPERM, or a number", text)
}

// parseAction lets errnoText take the place of errno, as Podman does.
func parseAction(name, errnoText string, errno *uint) (ruleset.Action, error) {
	if errnoText != "" {
		number, err := parseErrno(errnoText)
		if err != nil {
			return 0, err
		}
		errno = &number
	}
	if errno != nil && name != "SCMP_ACT_ERRNO" && name != "SCMP_ACT_TRACE" {
		return 0, fmt.Errorf("the action %q takes no errno", name)
	}
	switch name {
	case "SCMP_ACT_ALLOW", "SCMP_ACT_LOG":
		return ruleset.Allow, nil
	case "SCMP_ACT_KILL", "SCMP_ACT_KILL_THREAD", "SCMP_ACT_KILL_PROCESS", "SCMP_ACT_NOTIFY":
		return ruleset.Forbid, nil
	case "SCMP_ACT_TRAP":
		return ruleset.Trap, nil
	case "SCMP_ACT_TRACE": // as the kernel answers when there is no tracer
		return ruleset.Errno(unix.ENOSYS), nil
	case "SCMP_ACT_ERRNO":
		if errno == nil {
			return ruleset.Errno(unix.EPERM), nil
		}
		if *errno >= maxErrno {
			return 0, fmt.Errorf("errno %d is not below %d", *errno, maxErrno)
		}
		return ruleset.Errno(unix.Errno(*errno)), nil
	}
	return 0, fmt.Errorf("unknown action %q: use SCMP_ACT_ALLOW, SCMP_ACT_ERRNO or SCMP_ACT_KILL", name)
}

var opNames = map[string]ruleset.Op{
	"SCMP_CMP_EQ": ruleset.Equal, "SCMP_CMP_NE": ruleset.NotEqual,
	"SCMP_CMP_LT": ruleset.Less, "SCMP_CMP_LE": ruleset.LessOrEqual,
	"SCMP_CMP_GT": ruleset.Greater, "SCMP_CMP_GE": ruleset.GreaterOrEqual,
	"SCMP_CMP_MASKED_EQ": ruleset.MaskedEqual,
}

func (a argument) condition() (ruleset.Condition, error) {
	op, ok := opNames[a.Op]
	c := ruleset.Condition{Arg: a.Index, Op: op, Value: a.Value}
	switch {
	case !ok:
		return c, fmt.Errorf("unknown op %q: use SCMP_CMP_ and one of EQ, NE, LT, LE, GT, GE, MASKED_EQ", a.Op)
	case a.Index > 5:
		return c, fmt.Errorf("index %d is not between 0 and 5", a.Index)
	case op == ruleset.MaskedEqual && a.ValueTwo&^a.Value != 0:
		return c, fmt.Errorf("valueTwo %#x has bits outside the mask, value %#x", a.ValueTwo, a.Value)
	case op == ruleset.MaskedEqual:
		c.Mask, c.Value = a.Value, a.ValueTwo
	case a.ValueTwo != 0:
		return c, errors.New("only SCMP_CMP_MASKED_EQ takes valueTwo")
	case op == ruleset.Less && a.Value == 0, op == ruleset.Greater && a.Value == math.MaxUint64:
		return c, errors.New("the test can never hold: comparisons are unsigned")
	}
	return c, nil
}

// applies evaluates Docker's includes and excludes for a process with no capabilities.
func (e entry) applies(arch string) (bool, error) {
	newEnough, err := kernelAtLeast(e.Includes.MinKernel)
	if err != nil {
		return false, err
	}
	tooNew, err := kernelAtLeast(e.Excludes.MinKernel)
	if err != nil {
		return false, err
	}
	// Docker's names for the architectures. Another spelling would drop the rule, or keep it, unnoticed.
	known := strings.Fields(`amd64 arm64 x86 x32 arm loong64 loongarch64 mips mipsel mips64 mips64n32 mipsel64
		mipsel64n32 mips3l64n32 ppc ppc64 ppc64le riscv64 s390 s390x`)
	for _, name := range slices.Concat(e.Includes.Arches, e.Excludes.Arches) {
		if !slices.Contains(known, name) {
			return false, fmt.Errorf("unknown architecture %q in arches: use names such as amd64 and arm64", name)
		}
	}
	included := newEnough && len(e.Includes.Caps) == 0 && (len(e.Includes.Arches) == 0 || slices.Contains(e.Includes.Arches, arch))
	excluded := e.Excludes.MinKernel != "" && tooNew || slices.Contains(e.Excludes.Arches, arch)
	return included && !excluded, nil
}

func kernelAtLeast(version string) (bool, error) {
	if version == "" {
		return true, nil
	}
	var want, have [2]uint
	if _, err := fmt.Sscanf(version+"\n", "%d.%d\n", &want[0], &want[1]); err != nil {
		return false, fmt.Errorf(`minKernel %q is not of the form "5.15"`, version)
	}
	var host unix.Utsname
	if err := unix.Uname(&host); err != nil {
		return false, fmt.Errorf("uname: %w", err)
	}
	release := unix.ByteSliceToString(host.Release[:])
	if _, err := fmt.Sscanf(release, "%d.%d", &have[0], &have[1]); err != nil {
		return false, fmt.Errorf("kernel release %q: %w", release, err)
	}
	return slices.Compare(have[:], want[:]) >= 0, nil
}
