/* The calls that make a field, with boofuzz's names, arguments and defaults. */
#include "spec/builder.h"

#include <float.h>
#include <limits.h>
#include <stdio.h>

enum string_style { TEXT, BYTES, DELIMITER, STATIC, GROUP, BINARY, RANDOM, MIRROR };

/* An integer's variant is its width in bits, 0 if an argument gives that. */
enum { BIG_WORD = 33 };

static const char *value_parameter(const struct call *call) {
    return call_index(call, "value") == SIZE_MAX ? "default_value" : "value";
}

static void read_values(struct call *call, struct node *node) {
    const char *name = value_is_given(argument(call, "values")) ? "values" : "fuzz_values";
    const struct list *list;
    if (!value_is_given(argument(call, name)) || !call_list(call, call_index(call, name), &list))
        return;
    struct literal *items = xcalloc(list->len + 1, sizeof *items);
    struct source_location place = argument_place(call, name);
    for (size_t i = 0; i < list->len; i++)
        items[i] = literal_of(call->script, place, node, list->items[i]);
    node->values = literals_keep(call->script, (struct literals){items, list->len});
    free(items);
}

static void read_range(struct call *call, struct node *node) {
    struct value range = argument(call, "range");
    if (!value_is_given(range))
        return;
    const struct value *ends =
        range.kind == VALUE_LIST && range.list->len == 2 ? range.list->items : 0;
    node->has_range = ends && value_is_int(ends[0]) && value_is_int(ends[1]) &&
                      ends[0].number >= 0 && ends[0].number <= ends[1].number &&
                      ends[1].number <= node_mask(node);
    if (!node->has_range) {
        call_expects(call, call_index(call, "range"), "(LOWEST, HIGHEST), both within the field");
        return;
    }
    node->low = (uint64_t)ends[0].number;
    node->high = (uint64_t)ends[1].number;
}

static struct rule_draft *add_rule(struct call *call, struct draft *draft, const char *sources) {
    struct rule_draft *rule = draft->rule = SCRIPT_NEW_PASSING(call->script, struct rule_draft, 1);
    rule->rule.place = call->place;
    rule->sources = argument_names(call, sources);
    return rule;
}

/* The arguments that all fields share, and the declaration. */
static bool finish_field(struct call *call, struct draft *draft, enum field_role role) {
    static const enum field_role types[] = {ROLE_LENGTH, ROLE_MARKER, ROLE_VERSION, ROLE_COMMAND,
                                            ROLE_COMMAND};
    struct node *node = &draft->node;
    size_t type = argument_word(call, "type", "length marker version cmd command", SIZE_MAX);
    node->role = type == SIZE_MAX ? role : types[type];
    node->closed |= node->role == ROLE_MARKER || node->role == ROLE_COMMAND;
    if (!argument_flag(call, "fuzzable", true)) {
        node->role = ROLE_FIXED;
        node->closed |= node->kind == NODE_INTEGER;
    }
    read_range(call, node);
    if (value_is_given(argument(call, "compute"))) {
        struct rule_draft *rule = add_rule(call, draft, "of");
        argument_stages(call, "compute", rule->sources.len, &rule->rule);
    } else if (value_is_given(argument(call, "of"))) {
        script_fail(call->script, argument_place(call, "of"), "of= goes with compute=");
    }
    return draft_declare(call, draft);
}

static uint32_t read_length(struct call *call, const char *name) {
    return (uint32_t)MAX(argument_int(call, name, -1, TALK_MAX_MESSAGE, 0), (integer)0);
}

static struct value read_string(struct call *call, enum string_style style) {
    struct value value = argument(call, value_parameter(call));
    if (style == BINARY)
        return call_run_unhex(call) ? call->result : value_bytes(view_of(NULL, 0));
    if (!value_is_given(value))
        return value_text(view_of_text(style == DELIMITER ? " " : ""));
    if (value.kind == VALUE_BYTES && value.text && call_index(call, "encoding") != SIZE_MAX &&
        !call_encode(call, call_index(call, "encoding"), &value.bytes))
        value.bytes.len = 0;
    return value;
}

