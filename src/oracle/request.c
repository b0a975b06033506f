#include "oracle/request.h"

#include "base/text.h"

void request_add_lines(struct talk *talk, const struct step *message) {
    struct view rest = buf_view(&message->data);
    size_t first_end = view_find(rest, view_of_text("\n"));
    if (!text_starts_plain(rest) || first_end >= rest.len - 1) {
        VEC_PUSH(&talk->steps, step_copy(message));
        return;
    }
    while (rest.len) {
        size_t end = view_find(rest, view_of_text("\n"));
        bool is_last = end == SIZE_MAX || talk->steps.len + 1 >= TALK_MAX_STEPS;
        struct view line = view_slice(rest, 0, is_last ? rest.len : end + 1);
        buf_set(&talk_add(talk, STEP_SEND, message->connection)->data, line);
        rest = view_slice(rest, line.len, SIZE_MAX);
    }
}

/* Whether the request of this step goes on in the next. A whole message that got no answer may just
 * be a request that needs none, so it must also lack its end. */
static bool is_continued(const struct step *step, bool is_whole_message) {
    struct view bytes = buf_view(&step->data);
    bool lacks_end =
        text_is_plain(bytes) && bytes.len && !view_ends_with(bytes, view_of_text("\n"));
    return step->kind == STEP_SEND && !step->replies.len && (!is_whole_message || lacks_end);
}

size_t request_first_step(const struct talk *played, size_t first_line, size_t last) {
    const struct step *steps = played->steps.items;
    size_t first = last;
    while (first > 0 && last < played->steps.len &&
           steps[first - 1].connection == steps[last].connection &&
           is_continued(&steps[first - 1], first - 1 < first_line))
        first--;
    return first;
}
