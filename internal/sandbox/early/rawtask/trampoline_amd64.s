#include "textflag.h"

#define SYS_write 1
#define SYS_execve 59
#define SYS_fcntl 72
#define SYS_exit_group 231

// The stack holds argc, the arguments, a nil and the environment.
TEXT ·trampoline(SB), NOSPLIT|NOFRAME, $0-0
	MOVQ SP, BX
	MOVL $SYS_fcntl, AX
	MOVL $3, DI
	MOVL $2, SI // F_SETFD
	MOVL $1, DX // FD_CLOEXEC
	SYSCALL
	MOVQ 0(BX), CX
	MOVQ 8(BX), DI
	LEAQ 16(BX), SI
	LEAQ 16(BX)(CX*8), DX
	MOVL $SYS_execve, AX
	SYSCALL
	MOVQ AX, 0(BX)
	MOVL $SYS_write, AX
	MOVL $3, DI
	MOVQ BX, SI
	MOVL $8, DX
	SYSCALL
	MOVL $SYS_exit_group, AX
	MOVL $127, DI
	SYSCALL
	INT  $3

// func trampolineCode() *byte
TEXT ·trampolineCode(SB), NOSPLIT, $0-8
	LEAQ ·trampoline(SB), AX
	MOVQ AX, ret+0(FP)
	RET
