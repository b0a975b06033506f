#include "binary/discover.h"

#include "binary/calls.h"
#include "binary/instruction.h"

enum {
    /* The C library's start files leave a smaller gap than this in every program. */
    MIN_GAP_BYTES = 256,
    /* Gaps that are less of the code than one part in this many hold padding and tables. */
    MIN_GAP_SHARE = 16,
    MAX_CASES = 4096,
};

/* What is known of a byte. */
enum {
    IN_GAP = 1 << 0,
    IS_DATA = 1 << 1,    /* an instruction reads or writes it */
    IN_STEP = 1 << 2,    /* decoding the gap from its start finds an instruction here */
    AFTER_STOP = 1 << 3, /* and the one before need not run on into it */
    STARTS = 1 << 4,     /* an accepted instruction starts here */
    CONTINUES = 1 << 5,  /* a later byte of one */
    IS_CALLED = 1 << 6,  /* these three are for telling where functions begin */
    IS_POINTED_AT = 1 << 7,
    IS_LABEL = 1 << 8,
};

enum evidence {
    CERTAIN, /* accepted code calls or jumps there */
    CASE,    /* what may be an entry of a jump table leads there */
    POINTER, /* something holds what may be its address */
    EVIDENCES,
};

typedef VEC(uint32_t) offset_list;

struct discovery {
    const struct image *image;
    struct calls calls;
    struct extent text;
    uint16_t *marks;              /* for each byte of the text */
    offset_list leads[EVIDENCES]; /* where to go on from */
    struct map referenced;        /* where data begins, and so a jump table before it ends */
    VEC(struct jump_table) tables;
    struct map table_by_jump;
    offset_list trail; /* the instructions of the attempt under way */
    offset_list pending;
};

static uint16_t marks_at(const struct discovery *d, uint64_t offset) {
    return extent_has(d->text, offset) ? d->marks[offset - d->text.offset] : 0;
}

static void mark(struct discovery *d, uint64_t offset, uint16_t marks) {
    if (marks_at(d, offset) & IN_GAP)
        d->marks[offset - d->text.offset] |= marks;
}

static void add_lead(struct discovery *d, uint64_t offset, enum evidence evidence, uint16_t marks) {
    if (!(marks_at(d, offset) & IN_GAP))
        return;
    mark(d, offset, marks);
    VEC_PUSH(&d->leads[evidence], (uint32_t)offset);
}

/* Returns whether there is enough in the gaps to look into them. */
static bool mark_gaps(struct discovery *d, const function_list *known) {
    uint64_t start = d->text.offset, text_end = start + d->text.bytes.len, total = 0;
    for (size_t i = 0; i <= known->len; i++) {
        uint64_t end = i < known->len ? MIN(known->items[i].offset, text_end) : text_end;
        if (end >= start + MIN_GAP_BYTES)
            total += end - start;
        for (uint64_t at = start; at < end; at++)
            d->marks[at - d->text.offset] = IN_GAP;
        if (i < known->len)
            start = MAX(start, (uint64_t)known->items[i].offset + known->items[i].size);
    }
    return total && total >= d->text.bytes.len / MIN_GAP_SHARE;
}

/* Whether a compiler could have written it. Most stretches of data soon decode to one that is not.
 */
static bool is_plausible(const struct instruction *instruction) {
    const ZydisDecodedInstruction *decoded = &instruction->decoded;
    if (decoded->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT && decoded->opcode == 0 &&
        decoded->raw.modrm.mod == 0 && decoded->raw.modrm.reg == 0 && decoded->raw.modrm.rm == 0)
        return false; /* two zeros */
    if (decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
        (decoded->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED &&
         decoded->mnemonic != ZYDIS_MNEMONIC_HLT))
        return false;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_RET:
        return !decoded->raw.imm[0].size;
    case ZYDIS_MNEMONIC_ENTER:
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_CLI:
    case ZYDIS_MNEMONIC_STI:
    case ZYDIS_MNEMONIC_XLAT:
    case ZYDIS_MNEMONIC_LOOPE:
    case ZYDIS_MNEMONIC_LOOPNE:
    case ZYDIS_MNEMONIC_INSB:
    case ZYDIS_MNEMONIC_INSW:
    case ZYDIS_MNEMONIC_INSD:
    case ZYDIS_MNEMONIC_OUTSB:
    case ZYDIS_MNEMONIC_OUTSW:
    case ZYDIS_MNEMONIC_OUTSD:
        return false;
    default:
        return true;
    }
}

