/* The state graph: each message's successors and preamble, and paths that cover the edges. */
#include "base/suggest.h"
#include "spec/builder.h"

#include <ctype.h>

struct message_vertex {
    struct message_draft *draft;
    VEC(struct message_vertex *) next;
    struct message_vertex *via; /* the one before it on its shortest way; NULL after the greeting */
    bool reached;
    bool is_root;
    bool before_upgrade;
};

struct message_graph {
    struct spec_builder *builder;
    struct message_vertex *vertices; /* by message index */
    size_t count;
    VEC(struct message_vertex *) order; /* each after its `via` */
    struct map edges;
    /* What brings a new connection to where the messages of each level start. */
    struct message_list after_reopening[SPEC_MAX_LAYERS + 1];
    struct message_list handshakes[TALK_MAX_CONNECTIONS + 1]; /* of the further connections */
};

/* Whether a name looks like a text protocol's command, and not like a slip of the pen. */
static bool is_implied(const struct spec_builder *builder, const char *name) {
    struct suggestion suggestion = {.typed = view_of_text(name)};
    for (const char *at = name; *at; at++)
        if (!isupper((unsigned char)*at))
            return false;
    VEC_EACH (draft, &builder->messages)
        suggest_offer(&suggestion, (*draft)->message.name);
    return *name && !suggestion.best;
}

static void add_text_field(struct script *script, struct draft *parent, const char *text,
                           enum field_role role) {
    struct draft *field = SCRIPT_NEW_PASSING(script, struct draft, 1);
    field->node = (struct node){"",
                                NODE_STRING,
                                role,
                                .place = parent->node.place,
                                .initial.bytes = view_of_text(text),
                                .closed = role != ROLE_CONTENT,
                                .bits = 64};
    draft_adopt(script, parent, field);
}

/* SPFuzz's Figure 4 goes through commands that its Figure 3 leaves out. So in a file that heads its
 * paths with names as that figure does, an undefined command is a line with that word alone. */
void link_implied_messages(struct spec_builder *builder) {
    for (size_t i = 0; builder->headings.len && i < 2 * builder->edges.len; i++) {
        const struct declared_edge *edge = &builder->edges.items[i / 2];
        struct declared_name name = i % 2 ? edge->to : edge->from;
        if (!name.text || builder_find(builder, name.text) ||
            !script_spend(builder->script, name.place, 16 * builder->messages.len) ||
            !is_implied(builder, name.text))
            continue;
        script_warn(builder->script, name.place,
                    "'%s' is not defined, so it is sent as \"%s\\r\\n\"", name.text, name.text);
        struct draft *root = &builder_add_message(builder, name)->root;
        add_text_field(builder->script, root, name.text, ROLE_COMMAND);
        add_text_field(builder->script, root, "", ROLE_CONTENT);
        add_text_field(builder->script, root, "\r\n", ROLE_FIXED);
    }
    VEC_EACH (heading, &builder->headings) {
        struct suggestion end = {.typed = view_of_text(heading->text)};
        suggest_offer(&end, "end");
        if (end.best && !builder_find(builder, heading->text))
            script_fail_unknown(builder->script, heading->place, "name", heading->text, end.best);
        else
            builder_need(builder, *heading, false);
    }
}

static struct message_vertex *vertex_named(struct message_graph *graph, struct declared_name name) {
    struct message_draft *draft = builder_need(graph->builder, name, false);
    return draft ? &graph->vertices[draft->message.index] : NULL;
}

static void add_edge(struct message_graph *graph, struct message_vertex *from,
                     struct message_vertex *to) {
    if (map_add(&graph->edges, from->draft->message.index << 32 | to->draft->message.index, 0))
        VEC_PUSH(&from->next, to);
}

static void add_declared_edges(struct message_graph *graph) {
    VEC_EACH (edge, &graph->builder->edges) {
        struct message_vertex *from = edge->from.text ? vertex_named(graph, edge->from) : NULL;
        struct message_vertex *to = vertex_named(graph, edge->to);
        if (from && to)
            add_edge(graph, from, to);
        else if (to && !edge->from.text)
            to->is_root = true;
    }
}

static void reach(struct message_graph *graph, struct message_vertex *vertex,
                  struct message_vertex *via) {
    if (vertex->reached)
        return;
    vertex->reached = true;
    vertex->via = via;
    VEC_PUSH(&graph->order, vertex);
}

