/* A client stops reading and goes on sending, and the server piles up the replies without limit.
 *
 * Any server may queue some replies, and some messages store data by design. So the proof sends one
 * message over and over. The heap must go on growing past any usual limit, in messages as well as
 * in bytes, and must not do so for a client that reads. */
#include "oracle/control.h"

#include <inttypes.h>

enum {
    /* A queue is unlimited once it has passed both of these. */
    ENOUGH_REPEATS = 16384,
    ENOUGH_BYTES = 32 << 20,

    /* The repeats rise by this factor, so that most suspicions fail cheaply. */
    FIRST_REPEATS = 64,
    REPEATS_FACTOR = 16,

    /* What a proof may take. */
    MOST_BYTES = 256 << 20,
    MOST_REPEATS = 1 << 21,
    MOST_SENT = 32 << 20,
    BURSTS = 64, /* steps, each with an equal part of the repeats */
};

static bool is_fault(const struct step *step, enum fault_kind kind) {
    return step->kind == STEP_FAULT && step->fault.kind == kind;
}

/* The step at which the client of that message has stopped reading, or SIZE_MAX if it reads. */
static size_t find_stall(const struct talk *talk, size_t message) {
    const struct step *steps = talk->steps.items;
    for (size_t i = message; i-- > 0;)
        if (steps[i].connection == steps[message].connection && steps[i].kind != STEP_SEND &&
            steps[i].kind != STEP_WAIT && !is_fault(&steps[i], FAULT_PIECES))
            return is_fault(&steps[i], FAULT_STALL) ? i : SIZE_MAX;
    return SIZE_MAX;
}

static bool is_unread_message(const struct talk *talk, size_t index) {
    const struct step *step = &talk->steps.items[index];
    return step->kind == STEP_SEND && step->data.len && find_stall(talk, index) != SIZE_MAX;
}

/* A message that is sent a second time without reading, and leaves blocks behind; or SIZE_MAX. */
static size_t find_growing_repeat(const struct observation *seen) {
    const struct step *steps = seen->talk->steps.items;
    for (size_t i = 1; i < seen->result->step_count; i++)
        if (step_result_find_notice(&seen->result->steps[i], MONITOR_KEPT_BLOCKS) &&
            view_equals(buf_view(&steps[i].data), buf_view(&steps[i - 1].data)) &&
            is_unread_message(seen->talk, i))
            return i;
    return SIZE_MAX;
}

/* A queue that grows in large blocks may show nothing in a short conversation. The fuzzing loop can
 * afford to miss that, but a replay would pass a bug that is not fixed. */
static size_t find_message(const struct observation *seen) {
    size_t found = find_growing_repeat(seen);
    for (size_t i = seen->result->step_count; found == SIZE_MAX && seen->evidence && i-- > 0;)
        if (is_unread_message(seen->talk, i))
            found = i;
    return found;
}

static bool suspect(const struct observation *seen) {
    return seen->result->outcome == OUTCOME_IDLE && !replies_may_queue(seen->spec) &&
           find_message(seen) != SIZE_MAX;
}

/* What the heap has gained. */
struct growth {
    bool is_known; /* false if the play has ended early */
    int64_t in_all;
    int64_t in_second_half;
};

static int64_t heap_size_after(const struct result *result, size_t step) {
    const struct notice *notice = step_result_find_notice(&result->steps[step], MONITOR_HEAP_SIZE);
    return notice ? (int64_t)notice->numbers[0] : 0;
}

/* Plays the conversation up to the message, and then the repeats, which BURSTS must divide. */
static struct growth flood(struct control *control, size_t message, uint64_t repeats, bool reads) {
    const struct step *repeated = &control->seen->steps.items[message];
    control_begin(control, message + 1);
    if (reads)
        control->talk.steps.items[find_stall(control->seen, message)].fault.kind = FAULT_RESUME;
    for (size_t i = 0; i < BURSTS; i++) {
        struct step *burst = talk_add(&control->talk, STEP_SEND, repeated->connection);
        for (uint64_t k = 0; k < repeats / BURSTS; k++)
            buf_add(&burst->data, buf_view(&repeated->data));
    }
    control_play(control, 1U << MONITOR_HEAP_SIZE);

