/* Makes a tree of drafts into a form: lays it out, finds what its names mean, orders its rules. */
#include "base/suggest.h"
#include "spec/builder.h"

struct form_linker {
    struct spec_builder *builder;
    struct script *script;
    VEC(struct node) nodes;
    VEC(const struct draft *) drafts; /* of each node */
};

bool node_has_name(const struct form *form, size_t node, const char *name) {
    const struct node *nodes = form->nodes;
    if (*name == '\0' || strcmp(nodes[node].name, name) == 0)
        return *name != '\0';
    /* In block.field, each name before the last is that of a block further out. */
    struct view rest = view_of_text(name + strspn(name, "."));
    for (size_t at = node;; at = nodes[at].parent) {
        struct view own = view_of_text(nodes[at].name);
        if (own.len && view_equals(rest, own))
            return true;
        if (own.len && view_ends_with(rest, own) && rest.data[rest.len - own.len - 1] == '.')
            rest.len -= own.len + 1;
        else if (at == node)
            return false;
        if (at == 0)
            return false;
    }
}

/* The first node with that name inside a block, or SIZE_MAX. */
static size_t find_inside(const struct form *form, size_t block, const char *name, bool directly) {
    for (size_t i = block + 1; i < form->nodes[block].end;
         i = directly ? form->nodes[i].end : i + 1)
        if (node_has_name(form, i, name))
            return i;
    return SIZE_MAX;
}

/* As in boofuzz, "." is the block at hand, and each further dot goes one block outward. */
static size_t find_relative(const struct form *form, size_t from, const char *name) {
    size_t dots = strspn(name, ".");
    size_t block = node_is_field(&form->nodes[from]) ? form->nodes[from].parent : from;
    for (size_t i = 1; i < dots; i++)
        block = form->nodes[block].parent;
    if (!dots || !name[dots])
        return dots ? block : SIZE_MAX;
    size_t found = find_inside(form, block, name + dots, true);
    return found != SIZE_MAX ? found : find_inside(form, block, name + dots, false);
}

/* Outward, one block at a time. The message's own name comes last. */
static size_t find_nearest(const struct form *form, size_t from, const char *name) {
    for (size_t scope = from, searched = SIZE_MAX;;
         searched = scope, scope = form->nodes[scope].parent) {
        for (size_t i = scope + 1; i < form->nodes[scope].end; i++) {
            if (node_has_name(form, i, name))
                return i;
            if (i == searched)
                i = form->nodes[i].end - 1u;
        }
        if (scope == 0)
            return node_has_name(form, 0, name) ? 0 : SIZE_MAX;
    }
}

/* The default bytes of a field or block with that name inside an encoded block. */
static bool find_encoded(const struct form *form, const char *name, struct view *bytes) {
    for (const struct node *node = form->nodes; node < form->nodes + form->count; node++) {
        const struct form *plain = node->encoding ? node->encoding->plain.form : NULL;
        size_t found = plain ? find_inside(plain, 0, name, false) : SIZE_MAX;
        if (found == SIZE_MAX)
            continue;
        size_t part = instance_nearest(plain->prototype, 0, found);
        *bytes = part == SIZE_MAX ? view_of(NULL, 0) : instance_bytes_of(plain->prototype, part);
        return true;
    }
    return false;
}

size_t link_name(struct spec_builder *builder, const struct form *form, size_t from,
                 struct declared_name name) {
    if (!script_spend(builder->script, name.place, form->count / 2))
        return SIZE_MAX;
    size_t found = find_relative(form, from, name.text);
    if (found != SIZE_MAX)
        return found;
    found = find_nearest(form, from, name.text);
    if (found != SIZE_MAX) {
        size_t outermost = find_inside(form, 0, name.text, true);
        if (outermost != SIZE_MAX && outermost != found)
            boofuzz_warn(builder->script, name.place, DIFFERS_NEAREST_NAME);
        return found;
    }
    if (find_encoded(form, name.text, &(struct view){0})) {
        script_fail(builder->script, name.place,
                    "'%s' is inside a block with an encoder; move this into that block too",
                    name.text);
        return SIZE_MAX;
    }
    struct suggestion suggestion = {.typed = view_of_text(name.text)};
    for (size_t i = 1; i < form->count; i++)
        if (*form->nodes[i].name)
            suggest_offer(&suggestion, form->nodes[i].name);
    script_fail_unknown(builder->script, name.place, "field or block", name.text, suggestion.best);
    return SIZE_MAX;
}

