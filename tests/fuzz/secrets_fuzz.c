/* Whatever stands around a password in a reply, the password is masked. Whatever a conversation
 * holds, it is sealed without the password and opens as it was, or is refused with a reason. */
#include "store/encodings.h"
#include "store/sealing.h"
#include "store/secrets.h"
#include "talk/format.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define PASSWORD "k7Qx-29vmWp4"

static void decode(struct view text) {
    struct decoding decoding = {0};
    for (size_t encoding = 0; encoding < encoding_count(); encoding++) {
        encoding_undo(encoding, text, &decoding);
        REQUIRE(decoding.sources.len == decoding.bytes.len);
        VEC_EACH (source, &decoding.sources)
            REQUIRE(source->start < source->end && source->end <= text.len);
    }
    decoding_free(&decoding);
}

static void mask(struct view reply) {
    struct secrets *secrets = secrets_new();
    struct buf masked = {0};
    secrets_add_password(secrets, "password=" PASSWORD);
    REQUIRE(secrets_mask(secrets, reply, &masked));
    REQUIRE(view_find(buf_view(&masked), view_of_text(PASSWORD)) == SIZE_MAX);
    buf_free(&masked);
    secrets_free(secrets);
}

static void seal_and_open(struct sealer *sealer, struct view message) {
    struct talk talk = {0};
    struct talk_notes notes = {0};
    buf_set(&talk_add(&talk, STEP_SEND, 1)->data, message);
    REQUIRE(sealer_seal(sealer, &talk, &notes));
    REQUIRE(view_find(buf_view(&talk.steps.items[0].data), view_of_text(PASSWORD)) == SIZE_MAX);
    REQUIRE(sealer_open(sealer, "sealed", &talk, &notes, &(struct error){0}));
    REQUIRE(view_equals(buf_view(&talk.steps.items[0].data), message));
    talk_notes_free(&notes);
    talk_free(&talk);
}

static void open_strangers(struct sealer *sealer, struct view text) {
    struct talk talk = {0};
    struct talk_notes notes = {0};
    struct error err = {0};
    if (talk_parse("input", text, &talk, &notes, &err))
        REQUIRE(sealer_open(sealer, "input", &talk, &notes, &err) || *err.text);
    talk_notes_free(&notes);
    talk_free(&talk);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct sealer *sealer; /* its key is slow to make, on purpose */
    if (!sealer) {
        struct strings variables = {0};
        strings_add(&variables, "password=" PASSWORD);
        sealer = sealer_new(&variables);
        strings_free(&variables);
    }
    struct view input = view_of(data, size);
    struct buf with_password = {0};
    buf_add(&with_password, view_slice(input, 0, size / 2));
    buf_add(&with_password, view_of_text(PASSWORD));
    buf_add(&with_password, view_slice(input, size / 2, SIZE_MAX));

    decode(input);
    mask(buf_view(&with_password));
    seal_and_open(sealer, buf_view(&with_password));
    open_strangers(sealer, input);
    buf_free(&with_password);
    return 0;
}