bool discover_is_all_code(const struct image *image, uint64_t start, uint64_t size) {
    struct instruction step;
    for (uint64_t at = start; at < start + size; at = step.end)
        if (!instruction_read_operands(image, at, &step) || !is_plausible(&step) ||
            (step.relative > start && step.relative < start + size))
            return false;
    return true;
}

/* The offset that the instruction loads as an address, or 0. */
static uint64_t address_taken(const struct discovery *d, const struct instruction *instruction) {
    const ZydisDecodedInstruction *decoded = &instruction->decoded;
    if (decoded->mnemonic == ZYDIS_MNEMONIC_LEA)
        return instruction->relative;
    bool loads =
        decoded->mnemonic == ZYDIS_MNEMONIC_MOV || decoded->mnemonic == ZYDIS_MNEMONIC_PUSH;
    if (d->image->is_fixed && loads && decoded->raw.imm[0].value.u > d->image->lowest)
        return decoded->raw.imm[0].value.u - d->image->lowest;
    return 0;
}

/* The entry point hands main() to the C library. In a static program that library has unwind
 * tables, and may be nearly all of the code. */
static bool main_lies_in_gap(const struct discovery *d) {
    struct instruction step;
    for (uint64_t at = d->image->entry;
         instruction_read(d->image, at, &step) && step.transfer == TRANSFER_NONE; at = step.end)
        if (marks_at(d, address_taken(d, &step)) & IN_GAP)
            return true;
    return false;
}

/* Marks what the instruction uses as memory. `holds` has the address that each register was last
 * loaded with, or 0. */
static void note_data(struct discovery *d, const struct instruction *instruction,
                      uint64_t holds[GPR_COUNT + 1]) {
    for (size_t i = instruction->decoded.operand_count; i-- > 0;) {
        const ZydisDecodedOperand *operand = &instruction->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
            operand->mem.type == ZYDIS_MEMOP_TYPE_MEM && !instruction_is_padding(instruction)) {
            mark(d, instruction->relative, IS_DATA);
            mark(d, holds[gpr_of(operand->mem.base)], IS_DATA);
            mark(d, holds[gpr_of(operand->mem.index)], IS_DATA);
            if (d->image->is_fixed && !instruction->relative)
                mark(d, (uint64_t)operand->mem.disp.value - d->image->lowest, IS_DATA);
        }
    }
    for (size_t i = 0; i < instruction->decoded.operand_count; i++) {
        const ZydisDecodedOperand *operand = &instruction->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            holds[gpr_of(operand->reg.value)] = i == 0 ? address_taken(d, instruction) : 0;
    }
    holds[NO_GPR] = 0;
    if (instruction->transfer != TRANSFER_NONE && instruction->transfer != TRANSFER_BRANCH)
        memset(holds, 0, GPR_COUNT * sizeof *holds);
}

/* For an instruction that is known or accepted to be one. */
static void add_leads_of(struct discovery *d, const struct instruction *instruction) {
    add_lead(d, address_taken(d, instruction), POINTER, IS_POINTED_AT);
    if (instruction->target && !calls_stub_pointer(d->image, instruction->target))
        add_lead(d, instruction->target, CERTAIN,
                 instruction->transfer == TRANSFER_CALL     ? IS_CALLED
                 : instruction->transfer == TRANSFER_BRANCH ? IS_LABEL
                                                            : 0);
    const uint32_t *index = map_find(&d->table_by_jump, instruction->offset);
    uint64_t target;
    for (size_t i = 0; index && i < MAX_CASES; i++) {
        struct jump_table table = d->tables.items[*index];
        if (!jump_table_read(d->image, table, i, &target) || !(marks_at(d, target) & IN_STEP) ||
            (i && map_find(&d->referenced, jump_table_entry(table, i))))
            break;
        add_lead(d, target, CASE, IS_LABEL);
    }
}

/* Decodes a stretch from end to end. That accepts nothing, since it may be data. But it finds the
 * jump tables, and the only places where a guess may be right. */
