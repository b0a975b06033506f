/* The ways into the kernel, into the model, and from one task to another. */
#include <sys/syscall.h>

.macro function name
    .globl \name
    .hidden \name
    .type \name, @function
    .p2align 4
\name:
    .cfi_startproc
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

/* Offsets in struct registers. */
.set R11, 24
.set R12, 32
.set R13, 40
.set R14, 48
.set R15, 56
.set RDI, 64
.set RBP, 80
.set RBX, 88
.set RSP, 120
.set RIP, 128

/* Moves all that a system call preserves, but for rdi, to or from the registers at `base`. */
.macro each_preserved move, base
    \move r8, 0, \base
    \move r9, 8, \base
    \move r10, 16, \base
    \move r12, R12, \base
    \move r13, R13, \base
    \move r14, R14, \base
    \move r15, R15, \base
    \move rsi, 72, \base
    \move rbp, RBP, \base
    \move rbx, RBX, \base
    \move rdx, 96, \base
.endm

.macro save register, offset, base
    mov %\register, \offset(%\base)
.endm

.macro load register, offset, base
    mov \offset(%\base), %\register
.endm

    .text

/* The kernel serves the system calls between these two labels, and traps all others. */
    .globl allowed_begin, allowed_end
    .hidden allowed_begin, allowed_end
allowed_begin:

function real_syscall
    mov %rcx, %r10
    mov 8(%rsp), %rax
    syscall
    ret
end real_syscall

/* Unwinders know a signal frame by these very bytes, where there is no call frame information. */
    nop
    .globl signal_return
    .hidden signal_return
signal_return:
    movq $SYS_rt_sigreturn, %rax
    syscall
    ud2
allowed_end:

/* Stands in for a `syscall` instruction, which leaves rcx and r11 undefined. Here rcx is the place
 * after that instruction, for unwinders, and r11 is where to go on. */
.set FRAME, 128 + 144 + 256 /* the red zone, struct registers, the vector registers */
.set FILLED_WORDS, 4096
function syscall_entry
    .cfi_def_cfa %rsp, 0
    .cfi_register %rip, %rcx
    lea -FRAME(%rsp), %rsp
    .cfi_def_cfa_offset FRAME
    each_preserved save, rsp
    mov %rdi, RDI(%rsp)
    mov %rax, 104(%rsp)
    mov %r11, R11(%rsp)
    mov %rcx, RIP(%rsp)
    .cfi_rel_offset %rip, RIP
    .cfi_rel_offset %rbx, RBX
    lea FRAME(%rsp), %rcx
    mov %rcx, RSP(%rsp)
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movups %xmm\n, 144 + 16 * \n(%rsp)
    .endr
    mov %rsp, %rbx
    .cfi_def_cfa_register %rbx
    mov %rsp, %rdi
    and $-16, %rsp
    call syscall_dispatch
    mov %rbx, %rsp
    .cfi_def_cfa_register %rsp
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movups 144 + 16 * \n(%rsp), %xmm\n
    .endr
    each_preserved load, rsp
    mov RDI(%rsp), %rdi
    mov R11(%rsp), %r11
    mov RIP(%rsp), %rcx
    cmp %rsp, stack_fill_call(%rip)
    lea FRAME(%rsp), %rsp
    .cfi_def_cfa_offset 0
    .cfi_register %rip, %rcx
    .cfi_same_value %rbx
    je 1f
    jmp *%r11
1:  .cfi_undefined %rip
    movq $0, stack_fill_call(%rip)
    mov $FILLED_WORDS, %ecx
2:  pushq stack_fill_word(%rip)
    dec %ecx
    jnz 2b
    lea 8 * FILLED_WORDS(%rsp), %rsp
    jmp *%r11
end syscall_entry

function registers_resume_child
    .cfi_undefined %rip
    mov %rsi, %rcx
    each_preserved load, rdi
    mov R11(%rdi), %r11
    mov RDI(%rdi), %rdi
    mov %rcx, %rsp
    xor %eax, %eax
    jmp *%r11
end registers_resume_child

function registers_capture
    each_preserved save, rdi
    mov (%rsp), %rax
    mov %rax, RIP(%rdi)
    lea 8(%rsp), %rax
    mov %rax, RSP(%rdi)
    ret
end registers_capture

/* Keeps what a call must preserve on the old stack, as struct switch_frame. */
function context_switch
    .irp register, rbp, rbx, r12, r13, r14, r15
    push %\register
    .cfi_adjust_cfa_offset 8
    .endr
    push $0
    .cfi_adjust_cfa_offset 8
    stmxcsr (%rsp)
    fnstcw 4(%rsp)
    mov (%rsp), %rax
    mov %rsp, (%rdi)
    mov (%rsi), %rsp
    cmp (%rsp), %rax
    je 1f
    ldmxcsr (%rsp)
    fldcw 4(%rsp)
1:  .irp register, rax, r15, r14, r13, r12, rbx, rbp
    pop %\register
    .cfi_adjust_cfa_offset -8
    .endr
    ret
end context_switch

    .section .note.GNU-stack, "", @progbits
