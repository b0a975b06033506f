/* Any text is refused with a place, or read into a conversation whose written form is stable. */
#include "talk/format.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool rewrite(struct view text, struct buf *out, struct error *err) {
    struct talk talk = {0};
    struct talk_notes notes = {0};
    if (!talk_parse("input", text, &talk, &notes, err))
        return false;
    talk_format(&talk, &notes, out);
    talk_free(&talk);
    talk_notes_free(&notes);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct buf once = {0}, twice = {0};
    struct error err = {0};
    if (rewrite(view_of(data, size), &once, &err)) {
        REQUIRE(rewrite(buf_view(&once), &twice, &err));
        REQUIRE(size > TALK_MAX_RECORDED || view_equals(buf_view(&once), buf_view(&twice)));
    } else {
        REQUIRE(err.kind == ERROR_INPUT && strncmp(err.text, "input:", 6) == 0);
    }
    buf_free(&once);
    buf_free(&twice);
    return 0;
}
