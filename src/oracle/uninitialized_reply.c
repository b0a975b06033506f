/* A reply changes with what fresh memory was filled with.
 *
 * Under the runtime a conversation always gets the same replies. So it is played with two fills of
 * the heap and the stack, and any difference is due to those. It is also played after another
 * client has sent one of two fillers, which finds what is left in a buffer that is used again.
 * Replies are compared as the description decodes them, so this works inside TLS. */
#include "oracle/oracle.h"
#include "oracle/reply_difference.h"
#include "play/player.h"

#include <inttypes.h>

enum {
    SECOND_FILL = 0x4b,
    /* Plays with each fill that must agree, since another process of the target may bring chance
     * into a reply. */
    CONTROL_PLAYS = 3,
    FIRST_FILLER = 'Q',
    SECOND_FILLER = 'Z',
    FILLER_BYTES = 1024,
};

enum memory_source { FROM_HEAP, FROM_STACK, FROM_OTHER_CLIENT };

/* The evidence's details. */
struct disclosure {
    enum memory_source source;
    struct reply_position position; /* in the conversation itself */
    bool is_verbatim; /* the fill itself is there, and not only something that depends on it */
};

/* The plays of one proof. After a failure, the further ones do nothing. */
struct fill_trial {
    struct player *player;
    const struct observation *seen;
    struct recording first, second, scratch;
    bool failed;
    struct error *err;
};

static void trial_free(struct fill_trial *trial) {
    recording_free(&trial->first);
    recording_free(&trial->second);
    recording_free(&trial->scratch);
}

/* Gives whether the target came through. */
static bool play(struct fill_trial *trial, const struct talk *talk, struct play_options options,
                 struct recording *recording) {
    options.patient = options.at_once = true;
    trial->failed =
        trial->failed || !player_play(trial->player, talk, options, recording, trial->err);
    return !trial->failed && !recording->result.crash;
}

/* Finds the write that brought the byte, or else the last one on its connection. */
static void take_place_of_write(struct fill_trial *trial, const struct talk *talk,
                                struct reply_position position) {
    const unsigned monitors = 1U << MONITOR_FILL | 1U << MONITOR_WRITES | 1U << MONITOR_PLACES;
    const struct result *result = &trial->scratch.result;
    if (!play(trial, talk, (struct play_options){.monitors = monitors}, &trial->scratch) ||
        position.step >= result->step_count)
        return;
    const struct step_result *step = &result->steps[position.step];
    const struct notice *write = NULL;
    for (size_t i = 0, written = 0; i < step->notice_count && written <= position.offset; i++) {
        if (step->notices[i].numbers[0] != position.connection)
            continue;
        write = &step->notices[i];
        written += write->numbers[1];
    }
    evidence_take_place(trial->seen->evidence, write);
}

static void describe_reply(const struct talk *talk, struct reply_position position,
                           struct buf *out) {
    size_t messages = 0;
    for (size_t i = 0; i <= position.step; i++)
        messages += talk->steps.items[i].kind == STEP_SEND;
    buf_printf(out, "What the server sends on connection %u ", position.connection);
    if (messages)
        buf_printf(out, "after message %zu", messages);
    else
        buf_add_text(out, "before the first message");
}

/* Fresh memory */

/* What has a serial below this one gets the second fill. */
static bool play_filled(struct fill_trial *trial, uint32_t serial, struct recording *recording) {
    struct play_options options = {.monitors = 1U << MONITOR_FILL, .aim = {serial, SECOND_FILL}};
    return play(trial, trial->seen->talk, options, recording);
}

static bool plays_like(struct fill_trial *trial, uint32_t serial, const struct recording *model,
                       struct reply_position position) {
    return play_filled(trial, serial, &trial->scratch) &&
           replies_agree_at(&trial->scratch.talk, &model->talk, position);
}

static bool repeats(struct fill_trial *trial, struct reply_position position) {
    for (unsigned i = 0; i < CONTROL_PLAYS; i++)
        if (!plays_like(trial, UINT32_MAX, &trial->second, position) ||
            !plays_like(trial, 0, &trial->first, position))
            return false;
    return true;
}

/* The lowest serial whose fill changes the reply, by bisection. */
static uint32_t find_serial(struct fill_trial *trial, struct reply_position position) {
    uint32_t harmless = 0, harmful = 1;
    while (harmful <= UINT32_MAX / 2 && plays_like(trial, harmful, &trial->first, position)) {
        harmless = harmful;
        harmful *= 2;
    }
    while (harmful - harmless > 1) {
        uint32_t middle = harmless + (harmful - harmless) / 2;
        *(plays_like(trial, middle, &trial->first, position) ? &harmless : &harmful) = middle;
    }
    return harmless;
}