static bool declare_string(struct call *call) {
    enum string_style style = call->builtin->variant & STYLE_MASK;
    struct draft *draft = draft_new(call, NODE_STRING);
    struct node *node = &draft->node;
    node->binary = style == BYTES || style >= BINARY;
    node->closed = style == DELIMITER || style == STATIC || style == GROUP || style == BINARY;
    node->size = read_length(call, "size");
    node->min_len = read_length(call, "min_length");
    node->max_len = read_length(call, style == RANDOM ? "max_length" : "max_len");
    node->padding = argument_bytes(call, "padding", "");
    if (style == RANDOM && !value_is_given(argument(call, "max_length")))
        node->max_len = 1;

    struct value initial = read_string(call, style);
    node->initial =
        literal_of(call->script, argument_place(call, value_parameter(call)), node, initial);
    if (style == BYTES && initial.kind == VALUE_BYTES && initial.bytes.len < node->size)
        boofuzz_warn(call->script, argument_place(call, "size"), DIFFERS_PADDING);
    if (node->size && node->initial.bytes.len > node->size) {
        script_warn(call->script, argument_place(call, "size"), "the value is longer than this");
        node->size = (uint32_t)node->initial.bytes.len;
    }
    read_values(call, node);
    node->grammar = argument_grammar(call);
    if (style == GROUP && !node->values.len)
        call_expects(call, call_index(call, "values"), "a list that is not empty");
    else if (style == GROUP && !value_is_given(argument(call, "default_value")))
        node->initial = node->values.items[0];
    if (style == MIRROR)
        add_rule(call, draft, "primitive_name")->rule.stage_count = 1;
    draft->fixed_in_head = style == DELIMITER && !argument_flag(call, "fuzzable", false) &&
                           !value_is_given(argument(call, "type"));
    return finish_field(call, draft,
                        style == STATIC || style == BINARY ? ROLE_FIXED : ROLE_CONTENT);
}

/* As Python's str() writes it, with the fewest digits that give the same number. */
static void add_shortest(struct buf *out, double real) {
    char text[32];
    int digits = 0;
    do
        snprintf(text, sizeof text, "%.*e", digits++, real);
    while (digits < DBL_DECIMAL_DIG && strtod(text, NULL) != real);
    const char *mark = strchr(text, 'e');
    int exponent = mark ? (int)strtol(mark + 1, NULL, 10) : INT_MAX;
    if (exponent < -4 || exponent >= 16)
        buf_add_text(out, text);
    else
        buf_printf(out, "%.*f", MAX(digits - 1 - exponent, 1), real);
}

static bool declare_float(struct call *call) {
    struct value given = argument(call, value_parameter(call));
    if (value_is_given(given) && given.kind != VALUE_FLOAT && !value_is_int(given))
        return call_expects(call, call_index(call, value_parameter(call)), "a number");
    double real = given.kind == VALUE_FLOAT ? given.real
                  : value_is_int(given)     ? (double)given.number
                                            : 0;
    struct view format = argument_bytes(call, "s_format", ".1f");
    size_t point = view_find(format, view_of_text("."));
    integer width = 0, digits = -1;
    if (point == SIZE_MAX || !view_ends_with(format, view_of_text("f")) ||
        (point && !integer_parse(view_slice(format, 0, point), 10, &width)) ||
        !integer_parse(view_slice(format, point + 1, format.len - point - 2), 10, &digits) ||
        (width | digits) >> 6)
        return call_expects(call, call_index(call, "s_format"), "a format such as \"07.2f\"");

    struct draft *draft = draft_new(call, NODE_STRING);
    struct buf bytes = {0};
    draft->node.binary = argument_flag(call, "encode_as_ieee_754", false);
    if (draft->node.binary) {
        uint32_t bits;
        memcpy(&bits, &(float){(float)real}, sizeof bits);
        draft->node.size = sizeof bits;
        integer_store_bytes(buf_extend(&bytes, sizeof bits), sizeof bits,
                            argument_word(call, "endian", "little big", 1), bits);
    } else { /* boofuzz sends the value as it is, and applies the format only to mutations */
        buf_printf(&bytes, format.data[0] == '0' ? "%0*.*f" : "%*.*f", (int)width, (int)digits,
                   real);
        struct literal *formatted = SCRIPT_NEW(call->script, struct literal, 1);
        formatted->bytes = script_keep(call->script, buf_view(&bytes));
        draft->node.values = (struct literals){formatted, 1};
        bytes.len = 0;
        if (value_is_int(given))
            integer_format(&bytes, given.number, 10);
        else
            add_shortest(&bytes, real);
    }
    draft->node.initial.bytes = script_keep(call->script, buf_view(&bytes));
    buf_free(&bytes);
    return finish_field(call, draft, ROLE_CONTENT);
}

