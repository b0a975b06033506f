/* A client that has not logged in makes the server set much memory aside, as by announcing a long
 * message that it never sends.
 *
 * What a user may ask for is a matter of policy, but no server means to give that to anyone who can
 * connect. Memory that is freed within the step does not count, since hashing a password takes much
 * on purpose. Nor does what a second such client shares with the first. */
#include "oracle/control.h"

#include <inttypes.h>

static const struct notice *large_blocks_of(const struct result *result, size_t step) {
    const struct notice *notice =
        step < result->step_count
            ? step_result_find_notice(&result->steps[step], MONITOR_KEPT_BLOCKS)
            : NULL;
    return notice && notice->numbers[KEPT_BYTES] >= KEPT_LARGE_BYTES ? notice : NULL;
}

static bool has_any_login(const struct spec *spec, const struct logins *logins,
                          uint8_t connection) {
    for (size_t i = 0; spec_requirement(spec, i); i++)
        if (logins_have(logins, i, connection))
            return true;
    return false;
}

/* Whether the client of that step has no login, not even by the step's own replies. The silence
 * after it is no sign of one, since the server is waiting for the rest of the message. */
static bool is_from_stranger(const struct observation *seen, size_t index) {
    struct logins logins = seen->logins;
    struct talk answered = {0};
    for (size_t i = 0; i <= index; i++)
        VEC_PUSH(&answered.steps, step_copy(&seen->talk->steps.items[i]));
    result_record_replies(seen->result, answered.steps.items, answered.steps.len);
    for (size_t i = 0; i <= index; i++)
        if (i < index || answered.steps.items[i].replies.len)
            logins_observe(seen->spec, &logins, &answered.steps.items[i]);
    talk_free(&answered);
    return !has_any_login(seen->spec, &logins, seen->talk->steps.items[index].connection);
}

/* The first message of a stranger that leaves large blocks, or SIZE_MAX. */
static size_t find_costly_message(const struct observation *seen) {
    for (size_t i = 0; i < seen->result->step_count; i++)
        if (large_blocks_of(seen->result, i) && seen->talk->steps.items[i].kind == STEP_SEND &&
            is_from_stranger(seen, i))
            return i;
    return SIZE_MAX;
}

static bool suspect(const struct observation *seen) {
    return spec_requirement(seen->spec, 0) && find_costly_message(seen) != SIZE_MAX;
}

/* Appends what the client of that step has done up to it, as done by a new one. */
static void add_second_client(struct control *control, size_t last) {
    const struct step *steps = control->seen->steps.items;
    uint8_t first_client = steps[last].connection;
    uint8_t second_client = TALK_MAX_CONNECTIONS - (first_client == TALK_MAX_CONNECTIONS);
    for (size_t i = 0; i <= last; i++) {
        if (steps[i].connection != first_client)
            continue;
        control_add_steps(control, i, i + 1);
        control->talk.steps.items[control->talk.steps.len - 1].connection = second_client;
    }
}

/* Whether the heap has gained about that much since the step, as far as that can be seen. It has
 * not if the second client's memory only takes the place of the first's. */
static bool heap_has_gained(const struct result *result, size_t since, uint64_t bytes) {
    const struct notice *before = step_result_find_notice(&result->steps[since], MONITOR_HEAP_SIZE);
    const struct notice *after =
        step_result_find_notice(&result->steps[result->step_count - 1], MONITOR_HEAP_SIZE);
    return !before || !after ||
           (int64_t)(after->numbers[0] - before->numbers[0]) >= (int64_t)bytes / 2;
}

static bool is_guarded_step(const struct observation *seen, size_t index) {
    return requirement_guarding(seen->spec, &seen->talk->steps.items[index]);
}