static void describe_block(struct fill_trial *trial, uint32_t serial, bool is_verbatim) {
    struct evidence *evidence = trial->seen->evidence;
    const unsigned monitors = 1U << MONITOR_FILL | 1U << MONITOR_ALLOCATION | 1U << MONITOR_PLACES;
    struct play_options options = {.monitors = monitors, .aim = {serial, FIRST_FILL}};
    play(trial, trial->seen->talk, options, &trial->scratch);
    const struct notice *block = result_find_notice(&trial->scratch.result, MONITOR_ALLOCATION);
    if (!block)
        return;
    evidence_take_place(evidence, block);
    buf_add_text(&evidence->summary, "from the heap");
    buf_printf(&evidence->text,
               "The memory is in a block of %" PRIu64 " bytes, allocated at the stack below.\n",
               block->numbers[0]);
    if (is_verbatim)
        buf_add_text(&evidence->text,
                     "\nTo check it without Backtalk, start the server with\n"
                     "    GLIBC_TUNABLES=glibc.malloc.tcache_count=0:glibc.malloc.perturb=90\n"
                     "or, if it was built with ASan,\n"
                     "    ASAN_OPTIONS=malloc_fill_byte=165:max_malloc_fill_size=1048576\n"
                     "and play the conversation. Those bytes are then \\xa5.\n");
}

static bool find_fresh_memory(struct fill_trial *trial, struct disclosure *found) {
    const struct filled_play first = {&trial->first.talk, FIRST_FILL};
    const struct filled_play second = {&trial->second.talk, SECOND_FILL};
    if (!play_filled(trial, 0, &trial->first) || !play_filled(trial, UINT32_MAX, &trial->second) ||
        !replies_find_change(first.talk, second.talk, 0, &found->position) ||
        !repeats(trial, found->position))
        return false;
    struct reply_position fill;
    found->is_verbatim = replies_find_fill(first, second, found->position.step, &fill) &&
                         fill.step == found->position.step &&
                         fill.connection == found->position.connection;
    if (found->is_verbatim)
        found->position = fill;

    struct evidence *evidence = trial->seen->evidence;
    describe_reply(first.talk, found->position, &evidence->text);
    if (found->is_verbatim) {
        buf_add_text(&evidence->text, " holds memory that was never written.\nIts offsets: ");
        replies_format_fill(first, second, fill, &evidence->text);
    } else {
        buf_printf(&evidence->text,
                   " depends on memory that was never written.\nIt changes at offset %zu",
                   found->position.offset);
    }
    buf_add_text(&evidence->text, ".\n");

    uint32_t serial = find_serial(trial, found->position);
    found->source = serial ? FROM_HEAP : FROM_STACK;
    if (serial) {
        describe_block(trial, serial, found->is_verbatim);
    } else {
        take_place_of_write(trial, trial->seen->talk, found->position);
        buf_add_text(&evidence->summary, "from the stack");
        buf_add_text(&evidence->text, "The memory is on the stack. The reply is sent from the "
                                      "stack below.\n");
    }
    if (!serial || !found->is_verbatim)
        buf_add_text(&evidence->text,
                     "\nTo check it without Backtalk, run the server under "
                     "`valgrind --track-origins=yes`, and play the\nconversation.\n");
    return true;
}

/* What another client has left */

/* What the other client sends. */
struct filler {
    uint8_t first_byte;
    uint8_t byte;
    size_t len;
};

static struct filler filler_of(uint8_t byte) {
    return (struct filler){byte, byte, FILLER_BYTES};
}

static const struct step *last_message(const struct talk *talk) {
    for (size_t i = talk->steps.len; i-- > 0;)
        if (talk->steps.items[i].kind == STEP_SEND && talk->steps.items[i].data.len)
            return &talk->steps.items[i];
    return NULL;
}

/* Another client has the same conversation, but sends filler in place of the last message, and
 * leaves. Gives the index of the step at which the conversation itself begins. */
static size_t add_after_other_client(struct talk *both, const struct talk *talk,
                                     struct filler filler) {
    const struct step *last = last_message(talk);
    both->environment = environment_copy(&talk->environment);
    for (const struct step *step = talk->steps.items; step < last; step++)
        VEC_PUSH(&both->steps, step_copy(step));
    struct buf *message = &talk_add(both, STEP_SEND, last->connection)->data;
    memset(buf_extend(message, filler.len), filler.byte, filler.len);
    message->data[0] = filler.first_byte;
    talk_add_departures(both);

    size_t start = both->steps.len;
    VEC_EACH (step, &talk->steps)
        VEC_PUSH(&both->steps, step_copy(step));
    return start;
}

/* Gives that index, or 0 if the target did not come through. */
static size_t play_after_other_client(struct fill_trial *trial, struct filler filler,
                                      struct recording *recording) {
    struct talk both = {0};
    size_t start = add_after_other_client(&both, trial->seen->talk, filler);
    bool played =
        play(trial, &both, (struct play_options){.monitors = 1U << MONITOR_FILL}, recording);
    talk_free(&both);
    return played && recording->talk.steps.len > start ? start : 0;
}

static bool makes_no_difference(struct fill_trial *trial, struct filler a, struct filler b) {
    struct recording other = {0};
    size_t start = play_after_other_client(trial, a, &trial->scratch);
    bool same =
        start && play_after_other_client(trial, b, &other) &&
        !replies_find_change(&trial->scratch.talk, &other.talk, start, &(struct reply_position){0});
    recording_free(&other);
    return same;
}