static void survey_stretch(struct discovery *d, uint32_t start, uint32_t end, bool is_known) {
    struct switch_finder switches = {0};
    uint64_t holds[GPR_COUNT + 1] = {0};
    struct instruction step;
    bool stopped = true;
    for (uint32_t at = start; at < end;) {
        if (!instruction_read_operands(d->image, at, &step) || !is_plausible(&step)) {
            stopped = true;
            at++;
            continue;
        }
        mark(d, at, stopped ? IN_STEP | AFTER_STOP : IN_STEP);
        note_data(d, &step, holds);
        struct jump_table table = switch_finder_step(&switches, d->image, &step);
        map_add(&d->referenced, table.offset ? table.offset : address_taken(d, &step), 0);
        if (table.offset && map_add(&d->table_by_jump, at, (uint32_t)d->tables.len))
            VEC_PUSH(&d->tables, table);
        if (is_known)
            add_leads_of(d, &step);
        stopped = !instruction_runs_on(&step) || step.transfer == TRANSFER_CALL ||
                  instruction_is_padding(&step);
        at = step.end;
    }
}

static void survey_text(struct discovery *d, const function_list *known) {
    uint32_t text_end = d->text.offset + (uint32_t)d->text.bytes.len;
    for (uint32_t start = d->text.offset, end; start < text_end; start = end + 1) {
        for (end = start; marks_at(d, end) & IN_GAP;)
            end++;
        survey_stretch(d, start, end, false);
    }
    VEC_EACH (function, known)
        survey_stretch(d, function->offset, function->offset + function->size, true);
}

/* Provisionally accepts one instruction, and queues those that can follow it. */
static bool try_instruction(struct discovery *d, uint32_t offset, enum evidence evidence) {
    struct instruction step;
    if (!instruction_read_operands(d->image, offset, &step) ||
        (evidence != CERTAIN && !is_plausible(&step)))
        return false;
    for (uint32_t at = offset; at < step.end; at++)
        if ((marks_at(d, at) & (IN_GAP | IS_DATA | STARTS | CONTINUES)) != IN_GAP)
            return false;
    if (step.target && !extent_has(d->image->code, step.target) && evidence != CERTAIN)
        return false;
    for (uint32_t at = offset; at < step.end; at++)
        mark(d, at, at == offset ? STARTS : CONTINUES);
    VEC_PUSH(&d->trail, offset);

    if (step.target && step.transfer != TRANSFER_CALL)
        VEC_PUSH(&d->pending, step.target);
    if (step.transfer != TRANSFER_CALL) {
        if (instruction_runs_on(&step))
            VEC_PUSH(&d->pending, step.end);
    } else if (calls_returns(&d->calls, &step) && marks_at(d, step.end) & IN_STEP &&
               !(marks_at(d, step.end) & (IS_DATA | IS_POINTED_AT))) {
        /* A call that we take to return may not, and then anything can come after it. */
        VEC_PUSH(&d->pending, step.end);
    }
    return true;
}

/* Whether a guess's last instruction is followed by more code. Data can look like a few
 * instructions and a return by chance, but then it goes on as data. */
static bool is_followed_by_code(const struct discovery *d) {
    enum { ENOUGH = 12 };
    uint32_t at = 0;
    VEC_EACH (offset, &d->trail)
        at = MAX(at, *offset);
    struct instruction step;
    for (size_t i = 0; i < ENOUGH; i++, at = step.end) {
        uint16_t marks = marks_at(d, at);
        if (i && (!(marks & IN_GAP) || marks & STARTS))
            return true;
        if (!instruction_read_operands(d->image, at, &step) || !is_plausible(&step))
            return false;
    }
    return true;
}

/* Whether the instruction holds four bytes that data would hardly hold by chance: the mark of an
 * indirect call's target, or the address of something in this file. */
static bool is_telling(const struct discovery *d, const struct instruction *instruction) {
    const ZydisDecodedInstruction *decoded = &instruction->decoded;
    if (instruction->target)
        return decoded->raw.imm[0].size == 32;
    uint64_t used = instruction->relative ?: address_taken(d, instruction);
    if (!used && d->image->is_fixed && decoded->raw.disp.size == 32)
        used = (uint64_t)decoded->raw.disp.value - d->image->lowest;
    return decoded->mnemonic == ZYDIS_MNEMONIC_ENDBR64 || (used && used < d->image->span);
}

/* A pointer may as well lead to a table. One whose bytes pass for a function that keeps to itself
 * cannot be told from such a function, so both are left alone. */
static bool is_surely_code(const struct discovery *d) {
    struct instruction step;
    VEC_EACH (offset, &d->trail)
        if (instruction_read(d->image, *offset, &step) && is_telling(d, &step))
            return is_followed_by_code(d);
    return false;
}

