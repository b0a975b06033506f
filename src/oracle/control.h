/* For an oracle's proof: builds and plays control conversations, which differ in one respect from
 * the one that is suspected. After a play has failed, the others do nothing and have no replies, so
 * a proof need only look at what control_end() gives. */
#pragma once

#include "oracle/oracle.h"
#include "play/player.h"
#include "spec/replies.h"

/* Starts zeroed but for the first three members. */
struct control {
    struct player *player;
    const struct talk *seen; /* the suspected conversation, or NULL */
    struct error *err;

    struct monitor_aim aim;     /* for the monitors of the next plays */
    struct talk talk;           /* the one that is being built */
    struct recording recording; /* of the last play */
    bool failed;
};

/* Starts a conversation with the environment of the suspected one, and its first `count` steps. */
void control_begin(struct control *control, size_t count);

/* Appends copies of the suspected conversation's steps, from `first` up to `end`. */
void control_add_steps(struct control *control, size_t first, size_t end);

/* These append messages with their default values. */
void control_add_message(struct control *control, const struct message *message,
                         uint8_t connection);
void control_add_path(struct control *control, struct message_list path);

void control_play(struct control *control, unsigned monitors);

/* Plays it, and gives the first reply to its last step. Needs a description. */
struct first_reply control_ask(struct control *control);

/* Frees it. False, with the error filled in, if the target could not be run. */
bool control_end(struct control *control);