/* Breadth first from the roots. What they do not lead to becomes a root itself, sources first. */
static void search(struct message_graph *graph) {
    bool *entered = xcalloc(graph->count, sizeof *entered);
    for (size_t i = 0; i < graph->count; i++) {
        if (graph->vertices[i].is_root)
            reach(graph, &graph->vertices[i], NULL);
        VEC_EACH (next, &graph->vertices[i].next)
            entered[*next - graph->vertices] = true;
    }
    for (size_t done = 0, i = 0;; i++) {
        for (; done < graph->order.len; done++)
            VEC_EACH (next, &graph->order.items[done]->next)
                reach(graph, *next, graph->order.items[done]);
        if (i == 2 * graph->count)
            break;
        struct message_vertex *vertex = &graph->vertices[i < graph->count ? i : i - graph->count];
        if (vertex->reached || (i < graph->count && entered[i]))
            continue;
        if (graph->builder->edges.len && !vertex->next.len)
            script_warn(graph->builder->script, vertex->draft->root.node.place,
                        "no session.connect() leads to this message, so it is sent first");
        vertex->is_root = true;
        reach(graph, vertex, NULL);
    }
    free(entered);
}

/* The list with one more message. Empty after an error. */
static struct message_list extended(struct message_graph *graph, struct message_list list,
                                    const struct message_vertex *last) {
    struct script *script = graph->builder->script;
    struct source_location place = last->draft->root.node.place;
    if (list.len >= TALK_MAX_STEPS)
        script_fail(script, place, "the way to this message is longer than the limit of %d steps",
                    TALK_MAX_STEPS);
    if (list.len >= TALK_MAX_STEPS || !script_spend(script, place, list.len / 2))
        return (struct message_list){0};
    const struct message **items = SCRIPT_NEW(script, const struct message *, list.len + 1);
    for (size_t i = 0; i < list.len; i++)
        items[i] = list.items[i];
    items[list.len] = &last->draft->message;
    return (struct message_list){items, list.len + 1};
}

static struct message_list way_through(struct message_graph *graph,
                                       const struct message_vertex *vertex) {
    return extended(graph, vertex->draft->message.preamble, vertex);
}

static struct message_list joined(struct message_graph *graph, struct message_list list,
                                  struct message_list more) {
    VEC_EACH (message, &more)
        list = extended(graph, list, &graph->vertices[(*message)->index]);
    return list;
}

/* The list, the message, and the handshakes that the layers need after it. */
static struct message_list onward(struct message_graph *graph, struct message_list list,
                                  const struct message_vertex *last) {
    const struct message_draft *draft = last->draft;
    list = extended(graph, list, last);
    if (draft->message.kind == STEP_OPEN &&
        draft->message.connection == graph->builder->spec->layers[0].connection)
        list = joined(graph, list, graph->after_reopening[draft->form.level]);
    return joined(graph, list, graph->handshakes[draft->secures]);
}

/* Sets the preambles of one level's messages, which start after `entry`. */
static void set_preambles(struct message_graph *graph, size_t level,
                          const struct message_vertex *entry) {
    struct message_list *preambles = xcalloc(graph->count, sizeof *preambles);
    struct message_list start = entry ? way_through(graph, entry) : (struct message_list){0};
    VEC_EACH (at, &graph->order) {
        struct message_vertex *vertex = *at, *via = vertex->via;
        if (vertex->draft->form.level != level)
            continue;
        struct message_list *preamble = &preambles[vertex - graph->vertices];
        if (!via)
            *preamble = start;
        else if (via->draft->form.level == level)
            *preamble = onward(graph, preambles[via - graph->vertices], via);
        else
            *preamble = way_through(graph, via);
        if (!vertex->before_upgrade)
            vertex->draft->message.preamble = *preamble;
    }
    free(preambles);
}

static void add_paths(struct message_graph *graph) {
    struct spec *spec = graph->builder->spec;
    for (struct message_vertex *from = graph->vertices; from < graph->vertices + graph->count;
         from++) {
        VEC_EACH (next, &from->next) {
            if ((*next)->via != from)
                VEC_PUSH(
                    &spec->paths,
                    extended(graph, onward(graph, from->draft->message.preamble, from), *next));
        }
        if (!from->next.len && !from->draft->form.is_further)
            VEC_PUSH(&spec->paths, joined(graph, way_through(graph, from),
                                          graph->handshakes[from->draft->secures]));
    }
}

static void bridge(struct message_graph *graph, struct message_vertex *from, size_t to_level) {
    for (struct message_vertex *to = graph->vertices; to < graph->vertices + graph->count; to++)
        if (to->is_root && to->draft->form.level == to_level)
            add_edge(graph, from, to);
}