static void take_back(struct discovery *d, uint32_t offset) {
    do
        d->marks[offset++ - d->text.offset] &= ~(STARTS | CONTINUES);
    while (marks_at(d, offset) & CONTINUES);
}

/* Accepts all that can be reached from the start without a call, or none of it. */
static void follow(struct discovery *d, uint32_t start, enum evidence evidence) {
    static const uint16_t needed[EVIDENCES] = {[CASE] = IN_STEP, [POINTER] = IN_STEP | AFTER_STOP};
    if (marks_at(d, start) & STARTS ||
        (marks_at(d, start) & needed[evidence]) != needed[evidence] ||
        calls_stub_pointer(d->image, start))
        return;
    d->trail.len = d->pending.len = 0;
    VEC_PUSH(&d->pending, start);
    bool sound = true;
    while (sound && d->pending.len) {
        uint32_t offset = d->pending.items[--d->pending.len];
        if ((marks_at(d, offset) & (IN_GAP | STARTS)) == IN_GAP)
            sound = try_instruction(d, offset, evidence);
    }
    sound = sound && (evidence != POINTER || is_surely_code(d));
    struct instruction step;
    VEC_EACH (offset, &d->trail) {
        if (!sound)
            take_back(d, *offset);
        else if (instruction_read(d->image, *offset, &step))
            add_leads_of(d, &step);
    }
}

/* The better evidence always goes first, so that a wrong guess finds its place taken. */
static void follow_leads(struct discovery *d) {
    for (enum evidence evidence = CERTAIN; evidence < EVIDENCES;) {
        offset_list *leads = &d->leads[evidence];
        if (!leads->len) {
            evidence++;
            continue;
        }
        follow(d, leads->items[--leads->len], evidence);
        evidence = CERTAIN;
    }
}

/* A function begins where something calls or points. Other stretches of code are fragments. */
static void add_functions(const struct discovery *d, function_list *functions) {
    struct function *open = NULL;
    struct instruction step;
    for (uint32_t at = d->text.offset; extent_has(d->text, at);) {
        uint16_t marks = marks_at(d, at);
        bool pads = open && (marks & (IN_STEP | STARTS)) == IN_STEP &&
                    instruction_read(d->image, at, &step) && instruction_is_padding(&step);
        for (uint32_t inside = at + 1; pads && inside < step.end; inside++)
            pads = (marks_at(d, inside) & (IN_GAP | STARTS)) == IN_GAP;
        if (pads) {
            at = step.end;
            continue;
        }
        if (!(marks & STARTS)) {
            open = NULL;
            at++;
            continue;
        }
        bool is_entry = marks & IS_CALLED || (marks & (IS_POINTED_AT | AFTER_STOP | IS_LABEL)) ==
                                                 (IS_POINTED_AT | AFTER_STOP);
        if (is_entry || !open) {
            open = VEC_ADD(functions);
            *open = (struct function){.offset = at, .fragment = !is_entry};
        }
        do
            at++;
        while (marks_at(d, at) & CONTINUES);
        open->size = at - open->offset;
    }
}

static void add_symbol(void *context, const struct image_symbol *symbol) {
    add_lead(context, symbol->offset, CERTAIN, IS_CALLED);
}

static void add_pointer(void *context, uint64_t offset) {
    add_lead(context, offset, POINTER, IS_POINTED_AT);
}

void discover_functions(const struct image *image, function_list *functions) {
    struct discovery d = {.image = image, .text = image_section(image, ".text")};
    if (!extent_has(image->code, d.text.offset) ||
        !extent_has(image->code, d.text.offset + d.text.bytes.len - 1))
        d.text = image->code;
    d.marks = xcalloc(d.text.bytes.len + 1, sizeof *d.marks);
    if (mark_gaps(&d, functions) || main_lies_in_gap(&d)) {
        calls_init(&d.calls, image, functions);
        survey_text(&d, functions);
        add_lead(&d, image->entry, CERTAIN, IS_CALLED);
        image_each_function(image, add_symbol, &d);
        image_each_pointer(image, add_pointer, &d);
        follow_leads(&d);
        calls_free(&d.calls);
        add_functions(&d, functions);
    }
    free(d.marks);
    for (enum evidence evidence = CERTAIN; evidence < EVIDENCES; evidence++)
        VEC_FREE(&d.leads[evidence]);
    map_free(&d.referenced);
    VEC_FREE(&d.tables);
    map_free(&d.table_by_jump);
    VEC_FREE(&d.trail);
    VEC_FREE(&d.pending);
}