/* An encoded block keeps only its encoded bytes, so a length of what is inside cannot follow it. */
static bool measure_encoded(struct script *script, const struct form *form, size_t self,
                            struct declared_name name, struct rule *rule) {
    struct view plain;
    if (rule->stages[0].kind != STAGE_LENGTH || name.text[0] == '.' ||
        find_nearest(form, self, name.text) != SIZE_MAX || !find_encoded(form, name.text, &plain))
        return false;
    rule->offset += (int64_t)plain.len;
    script_warn(script, name.place,
                "'%s' is inside a block with an encoder, so this keeps its default length when "
                "that is mutated",
                name.text);
    return true;
}

void link_rule(struct spec_builder *builder, const struct form *form, struct node *node,
               const struct rule_draft *draft) {
    struct script *script = builder->script;
    size_t self = (size_t)(node - form->nodes);
    struct rule *rule = SCRIPT_NEW(script, struct rule, 1);
    *rule = draft->rule;
    for (size_t i = 0; i < rule->stage_count; i++)
        rule->uses_state |= script_inspect(script, rule->stages[i].function);
    bool ok = true;
    if (node->rule)
        ok =
            script_fail(script, rule->place, "'%s' is computed in another way already", node->name);
    else if (!node_is_field(node))
        ok = script_fail(script, rule->place, "'%s' is a block; only a field can be computed",
                         node->name);
    else if (draft->sources.len > RULE_MAX_SOURCES)
        ok = script_fail(script, rule->place, "more than %d sources; put them in a block",
                         RULE_MAX_SOURCES);
    else if (draft->of_next && node->end == form->nodes[node->parent].end)
        ok = script_fail(script, rule->place,
                         "nothing follows this in its block; name what it measures");
    else if (draft->of_next)
        rule->sources[rule->source_count++] = node->end;
    for (size_t i = 0; ok && i < draft->sources.len; i++) {
        if (measure_encoded(script, form, self, draft->sources.items[i], rule))
            continue;
        size_t source = link_name(builder, form, self, draft->sources.items[i]);
        rule->sources[rule->source_count++] = (uint16_t)source;
        ok = source != SIZE_MAX &&
             (source != self ||
              script_fail(script, rule->place, "'%s' depends on itself", node->name));
    }
    for (size_t i = 0; ok && i < rule->source_count; i++)
        rule->covers_itself |= form_holds(form, rule->sources[i], self);
    if (rule->covers_itself && node->format == FORMAT_DECIMAL &&
        rule->stages[0].kind == STAGE_LENGTH)
        boofuzz_warn(script, rule->place, DIFFERS_OWN_DIGITS);
    if (ok)
        node->rule = rule;
}

static bool add_tree(struct form_linker *out, const struct draft *draft, size_t parent,
                     size_t depth, bool in_head);

static const struct draft *padding_of(struct script *script, const struct draft *block) {
    struct draft *pad = SCRIPT_NEW_PASSING(script, struct draft, 1);
    pad->node = (struct node){"padding", NODE_STRING, .place = block->node.place,
                              .padding = block->node.padding, .binary = true};
    pad->rule = SCRIPT_NEW_PASSING(script, struct rule_draft, 1);
    pad->rule->rule = (struct rule){.stages[0].kind = STAGE_PAD,
                                    .stage_count = 1,
                                    .offset = (int64_t)block->modulus,
                                    .place = block->node.place};
    return pad;
}

