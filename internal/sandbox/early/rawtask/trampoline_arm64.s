#include "textflag.h"

#define SYS_fcntl 25
#define SYS_write 64
#define SYS_exit_group 94
#define SYS_execve 221

// The stack holds argc, the arguments, a nil and the environment.
TEXT ·trampoline(SB), NOSPLIT|NOFRAME, $0-0
	MOVD RSP, R19
	MOVD $SYS_fcntl, R8
	MOVD $3, R0
	MOVD $2, R1 // F_SETFD
	MOVD $1, R2 // FD_CLOEXEC
	SVC
	MOVD 0(R19), R3
	MOVD 8(R19), R0
	ADD  $16, R19, R1
	ADD  R3<<3, R1, R2
	MOVD $SYS_execve, R8
	SVC
	MOVD R0, 0(R19)
	MOVD $SYS_write, R8
	MOVD $3, R0
	MOVD R19, R1
	MOVD $8, R2
	SVC
	MOVD $SYS_exit_group, R8
	MOVD $127, R0
	SVC
	UNDEF

// func trampolineCode() *byte
TEXT ·trampolineCode(SB), NOSPLIT, $0-8
	MOVD $·trampoline(SB), R0
	MOVD R0, ret+0(FP)
	RET