static struct draft *new_integer(struct call *call, integer bits, bool big_endian) {
    struct draft *draft = draft_new(call, NODE_INTEGER);
    struct node *node = &draft->node;
    node->bits = (uint8_t)bits;
    node->format =
        argument_word(call, "output_format", "binary ascii hex varint ber", FORMAT_BINARY);
    node->big_endian = argument_word(call, "endian", "< >", big_endian);
    node->is_signed = argument_flag(call, "signed", false);
    node->size = (uint32_t)argument_int(call, "digits", 0, 20, 0);
    struct value value = argument(call, value_parameter(call));
    node->initial = literal_of(call->script, argument_place(call, value_parameter(call)), node,
                               value_is_given(value) ? value : value_int(0));
    read_values(call, node);
    return draft;
}

/* A bit field that is too wide for a number is bytes of a fixed size. */
static bool declare_wide(struct call *call, size_t size) {
    struct draft *draft = draft_new(call, NODE_STRING);
    integer number = argument_int(call, value_parameter(call), 0, (integer)1 << 126, 0);
    bool big_endian = argument_word(call, "endian", "< >", 0);
    argument_word(call, "output_format", "binary", 0);
    size_t used = MIN(size, sizeof number);
    uint8_t *bytes = script_alloc(call->script, size);
    integer_store_bytes(bytes + (big_endian ? size - used : 0), used, big_endian, number);
    draft->node.binary = true;
    draft->node.size = (uint32_t)size;
    draft->node.initial.bytes = view_of(bytes, size);
    return finish_field(call, draft, ROLE_CONTENT);
}

static bool declare_integer(struct call *call) {
    enum { MAX_WIDTH = 1 << 16 };
    int variant = call->builtin->variant & STYLE_MASK;
    integer bits = variant == BIG_WORD ? 32
                   : variant           ? variant
                                       : argument_int(call, "width", 1, MAX_WIDTH, 8);
    if (bits > 64)
        return declare_wide(call, (size_t)(bits + 7) / 8);
    return finish_field(call, new_integer(call, bits, variant == BIG_WORD), ROLE_CONTENT);
}

static bool declare_size(struct call *call) {
    integer width = argument_int(call, "length", 1, 8, 4);
    struct draft *draft = new_integer(call, 8 * width, false);
    struct rule_draft *rule = add_rule(call, draft, "block_name");
    rule->of_next = !value_is_given(argument(call, "block_name"));
    if (rule->of_next)
        boofuzz_warn(call->script, call->place, DIFFERS_SIZE_OF_NEXT);
    rule->rule.stages[rule->rule.stage_count++].kind = STAGE_LENGTH;
    rule->rule.offset = (int64_t)(argument_int(call, "offset", INT32_MIN, INT32_MAX, 0) +
                                  (argument_flag(call, "inclusive", false) ? width : 0));
    if (value_is_given(argument(call, "math")))
        argument_stages(call, "math", 1, &rule->rule);
    return finish_field(call, draft, ROLE_LENGTH);
}