/* The block that s_repeat() names is the latest one that is complete. */
static const struct draft *repeated_by(struct form_linker *out, const struct draft *choice) {
    struct form so_far = {.nodes = out->nodes.items, .count = out->nodes.len};
    struct suggestion suggestion = {.typed = view_of_text(choice->repeats.text)};
    for (size_t i = so_far.count; i-- > 1 && script_spend(out->script, choice->node.place, 1);)
        if (so_far.nodes[i].end && node_has_name(&so_far, i, choice->repeats.text))
            return out->drafts.items[i];
    for (size_t i = 1; i < so_far.count; i++)
        if (so_far.nodes[i].end && *so_far.nodes[i].name)
            suggest_offer(&suggestion, so_far.nodes[i].name);
    script_fail_unknown(out->script, choice->repeats.place, "earlier block", choice->repeats.text,
                        suggestion.best);
    return NULL;
}

static bool add_children(struct form_linker *out, const struct draft *draft, size_t self,
                         size_t depth, bool in_head) {
    bool ok = true;
    for (const struct child *child = draft->first; child && ok; child = child->next)
        ok = add_tree(out, child->draft, self, depth + 1, in_head);
    if (ok && draft->modulus)
        ok = add_tree(out, padding_of(out->script, draft), self, depth + 1, in_head);
    if (ok && draft->repeats.text) {
        const struct draft *block = repeated_by(out, draft);
        ok = block && add_tree(out, block, self, depth + 1, in_head);
    }
    return ok;
}

static bool lay_out(struct spec_builder *builder, const struct draft *root, size_t depth,
                    struct form *form, struct node **nodes);

static bool make_encoded(struct form_linker *out, const struct draft *block, size_t depth,
                         struct node *field) {
    struct draft plain = {.node = block->node, .first = block->first};
    struct encoding *encoding = SCRIPT_NEW(out->script, struct encoding, 1);
    struct form *form = SCRIPT_NEW(out->script, struct form, 1);
    struct node *nodes;
    *encoding =
        (struct encoding){{block->node.name, .kind = STEP_SEND, .form = form}, block->encoder};
    if (!lay_out(out->builder, &plain, depth + 1, form, &nodes) ||
        !link_finish(out->builder, &encoding->plain, form, nodes))
        return false;
    field->kind = NODE_STRING;
    field->binary = true;
    field->encoding = encoding;
    field->role =
        encoding->plain.head_fields + encoding->plain.content_fields ? ROLE_CONTENT : ROLE_FIXED;

    struct instance instance = {0};
    struct buf bytes = {0};
    instance_default(&instance, &encoding->plain);
    bool ok = instance_encode(field, &instance, &bytes);
    field->initial = literal_of(out->script, field->place, field, value_bytes(buf_view(&bytes)));
    buf_free(&bytes);
    instance_free(&instance);
    return ok;
}

/* An encoder around nothing but a computed field is the last stage of that field's rule, which may
 * then have its sources outside. NULL for any other draft. */
static const struct draft *as_encoded_rule(struct script *script, const struct draft *block) {
    const struct draft *field =
        block->first && block->first == block->last ? block->first->draft : NULL;
    if (!block->encoder.kind || block->depends_on.text || !field || !field->rule ||
        field->rule->rule.encoder.kind)
        return NULL;
    struct draft *encoded = SCRIPT_NEW_PASSING(script, struct draft, 1);
    encoded->node = (struct node){*block->node.name ? block->node.name : field->node.name,
                                  NODE_STRING,
                                  field->node.role ? ROLE_CONTENT : ROLE_FIXED,
                                  .place = block->node.place,
                                  .initial = field->node.initial,
                                  .binary = true,
                                  .bits = 64};
    encoded->rule = SCRIPT_NEW_PASSING(script, struct rule_draft, 1);
    *encoded->rule = *field->rule;
    encoded->rule->rule.encoder = block->encoder;
    struct node *plain = SCRIPT_NEW(script, struct node, 1);
    *plain = field->node;
    encoded->rule->rule.plain = plain;
    return encoded;
}

