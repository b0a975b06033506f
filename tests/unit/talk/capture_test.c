#include "base/rng.h"
#include "scratch.h"
#include "talk/export.h"
#include "talk/seeds.h"

static const char conversation[] = "< \"hi\\n\"\n> \"where\\n\"\n< \"at 4000\\n\"\n"
                                   "open 2 tcp:4000\n>2 \"data\\n\"\nclose 2\n> \"bye\\n\"\nreset";

static struct buf make_capture(uint64_t *hash) {
    struct talk talk = {0};
    struct buf file = {0};
    assert_true(talk_parse("", view_of_text(conversation), &talk, NULL, &(struct error){0}));
    export_pcap(&talk, &(struct endpoint){TRANSPORT_TCP, 21, ""}, &file);
    *hash = talk_hash(&talk);
    talk_free(&talk);
    return file;
}

static bool load(struct view file, struct seeds *seeds) {
    struct error err = {0};
    assert_true(file_replace("in.pcap", file, &err));
    bool ok = seeds_load(seeds, "in.pcap", &err);
    assert_true(ok ? seeds->list.len > 0 : strstr(err.text, "in.pcap") != NULL);
    return ok;
}

static void a_longer_part_never_gives_less(void **state) {
    uint64_t hash, last_hash = 0;
    struct buf file = make_capture(&hash);
    size_t steps = 0;
    for (size_t len = file.len % 7; len <= file.len; len += 7) {
        struct seeds seeds = {0};
        bool ok = load(view_of(file.data, len), &seeds);
        assert_true(ok ? seeds.list.items[0].talk.steps.len >= steps : steps == 0);
        if (ok) {
            steps = seeds.list.items[0].talk.steps.len;
            last_hash = talk_hash(&seeds.list.items[0].talk);
        }
        seeds_free(&seeds);
    }
    assert_int_equal(last_hash, hash);
    buf_free(&file);
}

static void damage_gives_conversations_or_an_error(void **state) {
    struct rng rng = {1};
    size_t loaded = 0;
    for (int round = 0; round < 100; round++) {
        uint64_t hash;
        struct buf file = make_capture(&hash);
        struct seeds seeds = {0};
        for (int i = 0; i < 8; i++)
            file.data[rng_below(&rng, file.len)] ^= (uint8_t)rng_next(&rng);
        loaded += load(buf_view(&file), &seeds);
        seeds_free(&seeds);
        buf_free(&file);
    }
    assert_in_range(loaded, 30, 99);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_longer_part_never_gives_less),
        SCRATCH_TEST(damage_gives_conversations_or_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
