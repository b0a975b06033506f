/* The calls that hold fields together: blocks, choices and repetition. */
#include "spec/builder.h"

enum { MAX_REPEATS = 4096, USUAL_REPEATS = 16 };

struct draft *draft_new(struct call *call, enum node_kind kind) {
    struct draft *draft = SCRIPT_NEW_PASSING(call->script, struct draft, 1);
    const char *name = argument_name(call, "name").text;
    draft->node =
        (struct node){.name = name ? name : "", .kind = kind, .place = call->place, .bits = 64};
    return draft;
}

void draft_adopt(struct script *script, struct draft *parent, struct draft *child) {
    struct child *link = SCRIPT_NEW_PASSING(script, struct child, 1);
    link->draft = child;
    *(parent->last ? &parent->last->next : &parent->first) = link;
    parent->last = link;
}

bool draft_declare(struct call *call, struct draft *draft) {
    struct spec_builder *builder = builder_of(call);
    call->result = (struct value){.kind = VALUE_OBJECT, .object = draft};
    if (call->builtin->variant & STYLE_OBJECT)
        return true;
    if (!builder->open)
        return script_fail(call->script, call->place,
                           "this belongs in a message; start one with s_initialize(\"NAME\")");
    draft_adopt(call->script, builder->open, draft);
    return script_spend(call->script, call->place, 16);
}

void draft_adopt_children(struct call *call, struct draft *parent) {
    struct value children = argument(call, "children");
    const struct list *list =
        children.kind == VALUE_LIST
            ? children.list
            : &(struct list){.items = &children, .len = value_is_given(children)};
    struct source_location place = argument_place(call, "children");
    for (size_t i = 0; i < list->len && script_spend(call->script, place, 1); i++) {
        struct draft *child = list->items[i].kind == VALUE_OBJECT ? list->items[i].object : NULL;
        if (child && !child->message && !child->reference.text)
            draft_adopt(call->script, parent, child);
        else
            script_fail_value(call->script, place, list->items[i], "fields and blocks");
    }
}

/* Declares `outermost`, and has the fields that follow go into `block`. */
static bool open_block(struct call *call, struct draft *outermost, struct draft *block) {
    struct spec_builder *builder = builder_of(call);
    draft_adopt_children(call, block);
    if (!draft_declare(call, outermost))
        return false;
    if (call->builtin->variant & STYLE_OBJECT)
        return true;
    call->result.object = block;
    block->outer = builder->open;
    builder->open = block;
    return true;
}

static void read_condition(struct call *call, struct draft *block) {
    /* boofuzz puts the wanted value on the left of the comparison. */
    block->relation = argument_word(call, "dep_compare", "== != > >= < <=", IS_EQUAL);
    block->depends_on = argument_name(call, "dep");
    block->wanted = argument(call, "dep_values");
    if (block->wanted.kind != VALUE_LIST || !block->wanted.list->len)
        block->wanted = argument(call, "dep_value");
    if (block->depends_on.text && !value_is_given(block->wanted))
        script_fail(call->script, block->depends_on.place, "dep= needs dep_value= or dep_values=");
}

static bool declare_block(struct call *call) {
    struct draft *block = draft_new(call, NODE_BLOCK);
    read_condition(call, block);
    block->encoder = argument_hook(call, "encoder", 1).function;
    return open_block(call, block, block);
}

static bool declare_aligned(struct call *call) {
    struct draft *block = draft_new(call, NODE_BLOCK);
    block->modulus = (size_t)argument_int(call, "modulus", 1, 1 << 16, 1);
    block->node.padding = argument_bytes(call, "pattern", "");
    return open_block(call, block, block);
}

static struct draft *new_choice(struct call *call, const char *min_name, integer min,
                                const char *max_name, integer max) {
    struct draft *choice = draft_new(call, NODE_CHOICE);
    min = MIN(argument_int(call, min_name, 0, INT32_MAX, min), (integer)MAX_REPEATS);
    max = MIN(argument_int(call, max_name, min, INT32_MAX, MAX(min, max)), (integer)MAX_REPEATS);
    choice->node.min = (uint16_t)min;
    choice->node.max = (uint16_t)max;
    choice->node.role = argument_flag(call, "fuzzable", true) ? ROLE_CONTENT : ROLE_FIXED;
    return choice;
}