static bool add_tree(struct form_linker *out, const struct draft *draft, size_t parent,
                     size_t depth, bool in_head) {
    draft = as_encoded_rule(out->script, draft) ?: draft;
    struct node node = draft->node;
    size_t self = out->nodes.len;
    if (depth > SPEC_MAX_DEPTH)
        return script_fail(out->script, node.place, "this is nested deeper than the limit of %d",
                           SPEC_MAX_DEPTH);
    if (self == SPEC_MAX_FIELDS)
        return script_fail(out->script, node.place,
                           "more than the limit of %d fields in one message", SPEC_MAX_FIELDS);
    if (!script_spend(out->script, node.place, 8))
        return false;
    node.parent = (uint16_t)parent;
    if (in_head && draft->fixed_in_head)
        node.role = ROLE_FIXED;
    bool encoded = draft->encoder.kind && !draft->depends_on.text;
    if (encoded && !make_encoded(out, draft, depth, &node))
        return false;
    VEC_PUSH(&out->nodes, node);
    VEC_PUSH(&out->drafts, draft);

    bool ok = true;
    if (draft->encoder.kind && !encoded) { /* the condition goes around the encoded field */
        struct draft *inner = SCRIPT_NEW_PASSING(out->script, struct draft, 1);
        *inner =
            (struct draft){.node = draft->node, .first = draft->first, .encoder = draft->encoder};
        ok = add_tree(out, inner, self, depth, in_head);
    } else if (!encoded) {
        ok = add_children(out, draft, self, depth, in_head || (self && !strcmp(node.name, "HEAD")));
    }
    out->nodes.items[self].end = (uint16_t)out->nodes.len;
    return ok;
}

static void link_condition(struct spec_builder *builder, struct form *form, struct node *block,
                           const struct draft *draft) {
    struct source_location place = draft->depends_on.place;
    size_t self = (size_t)(block - form->nodes);
    size_t index = link_name(builder, form, block->parent, draft->depends_on);
    if (index == SIZE_MAX)
        return;
    const struct node *field = &form->nodes[index];
    if (!node_is_field(field) || form_holds(form, self, index)) {
        script_fail(builder->script, place, "dep= must name a field outside the block");
        return;
    }
    bool several = draft->wanted.kind == VALUE_LIST && draft->wanted.list->len;
    size_t count = several ? draft->wanted.list->len : 1;
    if (!script_spend(builder->script, place, count))
        return;
    struct literal *values = SCRIPT_NEW(builder->script, struct literal, count);
    for (size_t i = 0; i < count; i++)
        values[i] = literal_of(builder->script, place, field,
                               several ? draft->wanted.list->items[i] : draft->wanted);
    struct condition *condition = SCRIPT_NEW(builder->script, struct condition, 1);
    *condition = (struct condition){(uint16_t)index, draft->relation, {values, count}};
    block->condition = condition;
    form->has_conditions = true;
}

/* The child with that name. 0 after an error. */
static size_t find_pick(struct script *script, const struct form *form, size_t choice,
                        struct value pick) {
    const struct node *nodes = form->nodes;
    struct source_location place = nodes[choice].place;
    if (!script_spend(script, place, nodes[choice].end - choice))
        return 0;
    if (pick.kind != VALUE_BYTES)
        return script_fail_value(script, place, pick, "names of alternatives for default=");
    for (size_t child = choice + 1; child < nodes[choice].end; child = nodes[child].end)
        if (view_equals(pick.bytes, view_of_text(nodes[child].name)))
            return child;
    struct suggestion suggestion = {.typed = pick.bytes};
    for (size_t child = choice + 1; child < nodes[choice].end; child = nodes[child].end)
        suggest_offer(&suggestion, nodes[child].name);
    const char *name =
        (const char *)script_keep(script, view_slice(pick.bytes, 0, SPEC_MAX_NAME)).data;
    return script_fail_unknown(script, place, "alternative", name, suggestion.best);
}

