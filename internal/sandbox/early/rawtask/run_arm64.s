#include "go_asm.h"
#include "textflag.h"

// func run(step *Step)
// R9 holds the step. A cloned task shares this stack, so nothing is pushed.
TEXT ·run(SB), NOSPLIT|NOFRAME, $0-8
	MOVD step+0(FP), R9

loop:
	CBZ  R9, done
	MOVD Step_trap(R9), R8
	MOVD (Step_args+0)(R9), R0
	MOVD (Step_args+8)(R9), R1
	MOVD (Step_args+16)(R9), R2
	MOVD (Step_args+24)(R9), R3
	MOVD (Step_args+32)(R9), R4
	MOVD (Step_args+40)(R9), R5
	SVC
	CBNZ R0, store
	MOVD Step_child(R9), R10
	CBZ  R10, store
	MOVD R10, R9
	B    loop

store:
	MOVD R0, Step_result(R9)
	CMN  $4095, R0
	BCS  failed
	MOVD Step_next(R9), R9
	B    loop

failed:
	MOVD Step_onError(R9), R9
	B    loop

done:
	RET
