/* Code with data in its midst, for a build without unwind tables. Each data_N label begins bytes
 * that must get no breakpoint, and that end at data_N_end. */
#include <stdio.h>
#include <stdlib.h>

#define DATA(number, bytes) "data_" #number ": .byte " bytes "; data_" #number "_end:\n"

/* The bytes of `xor %eax, %eax; test %edi, %edi; je 1f; inc %eax; 1: ret`. */
#define LIKE_CODE "0x31, 0xc0, 0x85, 0xff, 0x74, 0x02, 0xff, 0xc0, 0xc3"

int read_directly(void), read_through_register(long index), read_by_callee(void);
int after_a_jump(void), after_a_last_call(void);
extern const unsigned char data_6[], data_7[];

/* clang-format off */
__asm__(".text\n"
        "read_directly: movzbl data_1(%rip), %eax; ret\n" DATA(1, LIKE_CODE)
        "read_through_register: lea data_2(%rip), %rax; movzbl (%rax,%rdi), %eax; ret\n"
        DATA(2, LIKE_CODE)
        ".globl with_a_size; .type with_a_size, @function\n"
        "with_a_size: lea data_8(%rip), %rax; ret\n" DATA(8, LIKE_CODE)
        ".size with_a_size, . - with_a_size\n"
        "read_by_callee: lea data_3(%rip), %rdi; jmp first_byte\n" DATA(3, LIKE_CODE)
        "first_byte: movzbl (%rdi), %eax; ret\n"
        "after_a_jump: jmp 1f\n" DATA(4, "0x48, 0xb8") "1: mov $1, %eax; ret\n"
        "after_a_last_call: push %rax; call abort@PLT\n" DATA(5, LIKE_CODE)
        "ret\n" DATA(6, LIKE_CODE) "ret\n"
        "ret\n" DATA(7, LIKE_CODE) "ret\n");
/* clang-format on */

const unsigned char *volatile table_in_a_variable = data_7;

static int by_pointer(int number) {
    return number > 3 ? puts("many") : puts("few");
}

int (*volatile handler)(int) = by_pointer;

int main(int count, char **words) {
    switch (atoi(words[count - 1])) {
    case 0:
        return read_directly();
    case 1:
        return read_through_register(count);
    case 2:
        return read_by_callee();
    case 3:
        return after_a_jump();
    case 4:
        return after_a_last_call();
    case 5:
        return data_6[count];
    case 6:
        return table_in_a_variable[count];
    default:
        return handler(count);
    }
}
