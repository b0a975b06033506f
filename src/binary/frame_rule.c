#include "binary/frame_rule.h"

#include "binary/instruction.h"

enum { WORD = 8 };

static bool is_register(const ZydisDecodedOperand *operand, enum gpr gpr) {
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && gpr_of(operand->reg.value) == gpr;
}

/* What is unknown stays so. */
static uint32_t lowered(uint32_t distance, int64_t by) {
    return distance ? (uint32_t)(distance + by) : 0;
}

static uint32_t distance_in(const struct frame_rule *rule, ZydisRegister reg) {
    return reg == ZYDIS_REGISTER_RSP   ? rule->stack_pointer
           : reg == ZYDIS_REGISTER_RBP ? rule->frame_pointer
                                       : 0;
}

/* What an instruction that writes rsp or rbp leaves in it. */
static uint32_t distance_written(const struct frame_rule *rule, const struct instruction *step) {
    const ZydisDecodedOperand *source = &step->operands[1];
    uint32_t before = distance_in(rule, step->operands[0].reg.value);
    bool by_constant = source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    switch (step->decoded.mnemonic) {
    case ZYDIS_MNEMONIC_SUB:
        return by_constant ? lowered(before, (int32_t)source->imm.value.s) : 0;
    case ZYDIS_MNEMONIC_ADD:
        return by_constant ? lowered(before, -(int64_t)(int32_t)source->imm.value.s) : 0;
    case ZYDIS_MNEMONIC_MOV:
        return source->type == ZYDIS_OPERAND_TYPE_REGISTER ? distance_in(rule, source->reg.value)
                                                           : 0;
    case ZYDIS_MNEMONIC_LEA:
        return source->mem.index == ZYDIS_REGISTER_NONE
                   ? lowered(distance_in(rule, source->mem.base), -source->mem.disp.value)
                   : 0;
    default:
        return 0;
    }
}

static void pop(struct frame_rule *rule, bool into_rbp) {
    if (into_rbp && rule->saved_frame_pointer == rule->stack_pointer)
        rule->saved_frame_pointer = 0;
    if (into_rbp)
        rule->frame_pointer = 0;
    rule->stack_pointer = lowered(rule->stack_pointer, -WORD);
}

static void apply(struct frame_rule *rule, const struct instruction *step) {
    const ZydisDecodedOperand *first = &step->operands[0];
    ZydisMnemonic mnemonic = step->decoded.mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_PUSH) {
        rule->stack_pointer = lowered(rule->stack_pointer, WORD);
        if (is_register(first, RBP) && !rule->saved_frame_pointer)
            rule->saved_frame_pointer = rule->stack_pointer;
    } else if (mnemonic == ZYDIS_MNEMONIC_POP) {
        pop(rule, is_register(first, RBP));
    } else if (mnemonic == ZYDIS_MNEMONIC_LEAVE) {
        rule->stack_pointer = rule->frame_pointer;
        pop(rule, true);
    } else if (step->decoded.operand_count_visible &&
               first->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) {
        if (is_register(first, RSP))
            rule->stack_pointer = distance_written(rule, step);
        else if (is_register(first, RBP))
            rule->frame_pointer = distance_written(rule, step);
    }
}

static bool is_known(struct frame_rule rule) {
    return rule.stack_pointer || rule.frame_pointer;
}

/* Nothing is known after a call that does not return: what follows it is reached in another way. */
static struct frame_rule rule_after(struct frame_rule rule, const struct block *block,
                                    struct calls *calls) {
    struct instruction step;
    for (uint32_t at = block->offset; at < block->end; at = step.end) {
        if (!instruction_read_operands(calls->image, at, &step) ||
            (step.transfer == TRANSFER_CALL && !calls_returns(calls, &step)))
            return (struct frame_rule){0};
        apply(&rule, &step);
    }
    return rule;
}

struct frame_rule *frame_rules_find(const struct flow *flow, struct calls *calls) {
    struct frame_rule *rules = xcalloc(flow->blocks.len + 1, sizeof *rules);
    uint32_t *first_edge = xcalloc(flow->blocks.len + 1, sizeof *first_edge);
    for (size_t i = flow->edges.len; i-- > 0;)
        first_edge[flow->edges.items[i].from] = (uint32_t)i;
    VEC(uint32_t) queue = {0};
    VEC_EACH (function, &flow->functions) {
        if (function->fragment)
            continue;
        rules[function->first_block].stack_pointer = WORD;
        VEC_PUSH(&queue, function->first_block);
    }
    for (size_t next = 0; next < queue.len; next++) {
        uint32_t from = queue.items[next];
        struct frame_rule rule = rule_after(rules[from], &flow->blocks.items[from], calls);
        for (size_t i = first_edge[from];
             is_known(rule) && i < flow->edges.len && flow->edges.items[i].from == from; i++) {
            uint32_t to = flow->edges.items[i].to;
            if (!is_known(rules[to])) {
                rules[to] = rule;
                VEC_PUSH(&queue, to);
            }
        }
    }
    VEC_FREE(&queue);
    free(first_edge);
    return rules;
}

struct frame_rule frame_rule_at(const struct frame_rule *rules, const struct flow *flow,
                                const struct image *image, uint64_t offset) {
    const struct block *block = flow_find(flow, offset);
    if (!block)
        return (struct frame_rule){0};
    struct frame_rule rule = rules[block - flow->blocks.items];
    struct instruction step;
    for (uint32_t at = block->offset;
         instruction_read_operands(image, at, &step) && step.end <= offset; at = step.end)
        apply(&rule, &step);
    return rule;
}