    const struct result *result = &control->recording.result;
    if (result->outcome != OUTCOME_IDLE || result->step_count < control->talk.steps.len)
        return (struct growth){0};
    int64_t size = heap_size_after(result, message + BURSTS);
    return (struct growth){true, size - heap_size_after(result, message),
                           size - heap_size_after(result, message + BURSTS / 2)};
}

/* A buffer that doubles gains half of its size in the second half, as a list does. */
static bool keeps_growing(struct growth growth, uint64_t repeats) {
    return growth.in_all >= (int64_t)repeats && 4 * growth.in_second_half >= growth.in_all;
}

/* The next number of repeats, or 0 if the proof would take too much. */
static uint64_t more_repeats(uint64_t repeats, uint64_t bytes, size_t message_len) {
    uint64_t needed = MAX(ENOUGH_BYTES * repeats / bytes / 8 * 9, (uint64_t)ENOUGH_REPEATS);
    needed = MAX(needed, repeats + repeats / 2) / BURSTS * BURSTS;
    if (needed > MOST_REPEATS || needed * message_len > MOST_SENT ||
        needed * bytes / repeats > MOST_BYTES)
        return 0;
    return repeats < ENOUGH_REPEATS ? repeats * REPEATS_FACTOR : needed;
}

static bool needs_unread_replies(struct growth unread, struct growth read) {
    return read.is_known && 4 * read.in_second_half <= unread.in_second_half;
}

static void describe(const struct observation *seen, size_t message, uint64_t repeats,
                     uint64_t bytes) {
    struct evidence *evidence = seen->evidence;
    buf_printf(&evidence->summary, "%" PRIu64 " bytes for each unread reply to ", bytes / repeats);
    buf_add_text(&evidence->summary, seen->talk->steps.items[message].name ?: "a message");
    buf_printf(&evidence->text,
               "The client stops reading, and sends the message of step %zu another %" PRIu64
               " times.\nThe server then holds %" PRIu64 " MB more, and is still taking messages. "
               "It does not keep that memory\nfor a client that reads.\n\n"
               "To check it without Backtalk, send that message in a loop and never read. Watch "
               "the server's\nmemory with `top`.\n",
               message, repeats, bytes >> 20);
}

static bool is_unlimited(struct control *control, const struct observation *seen, size_t message) {
    size_t message_len = seen->talk->steps.items[message].data.len;
    for (uint64_t repeats = FIRST_REPEATS; repeats;) {
        struct growth unread = flood(control, message, repeats, false);
        if (!keeps_growing(unread, repeats))
            return false;
        if (repeats <= ENOUGH_REPEATS &&
            !needs_unread_replies(unread, flood(control, message, repeats, true)))
            return false;
        if (repeats >= ENOUGH_REPEATS && unread.in_all >= ENOUGH_BYTES) {
            describe(seen, message, repeats, (uint64_t)unread.in_all);
            return true;
        }
        repeats = more_repeats(repeats, (uint64_t)unread.in_all, message_len);
    }
    return false;
}

static bool prove(struct player *player, const struct observation *seen, bool *proven,
                  struct error *err) {
    struct control control = {player, seen->talk, err};
    *proven = is_unlimited(&control, seen, find_message(seen));
    return control_end(&control);
}

static bool heap_can_be_measured(struct player *player) {
    struct control control = {player, NULL, &(struct error){0}};
    control_begin(&control, 0);
    talk_add(&control.talk, STEP_WAIT, 0);
    control_play(&control, 1U << MONITOR_HEAP_SIZE);
    const struct result *result = &control.recording.result;
    bool can = result->outcome != OUTCOME_IDLE || result_find_notice(result, MONITOR_HEAP_SIZE);
    return !control_end(&control) || can;
}

static const char *obstacle(struct player *player) {
    if (replies_may_queue(player_spec(player)))
        return "The description says that a server queues any number of replies.";
    if (!heap_can_be_measured(player))
        return "The server's heap cannot be measured. Build it with glibc's malloc(), or with "
               "AddressSanitizer.";
    return NULL;
}

/* One queue mostly serves every message and a proof takes seconds, so all have the same name. */
const struct oracle oracle_reply_backlog = {
    .name = "reply-backlog",
    .judges_policy = true,
    .monitors = 1U << MONITOR_KEPT_BLOCKS,
    .suspect = suspect,
    .prove = prove,
    .applies = oracle_applies_to_sockets,
    .obstacle = obstacle,
};