/* A server that means to pass messages on shows their first bytes too, and short ones. In a buffer
 * that is used again, the next message has overwritten those. */
static bool is_overwritten(struct fill_trial *trial) {
    size_t len = last_message(trial->seen->talk)->data.len;
    return makes_no_difference(trial, filler_of(FIRST_FILLER),
                               (struct filler){SECOND_FILLER, FIRST_FILLER, FILLER_BYTES}) &&
           makes_no_difference(trial, (struct filler){FIRST_FILLER, FIRST_FILLER, len},
                               (struct filler){SECOND_FILLER, SECOND_FILLER, len});
}

static bool find_leftover(struct fill_trial *trial, struct disclosure *found) {
    const struct filled_play first = {&trial->first.talk, FIRST_FILLER};
    const struct filled_play second = {&trial->second.talk, SECOND_FILLER};
    if (!last_message(trial->seen->talk))
        return false;
    size_t start = play_after_other_client(trial, filler_of(FIRST_FILLER), &trial->first);
    struct reply_position position;
    if (!start || !play_after_other_client(trial, filler_of(SECOND_FILLER), &trial->second) ||
        !replies_find_fill(first, second, start, &position) || !is_overwritten(trial))
        return false;
    *found = (struct disclosure){FROM_OTHER_CLIENT, position, true};
    found->position.step -= start;

    struct evidence *evidence = trial->seen->evidence;
    take_place_of_write(trial, first.talk, position);
    buf_add_text(&evidence->summary, "from another client's message");
    describe_reply(trial->seen->talk, found->position, &evidence->text);
    buf_add_text(&evidence->text, " holds bytes that an earlier client has left in a buffer.\n"
                                  "Their offsets: ");
    replies_format_fill(first, second, position, &evidence->text);
    buf_printf(&evidence->text,
               ".\nThe reply is sent from the stack below.\n\n"
               "To check it without Backtalk, first play the conversation with %d times \"%c\" in "
               "place of its last\nmessage, and hang up. Then play it as it is.\n",
               FILLER_BYTES, FIRST_FILLER);
    return true;
}

static bool prove(struct player *player, const struct observation *seen, bool *proven,
                  struct error *err) {
    struct fill_trial trial = {player, seen, .err = err};
    struct disclosure found = {0};
    *proven = (find_fresh_memory(&trial, &found) || find_leftover(&trial, &found)) &&
              seen->evidence->place;
    seen->evidence->details = ARENA_COPY(&seen->evidence->memory, &found, 1);
    trial_free(&trial);
    return !trial.failed;
}

/* Over real sockets */

/* glibc and ASan can both fill fresh blocks themselves. */
static bool shows_allocators_fill(struct player *player, const struct talk *talk, uint8_t fill,
                                  struct reply_position position) {
    struct executor_config config = *player_config(player);
    struct strings variables = {0};
    for (char *const *pair = config.env; pair && *pair; pair++)
        strings_add(&variables, *pair);
    strings_take(
        &variables,
        xprintf("GLIBC_TUNABLES=glibc.malloc.tcache_count=0:glibc.malloc.perturb=%d", 0xff - fill));
    strings_take(&variables,
                 xprintf("ASAN_OPTIONS=malloc_fill_byte=%d:max_malloc_fill_size=1048576", fill));
    config.env = variables.items;

    struct fill_trial trial = {player_new(&config, player_spec(player)), .err = &(struct error){0}};
    bool shows = play(&trial, talk, (struct play_options){0}, &trial.first) &&
                 replies_have_fill_at((struct filled_play){&trial.first.talk, fill}, position);
    trial_free(&trial);
    player_free(trial.player);
    strings_free(&variables);
    return shows;
}

static bool shows_filler(struct player *player, const struct observation *seen, uint8_t filler,
                         struct reply_position position) {
    struct fill_trial trial = {player, seen, .err = &(struct error){0}};
    size_t start = play_after_other_client(&trial, filler_of(filler), &trial.first);
    position.step += start;
    bool shows =
        start && replies_have_fill_at((struct filled_play){&trial.first.talk, filler}, position);
    trial_free(&trial);
    return shows;
}

static bool shows_unaltered(struct player *player, const struct observation *seen) {
    const struct disclosure *found = seen->evidence->details;
    if (found->source == FROM_OTHER_CLIENT)
        return shows_filler(player, seen, FIRST_FILLER, found->position) &&
               shows_filler(player, seen, SECOND_FILLER, found->position);
    return found->source == FROM_HEAP && found->is_verbatim &&
           shows_allocators_fill(player, seen->talk, FIRST_FILL, found->position) &&
           shows_allocators_fill(player, seen->talk, SECOND_FILL, found->position);
}

const struct oracle oracle_uninitialized_reply = {
    .name = "uninitialized-reply",
    .monitors = 1U << MONITOR_FILL,
    .takes_samples = true,
    .identify = oracle_identify_by_proof,
    .prove = prove,
    .shows_unaltered = shows_unaltered,
    .applies = oracle_applies_to_sockets,
};
