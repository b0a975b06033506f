#include "oracle/control.h"

#include "spec/instance.h"

void control_begin(struct control *control, size_t count) {
    talk_free(&control->talk);
    if (control->seen)
        control->talk.environment = environment_copy(&control->seen->environment);
    control_add_steps(control, 0, count);
}

void control_add_steps(struct control *control, size_t first, size_t end) {
    for (size_t i = first; i < end; i++)
        VEC_PUSH(&control->talk.steps, step_copy(&control->seen->steps.items[i]));
}

void control_add_message(struct control *control, const struct message *message,
                         uint8_t connection) {
    message_to_step(message, talk_add(&control->talk, STEP_SEND, connection));
}

void control_add_path(struct control *control, struct message_list path) {
    VEC_EACH (message, &path)
        control_add_message(control, *message, (*message)->connection);
}

void control_play(struct control *control, unsigned monitors) {
    const struct play_options options = {
        .patient = true, .monitors = monitors, .aim = control->aim};
    control->failed = control->failed || !player_play(control->player, &control->talk, options,
                                                      &control->recording, control->err);
    if (control->failed)
        recording_begin(&control->recording, NULL, 0);
}

struct first_reply control_ask(struct control *control) {
    control_play(control, 0);
    const struct talk *played = &control->recording.talk;
    if (played->steps.len < control->talk.steps.len)
        return (struct first_reply){.class = "closed"};
    return reply_first(player_spec(control->player), &played->steps.items[played->steps.len - 1]);
}

bool control_end(struct control *control) {
    talk_free(&control->talk);
    recording_free(&control->recording);
    return !control->failed;
}
