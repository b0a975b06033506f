/* A message costs processor time or memory out of all proportion to the bytes that were sent, or
 * costs far more than twice as much as one of half its length.
 *
 * This is a matter of degree, and time varies. So each cost is the least of some plays, and a
 * finding that is checked again has to reach only half of each limit. Otherwise minimising would
 * leave a case just at the limit, which the next replay would pass. */
#include "oracle/control.h"
#include "oracle/request.h"
#include "spec/form.h"

#include <inttypes.h>

enum {
    PLAYS = 2,
    /* Twice the bytes cost twice as much where all is well, and four times for a square. A far
     * cheaper half has only been refused. */
    LEAST_GROWTH = 3,
    MOST_GROWTH = 32,
};

static void format_time(struct buf *out, uint64_t ns) {
    buf_printf(out, "%" PRIu64 " ms", ns / 1000000);
}

static void format_memory(struct buf *out, uint64_t bytes) {
    buf_printf(out, "%" PRIu64 " MB", bytes >> 20);
}

static const struct resource {
    const char *name;
    void (*format)(struct buf *out, uint64_t amount);
    uint64_t notable;  /* from here on, growth is looked at */
    uint64_t large;    /* and from here on, proportion */
    uint64_t per_byte; /* that is out of all proportion */
} resources[] = {
    [COST_TIME] = {"processor time", format_time, 50000000, 250000000, 100000},
    [COST_MEMORY] = {"memory", format_memory, 32 << 20, 64 << 20, 4096},
};

static uint64_t limit(const struct observation *seen, uint64_t full) {
    return seen->is_lenient ? full / 2 : full;
}

/* The first message that costs a notable amount, or SIZE_MAX. */
static size_t find_costly_step(const struct observation *seen, enum cost_number resource) {
    for (size_t i = 0; i < seen->result->step_count; i++)
        if (seen->talk->steps.items[i].kind == STEP_SEND &&
            step_result_cost(&seen->result->steps[i], resource) >=
                limit(seen, resources[resource].notable))
            return i;
    return SIZE_MAX;
}

static bool suspect(const struct observation *seen) {
    return find_costly_step(seen, COST_TIME) != SIZE_MAX ||
           find_costly_step(seen, COST_MEMORY) != SIZE_MAX;
}

/* Of the last step of the control's conversation. */
static uint64_t measure(struct control *control, enum cost_number resource) {
    const struct result *result = &control->recording.result;
    size_t last = control->talk.steps.len - 1;
    uint64_t least = UINT64_MAX;
    for (int i = 0; i < PLAYS; i++) {
        control_play(control, 1U << MONITOR_COSTS);
        least =
            MIN(least,
                last < result->step_count ? step_result_cost(&result->steps[last], resource) : 0);
    }
    return least;
}

static void cut_middle_half(struct buf *bytes) {
    buf_splice(bytes, bytes->len / 4, bytes->len / 2, 0);
}

/* A described message loses half of its longest field, and keeps its lengths right. */
static void halve(const struct spec *spec, struct step *step) {
    struct instance instance = {0};
    size_t longest = 0;
    bool is_described = spec && instance_from_step(&instance, spec, step);
    for (size_t i = 1; is_described && i < instance.parts.len; i++)
        if (node_is_field(instance_node(&instance, i)) &&
            2 * instance.parts.items[i].len > step->data.len)
            longest = i;
    if (longest) {
        struct buf field = {0};
        buf_set(&field, instance_bytes_of(&instance, longest));
        cut_middle_half(&field);
        instance_set_bytes(&instance, longest, buf_view(&field));
        instance_render(&instance, NULL);
        instance_to_step(&instance, step);
        buf_free(&field);
    } else {
        cut_middle_half(&step->data);
        step_forget_name(step);
    }
    instance_free(&instance);
}

/* In a stream, one message may hold several requests, or only the end of one. Gives the step that
 * begins the costly one. */
static const struct step *find_request(struct control *control, size_t index,
                                       enum cost_number resource) {
    const struct step *message = &control->seen->steps.items[index];
    const struct target_info *target = player_target(control->player);
    if (!target->listener_count || !transport_is_stream(target->listeners[0].transport))
        return message;
    control_begin(control, index);
    request_add_lines(&control->talk, message);
    if (control->talk.steps.len > index + 1)
        control_play(control, 1U << MONITOR_COSTS);

    const struct result *result = &control->recording.result;
    size_t costly = index;
    for (size_t i = MIN(result->step_count, control->talk.steps.len); i-- > index;)
        if (step_result_cost(&result->steps[i], resource) >= resources[resource].notable / 2)
            costly = i;
    size_t first = request_first_step(&control->recording.talk, index, costly);
    return first == index ? message : &control->talk.steps.items[first];
}

static void add_cost(struct buf *out, const struct resource *resource, const struct step *step,
                     uint64_t cost) {
    buf_printf(out, "%zu bytes, and takes ", step->data.len);
    resource->format(out, cost);
    buf_printf(out, " of %s.\n", resource->name);
}

static bool is_exhausting(struct control *control, const struct observation *seen,
                          enum cost_number number) {
    const struct resource *resource = &resources[number];
    size_t index = find_costly_step(seen, number);
    if (index == SIZE_MAX)
        return false;
    control_begin(control, index + 1);
    uint64_t cost = measure(control, number), half_cost = 0;
    if (cost < limit(seen, resource->notable))
        return false;
    uint64_t out_of_proportion = resource->per_byte * talk_bytes_sent(&control->talk);
    if (cost < limit(seen, MAX(resource->large, out_of_proportion))) {
        halve(seen->spec, &control->talk.steps.items[index]);
        half_cost = measure(control, number);
        if (cost < LEAST_GROWTH * half_cost || cost > MOST_GROWTH * half_cost)
            return false;
    }

    const struct step *step = &seen->talk->steps.items[index];
    struct evidence *evidence = seen->evidence;
    buf_printf(&evidence->text, "The message of step %zu has ", index);
    add_cost(&evidence->text, resource, step, cost);
    if (half_cost) {
        buf_add_text(&evidence->text, "The cost grows faster than the message. Cut down, it has ");
        add_cost(&evidence->text, resource, &control->talk.steps.items[index], half_cost);
    }
    buf_add(&evidence->signature, step_kind_of_message(find_request(control, index, number)));
    buf_printf(&evidence->signature, " takes too much %s", resource->name);
    buf_set(&evidence->summary, buf_view(&evidence->signature));
    return true;
}

/* Filling memory takes time too, so memory comes first. */
static bool prove(struct player *player, const struct observation *seen, bool *proven,
                  struct error *err) {
    struct control control = {player, seen->talk, err};
    *proven = is_exhausting(&control, seen, COST_MEMORY) ||
              (find_costly_step(seen, COST_MEMORY) == SIZE_MAX &&
               is_exhausting(&control, seen, COST_TIME));
    return control_end(&control);
}

static void identify(const struct observation *seen, struct symbolizer *symbolizer,
                     struct bug *bug) {
    const struct step *last = NULL;
    VEC_EACH (step, &seen->talk->steps)
        last = step->kind == STEP_SEND ? step : last;
    if (seen->evidence)
        oracle_identify_by_proof(seen, symbolizer, bug);
    else
        bug_name_by(bug, step_kind_of_message(last));
}

const struct oracle oracle_resource_exhaustion = {
    .name = "resource-exhaustion",
    .judges_policy = true,
    .off_by_default = true,
    .monitors = 1U << MONITOR_COSTS,
    .suspect = suspect,
    .identify = identify,
    .prove = prove,
};