static void link_picks(struct script *script, const struct form *form, struct node *choice,
                       struct value given) {
    size_t self = (size_t)(choice - form->nodes);
    if (choice->end == self + 1) {
        script_fail(script, choice->place, "this choice has no alternatives");
        return;
    }
    VEC(uint16_t) picks = {0};
    if (given.kind == VALUE_BYTES && view_equals(given.bytes, view_of_text("*"))) {
        for (size_t child = self + 1; child < choice->end; child = form->nodes[child].end)
            VEC_PUSH(&picks, (uint16_t)child);
    } else if (!value_is_given(given) || value_is_int(given)) { /* the first, so many times */
        while (picks.len <= choice->max &&
               (integer)picks.len < (value_is_int(given) ? given.number : choice->min))
            VEC_PUSH(&picks, (uint16_t)(self + 1));
    } else {
        const struct list *names =
            given.kind == VALUE_LIST ? given.list : &(struct list){.items = &given, .len = 1};
        for (size_t i = 0; i < names->len && i <= choice->max; i++)
            VEC_PUSH(&picks, (uint16_t)find_pick(script, form, self, names->items[i]));
    }
    if (picks.len < choice->min || picks.len > choice->max)
        script_fail(script, choice->place, "default= must give from %d to %d alternatives",
                    choice->min, choice->max);
    choice->picks =
        (const uint16_t *)script_keep(script, view_of(picks.items, picks.len * sizeof(uint16_t)))
            .data;
    choice->pick_count = picks.len;
    VEC_FREE(&picks);
}

static bool lay_out(struct spec_builder *builder, const struct draft *root, size_t depth,
                    struct form *form, struct node **nodes) {
    struct form_linker out = {builder, builder->script, {0}, {0}};
    bool ok = add_tree(&out, root, 0, depth, false);
    form->spec = builder->spec;
    form->count = ok ? out.nodes.len : 0;
    form->nodes = *nodes = SCRIPT_NEW(out.script, struct node, form->count);
    for (size_t i = 0; i < form->count; i++)
        (*nodes)[i] = out.nodes.items[i];
    for (size_t i = 0; i < form->count; i++) {
        const struct draft *draft = out.drafts.items[i];
        if (draft->rule)
            link_rule(builder, form, &(*nodes)[i], draft->rule);
        if (draft->depends_on.text)
            link_condition(builder, form, &(*nodes)[i], draft);
        if (draft->node.kind == NODE_CHOICE)
            link_picks(out.script, form, &(*nodes)[i], draft->picks);
    }
    VEC_FREE(&out.nodes);
    VEC_FREE(&out.drafts);
    return ok;
}

bool link_nodes(struct spec_builder *builder, const struct draft *root, struct form *form,
                struct node **nodes) {
    return lay_out(builder, root, 0, form, nodes);
}

/* Whether the first computed field has to wait for the second. */
static bool waits_for(const struct form *form, size_t first, size_t second) {
    const struct rule *rule = form->nodes[first].rule;
    enum stage_kind kind = rule->stages[0].kind;
    bool measures = kind == STAGE_LENGTH || kind == STAGE_PAD;
    if (first == second || kind == STAGE_COUNT ||
        (measures && node_has_fixed_width(&form->nodes[second])))
        return false;
    bool inside = kind == STAGE_PAD && form_holds(form, form->nodes[first].parent, second);
    for (size_t i = 0; i < rule->source_count; i++)
        inside |= form_holds(form, rule->sources[i], second);
    return inside;
}

enum mark { UNSEEN, UNDER_WAY, RANKED };

