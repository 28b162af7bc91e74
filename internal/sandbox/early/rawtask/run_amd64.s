#include "go_asm.h"
#include "textflag.h"

// func run(step *Step)
// BX holds the step. A cloned task shares this stack, so nothing is pushed.
TEXT ·run(SB), NOSPLIT|NOFRAME, $0-8
	MOVQ step+0(FP), BX

loop:
	TESTQ BX, BX
	JZ    done
	MOVQ  Step_trap(BX), AX
	MOVQ  (Step_args+0)(BX), DI
	MOVQ  (Step_args+8)(BX), SI
	MOVQ  (Step_args+16)(BX), DX
	MOVQ  (Step_args+24)(BX), R10
	MOVQ  (Step_args+32)(BX), R8
	MOVQ  (Step_args+40)(BX), R9
	SYSCALL
	TESTQ AX, AX
	JNZ   store
	MOVQ  Step_child(BX), CX
	TESTQ CX, CX
	JZ    store
	MOVQ  CX, BX
	JMP   loop

store:
	MOVQ AX, Step_result(BX)
	CMPQ AX, $-4095
	JCC  failed
	MOVQ Step_next(BX), BX
	JMP  loop

failed:
	MOVQ Step_onError(BX), BX
	JMP  loop

done:
	RET