/* A carrier that is named after the other description starts at that one's upgrading message. */
static struct message_vertex *find_upgrade(struct message_graph *graph) {
    VEC_EACH (at, &graph->order) {
        if (!builder_starts_layers(graph->builder, (*at)->draft))
            continue;
        for (struct message_vertex *before = *at; before; before = before->via)
            before->before_upgrade = true;
        return *at;
    }
    return NULL;
}

/* The search passes over these messages, since they follow whatever secures their connection. */
static void list_handshakes(struct message_graph *graph) {
    for (struct message_vertex *vertex = graph->vertices; vertex < graph->vertices + graph->count;
         vertex++) {
        struct message_list *handshake = &graph->handshakes[vertex->draft->message.connection];
        vertex->reached = vertex->draft->form.is_further;
        if (vertex->reached)
            *handshake = extended(graph, *handshake, vertex);
    }
}

/* Puts a further connection's handshake between a message and its successors. */
static void link_handshake(struct message_graph *graph, struct message_vertex *start) {
    struct message_vertex *last = start;
    size_t successors = start->next.len;
    VEC_EACH (message, &graph->handshakes[start->draft->secures]) {
        struct message_vertex *vertex = &graph->vertices[(*message)->index];
        if (!vertex->draft->message.preamble.len)
            vertex->draft->message.preamble = way_through(graph, last);
        add_edge(graph, last, vertex);
        last = vertex;
    }
    for (size_t i = 0; i < successors; i++)
        add_edge(graph, last, start->next.items[i]);
}

static struct message_vertex *ready_vertex(struct message_graph *graph, size_t level,
                                           size_t index) {
    const struct spec_builder *builder = graph->builder;
    struct names ready = builder->layers[level].ready;
    bool exists = index < ready.len &&
                  script_spend(builder->script, ready.items[index].place, 16 * graph->count);
    return exists ? vertex_named(graph, ready.items[index]) : NULL;
}

/* Each level starts after the first of the messages that make the one before it ready. */
static void link_carriers(struct message_graph *graph) {
    struct spec *spec = graph->builder->spec;
    struct message_vertex *upgrade = find_upgrade(graph), *entry = upgrade, *ready;
    for (size_t level = 0; level <= spec->carrier_count; level++) {
        bool starts_in_plain = upgrade && level == spec->carrier_count;
        if (entry && !starts_in_plain)
            graph->after_reopening[level] = way_through(graph, entry);
        set_preambles(graph, level, entry);
        entry = level < spec->carrier_count ? ready_vertex(graph, level, 0) : NULL;
    }
    add_paths(graph);
    VEC_EACH (vertex, &graph->order)
        link_handshake(graph, *vertex);
    for (size_t level = 0; level < spec->carrier_count; level++)
        for (size_t i = 0; (ready = ready_vertex(graph, level, i)); i++)
            bridge(graph, ready, level + 1);
    if (!upgrade)
        return;
    bridge(graph, upgrade, 0);
    spec->upgrade.message = &upgrade->draft->message;
    for (size_t i = 0; (ready = ready_vertex(graph, spec->carrier_count - 1, i)); i++)
        spec->upgrade.last_messages = extended(graph, spec->upgrade.last_messages, ready);
}

void link_graph(struct spec_builder *builder) {
    struct message_graph graph = {.builder = builder, .count = builder->spec->messages.len};
    graph.vertices = xcalloc(graph.count, sizeof *graph.vertices);
    VEC_EACH (draft, &builder->messages)
        if (!(*draft)->is_reply)
            graph.vertices[(*draft)->message.index].draft = *draft;
    add_declared_edges(&graph);
    list_handshakes(&graph);
    search(&graph);
    set_preambles(&graph, builder->spec->carrier_count, NULL);
    for (size_t listener = 1; listener <= builder->spec->listener_count; listener++)
        set_preambles(&graph, SPEC_MAX_LAYERS + listener, NULL);
    if (builder->spec->carrier_count)
        link_carriers(&graph);
    else
        add_paths(&graph);

    for (struct message_vertex *vertex = graph.vertices; vertex < graph.vertices + graph.count;
         vertex++) {
        struct message_list *next = &vertex->draft->message.next;
        next->items = SCRIPT_NEW(builder->script, const struct message *, vertex->next.len);
        VEC_EACH (to, &vertex->next)
            next->items[next->len++] = &(*to)->draft->message;
        VEC_FREE(&vertex->next);
    }
    free(graph.vertices);
    VEC_FREE(&graph.order);
    map_free(&graph.edges);
}