static bool rank_rule(struct script *script, struct form *form, size_t index, uint8_t *marks) {
    struct rule *rule = (struct rule *)form->nodes[index].rule; /* link_rule() made it */
    if (!script_spend(script, rule->place, form->count / 4))
        return false;
    marks[index] = UNDER_WAY;
    for (size_t other = 1; other < form->count; other++) {
        if (!form->nodes[other].rule || marks[other] == RANKED || !waits_for(form, index, other))
            continue;
        if (marks[other] == UNDER_WAY)
            return script_fail(script, rule->place, "'%s' and '%s' are computed from each other",
                               form->nodes[index].name, form->nodes[other].name);
        if (!rank_rule(script, form, other, marks))
            return false;
    }
    marks[index] = RANKED;
    rule->rank = (uint16_t)form->rule_count++;
    return true;
}

static void note_field(struct message *message, struct node *nodes, size_t index) {
    const struct node *node = &nodes[index];
    const struct rule *rule = node->rule;
    message->head_fields += node_is_head(node);
    message->content_fields += node->role == ROLE_CONTENT;
    message->has_grammar |= node->role == ROLE_CONTENT && node->grammar;
    if (!rule)
        return;
    message->reads_sent |= rule->origin == FROM_SENT || rule->uses_state;
    message->reads_replies |= rule->origin == FROM_REPLY || rule->uses_state;
    if (rule->stages[0].kind == STAGE_COUNT && rule->stage_count == 1 && rule->source_count == 1 &&
        index < rule->sources[0])
        nodes[rule->sources[0]].counted_by = (uint16_t)index;
    size_t last = index;
    for (size_t i = 0; i < rule->source_count; i++)
        last = MAX(last, (size_t)rule->sources[i]);
    if (rule->stages[0].kind == STAGE_CALL && node_is_head(node) && !rule->uses_state &&
        !rule->covers_itself && last > index)
        nodes[last].told_by = (uint16_t)index;
    if (rule->stages[0].kind == STAGE_LENGTH && rule->source_count == 1 && !rule->uses_state &&
        !rule->plain && index < nodes[rule->sources[0]].end && !nodes[rule->sources[0]].sized_by)
        nodes[rule->sources[0]].sized_by = (uint16_t)index;
}

static bool make_prototype(struct script *script, const struct message *message,
                           struct form *form) {
    struct instance built = {0};
    struct source_location place = form->nodes[0].place;
    bool ok =
        instance_build(&built, message) ||
        script_fail(script, place, "this message is larger than the limit of 1 MB or %d fields",
                    INSTANCE_MAX_PARTS);
    size_t edits = form->has_conditions ? form->count : form->rule_count;
    ok = ok && script_spend(script, place,
                            built.parts.len +
                                (edits + 1) * (built.parts.len + built.bytes.len / 16) / 16);
    if (ok) {
        instance_settle(&built);
        instance_render(&built, NULL);
        struct instance *kept = SCRIPT_NEW(script, struct instance, 1);
        kept->message = message;
        kept->bytes.data = (uint8_t *)script_keep(script, buf_view(&built.bytes)).data;
        kept->bytes.len = built.bytes.len;
        kept->parts.items = SCRIPT_NEW(script, struct part, built.parts.len);
        kept->parts.len = built.parts.len;
        memcpy(kept->parts.items, built.parts.items, built.parts.len * sizeof(struct part));
        form->prototype = kept;
    }
    instance_free(&built);
    return ok;
}

bool link_finish(struct spec_builder *builder, struct message *message, struct form *form,
                 struct node *nodes) {
    uint8_t *marks = SCRIPT_NEW(builder->script, uint8_t, form->count);
    for (size_t i = 1; i < form->count; i++) {
        if (nodes[i].rule && marks[i] == UNSEEN && !rank_rule(builder->script, form, i, marks))
            return false;
        note_field(message, nodes, i);
    }
    return !script_failed(builder->script) && make_prototype(builder->script, message, form);
}