static bool declare_choice(struct call *call) {
    struct draft *choice = new_choice(call, "min", 1, "max", 1);
    choice->picks = argument(call, "default");
    return open_block(call, choice, choice);
}

/* A choice with one alternative, into which the fields go. */
static bool open_copies(struct call *call, struct draft *choice, integer copies) {
    struct draft *block = draft_new(call, NODE_BLOCK);
    block->node.name = "";
    choice->picks = value_int(copies);
    draft_adopt(call->script, choice, block);
    return open_block(call, choice, block);
}

static bool declare_optional(struct call *call) {
    return open_copies(call, new_choice(call, "min", 0, "max", 1),
                       argument_flag(call, "present", false));
}

static bool declare_list(struct call *call) {
    struct draft *choice = new_choice(call, "min", 0, "max", USUAL_REPEATS);
    integer min = choice->node.min, max = choice->node.max;
    return open_copies(call, choice,
                       argument_int(call, "count", min, max, MIN(MAX(min, (integer)1), max)));
}

static bool declare_repeat(struct call *call) {
    struct draft *choice = new_choice(call, "min_reps", 0, "max_reps", 25);
    choice->node.min = 0; /* boofuzz starts without a copy, whatever min_reps is */
    choice->picks = value_int(argument_int(call, "default_value", 0, choice->node.max, 0));
    choice->repeats = argument_name(call, "block_name");
    if (!choice->repeats.text)
        return call_expects(call, call_index(call, "block_name"), "the name of a block");
    if (value_is_given(argument(call, "variable")))
        return script_fail(call->script, argument_place(call, "variable"),
                           "variable= needs real Python; use s_list() and compute=\"count\"");
    return draft_declare(call, choice);
}

static bool end_block(struct call *call) {
    struct spec_builder *builder = builder_of(call);
    if (!builder->open || !builder->open->outer)
        return script_fail(call->script, call->place, "no block is open here");
    builder->open = builder->open->outer;
    return true;
}

static void fail_unclosed(struct spec_builder *builder) {
    script_fail(builder->script, builder->open->node.place,
                "this block is never closed; use `with`, or add s_block_end()");
}

void builder_leave_block(void *data, void *object, struct source_location place) {
    struct spec_builder *builder = data;
    const struct draft *block = object;
    REQUIRE(block);
    if (builder->open && builder->open->outer && builder->open != block && block->outer)
        fail_unclosed(builder);
    else if (builder->open != block || !block->outer)
        script_fail(builder->script, place, "`with` needs a block that is open until its end");
    if (block->outer)
        builder->open = block->outer;
}

void builder_end_message(struct spec_builder *builder) {
    if (builder->open && builder->open->outer)
        fail_unclosed(builder);
    builder->open = NULL;
}

#define BLOCK "group encoder dep dep_value dep_values dep_compare"
#define REPEAT "min_reps max_reps step variable"
#define ROW(name, parameters, function, variant)                                                   \
    { name, parameters, 0, function, true, variant }

const struct builtin block_builtins[] = {
    ROW("s_block", "name " BLOCK, declare_block, 0),
    ROW("s_block_start", "name " BLOCK, declare_block, 0),
    ROW("s_block_end", "name", end_block, 0),
    ROW("s_aligned", "modulus pattern name", declare_aligned, 0),
    ROW("s_repeat", "block_name " REPEAT " fuzzable name", declare_repeat, 0),
    ROW("s_repeater", "block_name " REPEAT " fuzzable name", declare_repeat, 0),
    ROW("s_choice", "name min max default fuzzable", declare_choice, 0),
    ROW("s_optional", "name present fuzzable", declare_optional, 0),
    ROW("s_list", "name min max count fuzzable", declare_list, 0),
    ROW("Block", "name default_value request children " BLOCK " fuzzable", declare_block,
        STYLE_OBJECT),
    ROW("Aligned", "name modulus request pattern children fuzzable", declare_aligned, STYLE_OBJECT),
    ROW("Repeat", "name block_name request " REPEAT " default_value fuzzable", declare_repeat,
        STYLE_OBJECT),
    {0},
};