static void describe(const struct observation *seen, size_t index, uint64_t bytes) {
    bool is_guarded = is_guarded_step(seen, index);
    struct evidence *evidence = seen->evidence;
    buf_printf(&evidence->summary, "%" PRIu64 " MB for each client%s", bytes >> 20,
               is_guarded ? ", for a message that needs a login" : "");
    buf_printf(&evidence->text,
               "The client of step %zu has not logged in. For its %zu bytes the server allocates "
               "%" PRIu64 " MB,\nand keeps them while it waits. A second client gets as much "
               "again.\n%s\n"
               "To check it without Backtalk, play the conversation on several connections and "
               "leave them open.\nWatch VmSize in the server's /proc/PID/status.\n",
               index, seen->talk->steps.items[index].data.len, bytes >> 20,
               is_guarded ? "The message needs a login, so the server could refuse it unread.\n"
                          : "");
}

static bool prove(struct player *player, const struct observation *seen, bool *proven,
                  struct error *err) {
    size_t index = find_costly_message(seen);
    struct control control = {player, seen->talk, err};
    const struct result *result = &control.recording.result;
    control_begin(&control, index + 1);
    add_second_client(&control, index);
    /* Serials count the blocks of other processes only while the allocation monitor is on. */
    const unsigned monitors = 1U << MONITOR_KEPT_BLOCKS | 1U << MONITOR_ALLOCATION;
    control_play(&control, monitors | 1U << MONITOR_HEAP_SIZE);
    const struct notice *kept = large_blocks_of(result, control.talk.steps.len - 1);
    *proven = kept && heap_has_gained(result, index, kept->numbers[KEPT_BYTES]);
    if (*proven) {
        describe(seen, index, kept->numbers[KEPT_BYTES]);
        control.aim.serial = (uint32_t)kept->numbers[KEPT_LARGEST];
        control_play(&control, monitors | 1U << MONITOR_PLACES);
        evidence_take_place(seen->evidence, result_find_notice(result, MONITOR_ALLOCATION));
    }
    return control_end(&control);
}

/* Before the proof, the result is of only the last steps, and so does not tell which was costly. */
static bool stranger_sends_guarded_message(const struct observation *seen) {
    struct logins logins = {0};
    VEC_EACH (step, &seen->talk->steps) {
        logins_observe(seen->spec, &logins, step);
        if (!has_any_login(seen->spec, &logins, step->connection) &&
            requirement_guarding(seen->spec, step))
            return true;
    }
    return false;
}

static uint64_t site_of_large_blocks(const struct result *result) {
    for (size_t i = 0; i < result->step_count; i++)
        if (large_blocks_of(result, i))
            return large_blocks_of(result, i)->numbers[KEPT_SITE];
    return 0;
}

/* One allocation may have two faults, with different remedies: it lacks a limit for the login's own
 * messages, and it is made for those that should be refused at once. */
static void identify(const struct observation *seen, struct symbolizer *symbolizer,
                     struct bug *bug) {
    bool is_guarded = seen->evidence ? is_guarded_step(seen, find_costly_message(seen))
                                     : stranger_sends_guarded_message(seen);
    struct buf signature = {0};
    if (seen->evidence)
        oracle_identify_by_proof(seen, symbolizer, bug);
    else
        buf_printf(&signature, "%" PRIu64 " ", site_of_large_blocks(seen->result));
    buf_printf(&signature, "%s %d", bug->name, is_guarded);
    bug_name_by(bug, buf_view(&signature));
    bug->named_by_place = false;
    buf_free(&signature);
}

static const char *obstacle(struct player *player) {
    if (!spec_requirement(player_spec(player), 0))
        return "No description has an s_require() rule. Give one with -p.";
    return NULL;
}

const struct oracle oracle_memory_before_login = {
    .name = "memory-before-login",
    .judges_policy = true,
    .monitors = 1U << MONITOR_KEPT_BLOCKS,
    .suspect = suspect,
    .identify = identify,
    .prove = prove,
    .applies = oracle_applies_to_sockets,
    .obstacle = obstacle,
};
