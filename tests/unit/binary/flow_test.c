/* The subjects are functions of this very program. */
#include "base/rng.h"
#include "binary/compared.h"
#include "scratch.h"

#define FUNCTION(name, code)                                                                       \
    extern const char name[];                                                                      \
    __asm__(".pushsection .text; " #name ": .cfi_startproc\n" code "\n.cfi_endproc; .popsection")

FUNCTION(looping, "xor %eax, %eax; 1: inc %eax; cmpw $-2, 6(%rdi,%r9,4); jne 1b; ret");
FUNCTION(padded, "cmp %ah, %cl; je 1f; ret; nop; nopl (%rax); 1: ret");
FUNCTION(aborting, "call getpid@PLT; test %eax, %eax; je 1f; call abort@PLT; 1: ret");
FUNCTION(switching, "lea 5f(%rip), %rdx; lea 6f(%rip), %rsi; movslq (%rdx,%rdi,4), %rax\n"
                    "add %rdx, %rax; jmp *%rax; 1: inc %eax; 2: inc %eax; 3: ret\n"
                    ".pushsection .rodata; 5: .long 1b - 5b, 2b - 5b, 1b - 5b\n"
                    "6: .long 3b - 5b; .popsection");
FUNCTION(with_data, "ret; .byte 0x06, 0x07");

extern const char __ehdr_start[];

static struct image image;
static struct flow flow;

static int load(void **state) {
    if (!image_open(&image, "/proc/self/exe", &(struct error){0}))
        return -1;
    flow_read(&flow, &image);
    return 0;
}

static int unload(void **state) {
    flow_free(&flow);
    image_close(&image);
    return 0;
}

static const struct block *block_at(const char *code) {
    return flow_find(&flow, (uintptr_t)code - (uintptr_t)__ehdr_start);
}

/* Each edge is written as the number of its block, a sign for its kind, and the next block's. */
static void assert_shape(const char *code, size_t blocks, const char *edges) {
    uint32_t first = (uint32_t)(block_at(code) - flow.blocks.items);
    VEC_EACH (function, &flow.functions)
        if (function->first_block == first)
            assert_int_equal(function->block_count, blocks);
    struct buf text = {0};
    VEC_EACH (edge, &flow.edges)
        if (edge->from - first < blocks)
            buf_printf(&text, "%u%c%u ", edge->from - first, ">+-*"[edge->kind],
                       edge -> to - first);
    assert_string_equal(buf_text(&text), edges);
    buf_free(&text);
}

static void a_jump_into_straight_code_splits_it(void **state) {
    assert_shape(looping, 3, "0>1 1+1 1-2 ");
}

static void padding_is_no_block(void **state) {
    assert_shape(padded, 3, "0+2 0-1 ");
}

static void only_a_call_that_never_returns_ends_a_block(void **state) {
    assert_shape(aborting, 3, "0+2 0-1 ");
}

static void a_table_gives_each_case_once_and_ends_at_other_data(void **state) {
    assert_shape(switching, 3, "0*1 0*2 1>2 ");
}

static void a_function_that_holds_data_is_left_alone(void **state) {
    assert_null(block_at(with_data));
}

static void assert_operand(struct operand got, struct operand wanted) {
    assert_int_equal(got.kind, wanted.kind);
    assert_int_equal(got.base << 16 | got.shift << 8 | got.index,
                     wanted.base << 16 | wanted.shift << 8 | wanted.index);
    assert_int_equal(got.scale, wanted.scale);
    assert_int_equal(got.value, wanted.value);
}

static void operands_come_with_their_width(void **state) {
    enum { RAX = 0, RCX = 2, RDI = 5, R9 = 9, NONE = OPERAND_NO_REGISTER };
    struct compared got;
    assert_true(compared_read(&got, &image, block_at(looping) + 1));
    assert_int_equal(got.width, 2);
    assert_operand(got.operands[0], (struct operand){OPERAND_CONSTANT, NONE, 0, NONE, 0, -2});
    assert_operand(got.operands[1], (struct operand){OPERAND_MEMORY, RDI, 0, R9, 4, 6});
    assert_true(compared_read(&got, &image, block_at(padded)));
    assert_int_equal(got.width, 1);
    assert_operand(got.operands[0], (struct operand){OPERAND_REGISTER, RAX, 8, NONE, 0, 0});
    assert_operand(got.operands[1], (struct operand){OPERAND_REGISTER, RCX, 0, NONE, 0, 0});
    assert_false(compared_read(&got, &image, block_at(aborting)));
}

static void assert_sound(const struct flow *any, const struct image *of) {
    uint32_t reached = 0;
    VEC_EACH (block, &any->blocks) {
        assert_true(reached <= block->offset && block->offset < block->end);
        assert_true(extent_has(of->code, block->offset) && extent_has(of->code, block->end - 1));
        struct compared compared;
        if (compared_read(&compared, of, block))
            assert_in_range(compared.width, 1, 8);
        reached = block->end;
    }
    VEC_EACH (edge, &any->edges)
        assert_true(edge->from < any->blocks.len && edge->to < any->blocks.len);
}

static void a_damaged_file_is_refused_or_gives_sound_blocks(void **state) {
    struct error err = {0};
    struct buf whole = {0}, damaged = {0};
    struct rng rng = {1};
    size_t read = 0;
    assert_true(file_read("/bin/true", 1 << 24, &whole, &err));
    for (int round = 0; round < 300; round++) {
        buf_set(&damaged, buf_view(&whole));
        for (int i = 0; i < 30; i++) {
            size_t near_end = rng_below(&rng, 2048), anywhere = rng_below(&rng, whole.len);
            size_t at = i == 0 ? near_end / 2 : i < 4 ? whole.len - 1 - near_end : anywhere;
            damaged.data[at] = (uint8_t)rng_next(&rng);
        }
        damaged.len = rng_one_in(&rng, 8) ? rng_below(&rng, whole.len) : whole.len;
        assert_true(file_replace("damaged", buf_view(&damaged), &err));
        struct image its = {0};
        struct flow got = {0};
        if (!image_open(&its, "damaged", &err))
            continue;
        flow_read(&got, &its);
        assert_sound(&got, &its);
        read += got.blocks.len > 0;
        flow_free(&got);
        image_close(&its);
    }
    assert_in_range(read, 100, 299);
    buf_free(&whole);
    buf_free(&damaged);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_jump_into_straight_code_splits_it),
        cmocka_unit_test(padding_is_no_block),
        cmocka_unit_test(only_a_call_that_never_returns_ends_a_block),
        cmocka_unit_test(a_table_gives_each_case_once_and_ends_at_other_data),
        cmocka_unit_test(a_function_that_holds_data_is_left_alone),
        cmocka_unit_test(operands_come_with_their_width),
        SCRATCH_TEST(a_damaged_file_is_refused_or_gives_sound_blocks),
    };
    return cmocka_run_group_tests(tests, load, unload);
}