/* What the algorithm makes of no data tells the size of the field. */
static struct draft *new_checksum(struct call *call, struct rule *rule, size_t source_count) {
    struct value function = rule->stages[0].function, sample = value_none();
    const struct value empty = value_bytes(view_of(NULL, 0)), nothing[] = {empty, empty, empty};
    const char *name = function.kind == VALUE_BUILTIN ? function.builtin->name : "";
    if (*name && !script_call(call->script, rule->place, function, nothing,
                              MIN(source_count, function.builtin->required), &sample))
        sample = value_none();
    integer length = argument_int(call, "length", 0, TALK_MAX_MESSAGE, 0);
    if (value_is_int(sample) || (!*name && length >= 1 && length <= 8)) {
        integer natural = strstr(name, "32") ? 4 : strchr(name, '8') ? 1 : 2;
        struct draft *draft =
            new_integer(call, 8 * (length ? MIN(length, (integer)8) : natural), false);
        /* As in boofuzz, `length` keeps the first bytes. */
        if (draft->node.format != FORMAT_BINARY)
            return draft;
        rule->cut_to = (uint8_t)node_width(&draft->node);
        if (*name && draft->node.big_endian && rule->cut_to < natural)
            rule->dropped_bits = (uint8_t)(8 * (natural - rule->cut_to));
        return draft;
    }
    struct draft *draft = draft_new(call, NODE_STRING);
    draft->node.binary = true;
    draft->node.size =
        (uint32_t)(length || sample.kind != VALUE_BYTES ? (size_t)length : sample.bytes.len);
    draft->node.initial = literal_of(call->script, call->place, &draft->node, empty);
    return draft;
}

static bool declare_checksum(struct call *call) {
    static const char *const parameters[] = {"block_name", "ipv4_src_block_name",
                                             "ipv4_dst_block_name"};
    struct rule_draft *rule = SCRIPT_NEW_PASSING(call->script, struct rule_draft, 1);
    struct value *algorithm = &call->args[call_index(call, "algorithm")];
    if (!value_is_given(*algorithm)) {
        *algorithm = value_text(view_of_text("crc32"));
        call->places[call_index(call, "algorithm")] = call->place;
    }
    struct view name = algorithm->kind == VALUE_BYTES ? algorithm->bytes : view_of(NULL, 0);
    size_t count = view_equals(name, view_of_text("udp")) ? COUNT_OF(parameters) : 1;
    struct declared_name *sources = SCRIPT_NEW_PASSING(call->script, struct declared_name, count);
    for (size_t i = 0; i < count; i++)
        if (!(sources[i] = argument_name(call, parameters[i])).text)
            return call_expects(call, call_index(call, parameters[i]), "the name of a block");
    rule->sources = (struct names){sources, count};
    argument_stages(call, "algorithm", count, &rule->rule);
    rule->rule.swap_words =
        argument_word(call, "endian", "< >", 0) &&
        (view_equals(name, view_of_text("md5")) || view_equals(name, view_of_text("sha1")));
    struct draft *draft = new_checksum(call, &rule->rule, count);
    draft->rule = rule;
    return finish_field(call, draft, ROLE_CONTENT);
}

/* What every field takes beyond boofuzz's arguments. */
#define OURS " type range compute of"
#define GRAMMAR " grammar start"
#define OBJECT " fuzzable fuzz_values values" OURS
#define NUMBER "endian output_format signed full_range"
#define INTEGER "value " NUMBER " fuzzable name fuzz_values values digits" OURS
#define INTEGER_OBJECT "name default_value max_num " NUMBER " digits" OBJECT
#define BITS "value width " NUMBER " fuzzable name fuzz_values values digits" OURS
#define SIZE "offset length endian output_format inclusive signed math"
#define FLOAT "s_format f_min f_max max_mutations"
#define ROW(name, parameters, function, variant)                                                   \
    { name, parameters, 0, function, true, variant }

