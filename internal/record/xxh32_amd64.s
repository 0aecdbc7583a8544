#include "textflag.h"

// PREPARE puts a stripe times the second prime on the stack.
#define PREPARE(at) \
	MOVOU  at(SI), X0 \
	PMULLD X1, X0     \
	MOVOU  X0, at(SP)

#define LANE(at, lane) \
	ADDL  (at)(SP), lane \
	ROLL  $13, lane      \
	IMULL DX, lane

#define STRIPE(at) \
	LANE(at, R8)    \
	LANE(at+4, R9)  \
	LANE(at+8, R10) \
	LANE(at+12, R11)

// func mixSteps(lanes *[4]uint32, p []byte)
TEXT ·mixSteps(SB), NOSPLIT, $64-32
	MOVQ lanes+0(FP), DI
	MOVQ p_base+8(FP), SI
	MOVQ p_len+16(FP), CX
	MOVL 0(DI), R8
	MOVL 4(DI), R9
	MOVL 8(DI), R10
	MOVL 12(DI), R11

	MOVL   $2654435761, DX
	MOVL   $2246822519, AX
	MOVD   AX, X1
	PSHUFD $0, X1, X1

step:
	PREPARE(0)
	PREPARE(16)
	PREPARE(32)
	PREPARE(48)
	STRIPE(0)
	STRIPE(16)
	STRIPE(32)
	STRIPE(48)
	ADDQ $64, SI
	SUBQ $64, CX
	JA   step

	MOVL R8, 0(DI)
	MOVL R9, 4(DI)
	MOVL R10, 8(DI)
	MOVL R11, 12(DI)
	RET
