/* Any file is refused, or gives conversations that can be written in every format and read back. */
#include "base/file.h"
#include "talk/export.h"
#include "talk/seeds.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_seed(struct seed *seed) {
    struct buf out = {0};
    struct talk again = {0};
    seed_split_text(seed);
    talk_format(&seed->talk, NULL, &out);
    REQUIRE(talk_parse("written", buf_view(&out), &again, NULL, &(struct error){0}));
    REQUIRE(again.steps.len == seed->talk.steps.len);
    export_pcap(&again, &(struct endpoint){TRANSPORT_TCP, 21, ""}, &out);
    export_python(&again, &(struct script_plan){.title = ""}, &out);
    talk_free(&again);
    buf_free(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char path[32];
    int fd = memfd_create("seed", 0);
    REQUIRE(fd >= 0 && file_write_all(fd, view_of(data, size)));
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);

    struct seeds seeds = {0};
    struct error err = {0};
    REQUIRE(seeds_load(&seeds, path, &err) ? seeds.list.len > 0 : err.kind == ERROR_INPUT);
    VEC_EACH (seed, &seeds.list)
        check_seed(seed);
    seeds_free(&seeds);
    close(fd);
    return 0;
}