const struct builtin field_builtins[] = {
    ROW("s_string", "value size padding encoding fuzzable max_len name values" OURS GRAMMAR,
        declare_string, TEXT),
    ROW("s_bytes", "value size padding fuzzable max_len name values" OURS GRAMMAR, declare_string,
        BYTES),
    ROW("s_delim", "value fuzzable name values" OURS, declare_string, DELIMITER),
    ROW("s_static", "value name", declare_string, STATIC),
    ROW("s_raw", "value name", declare_string, STATIC),
    ROW("s_dunno", "value name", declare_string, STATIC),
    ROW("s_unknown", "value name", declare_string, STATIC),
    ROW("s_binary", "value name", declare_string, BINARY),
    ROW("s_group", "name values default_value fuzzable" OURS, declare_string, GROUP),
    ROW("s_simple", "value name fuzz_values fuzzable" OURS, declare_string, BYTES),
    ROW("s_random", "value min_length max_length num_mutations fuzzable step name" OURS,
        declare_string, RANDOM),
    ROW("s_mirror", "primitive_name name", declare_string, MIRROR),
    ROW("s_float", "value " FLOAT " fuzzable seed encode_as_ieee_754 endian name", declare_float,
        0),
    ROW("s_byte", INTEGER, declare_integer, 8),
    ROW("s_char", INTEGER, declare_integer, 8),
    ROW("s_word", INTEGER, declare_integer, 16),
    ROW("s_short", INTEGER, declare_integer, 16),
    ROW("s_intelhalfword", INTEGER, declare_integer, 16),
    ROW("s_dword", INTEGER, declare_integer, 32),
    ROW("s_long", INTEGER, declare_integer, 32),
    ROW("s_int", INTEGER, declare_integer, 32),
    ROW("s_intelword", INTEGER, declare_integer, 32),
    ROW("s_bigword", INTEGER, declare_integer, BIG_WORD),
    ROW("s_qword", INTEGER, declare_integer, 64),
    ROW("s_double", INTEGER, declare_integer, 64),
    ROW("s_bit_field", BITS, declare_integer, 0),
    ROW("s_bits", BITS, declare_integer, 0),
    ROW("s_bit", BITS, declare_integer, 0),
    ROW("s_size", "block_name " SIZE " fuzzable name digits type range", declare_size, 0),
    ROW("s_sizer", "block_name " SIZE " fuzzable name digits type range", declare_size, 0),
    ROW("s_checksum",
        "block_name algorithm length endian fuzzable name ipv4_src_block_name "
        "ipv4_dst_block_name output_format digits type",
        declare_checksum, 0),

    ROW("String", "name default_value size padding encoding max_len" OBJECT, declare_string,
        TEXT | STYLE_OBJECT),
    ROW("Bytes", "name default_value size padding max_len" OBJECT, declare_string,
        BYTES | STYLE_OBJECT),
    ROW("Delim", "name default_value" OBJECT, declare_string, DELIMITER | STYLE_OBJECT),
    ROW("Static", "name default_value fuzzable", declare_string, STATIC | STYLE_OBJECT),
    ROW("Group", "name values default_value encoding fuzzable" OURS, declare_string,
        GROUP | STYLE_OBJECT),
    ROW("Simple", "name default_value fuzz_values fuzzable" OURS, declare_string,
        BYTES | STYLE_OBJECT),
    ROW("RandomData", "name default_value min_length max_length max_mutations step" OBJECT,
        declare_string, RANDOM | STYLE_OBJECT),
    ROW("Mirror", "name primitive_name request fuzzable", declare_string, MIRROR | STYLE_OBJECT),
    ROW("Float", "name default_value " FLOAT " seed encode_as_ieee_754 endian fuzzable",
        declare_float, STYLE_OBJECT),
    ROW("Byte", INTEGER_OBJECT, declare_integer, 8 | STYLE_OBJECT),
    ROW("Word", INTEGER_OBJECT, declare_integer, 16 | STYLE_OBJECT),
    ROW("DWord", INTEGER_OBJECT, declare_integer, 32 | STYLE_OBJECT),
    ROW("QWord", INTEGER_OBJECT, declare_integer, 64 | STYLE_OBJECT),
    ROW("BitField", "name default_value width max_num " NUMBER " digits" OBJECT, declare_integer,
        STYLE_OBJECT),
    ROW("Size", "name block_name request " SIZE " fuzzable digits type range", declare_size,
        STYLE_OBJECT),
    ROW("Checksum",
        "name block_name request algorithm length endian ipv4_src_block_name "
        "ipv4_dst_block_name fuzzable output_format digits type",
        declare_checksum, STYLE_OBJECT),
    {0},
};
