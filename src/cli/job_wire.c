#include "cli/job_wire.h"

#include "base/reader.h"

void packet_begin(struct buf *packet) {
    packet->len = 0;
    buf_extend(packet, sizeof(struct packet_head));
}

void packet_seal(struct buf *packet, struct packet_head head) {
    head.len = packet->len - sizeof head;
    memcpy(packet->data, &head, sizeof head);
}

bool packet_take(struct view *rest, struct packet_head *head, struct view *body) {
    struct reader reader = {*rest};
    if (!reader_copy(&reader, head, sizeof *head) || !reader_take(&reader, head->len, body))
        return false;
    *rest = reader.rest;
    return true;
}

void packet_add_crash(struct buf *packet, const struct oracle *oracle,
                      const struct result *result) {
    size_t row = 0;
    while (oracle_at(row) != oracle)
        row++;
    buf_add(packet, view_of(&row, sizeof row));
    const struct crash *crash = result->crash ? result->crash : &(struct crash){0};
    buf_add(packet, view_of(result, sizeof *result));
    buf_add(packet, view_of(crash, sizeof *crash));
    const struct view views[] = {crash->stack, crash->maps, crash->report, crash->output};
    for (size_t i = 0; i < COUNT_OF(views); i++)
        buf_add(packet, views[i]);
}

const struct oracle *packet_take_crash(struct view *body, struct result *result,
                                       struct crash *crash) {
    struct reader reader = {*body};
    size_t row = 0;
    REQUIRE(reader_copy(&reader, &row, sizeof row));
    REQUIRE(reader_copy(&reader, result, sizeof *result));
    REQUIRE(reader_copy(&reader, crash, sizeof *crash));
    struct view *views[] = {&crash->stack, &crash->maps, &crash->report, &crash->output};
    for (size_t i = 0; i < COUNT_OF(views); i++)
        REQUIRE(reader_take(&reader, views[i]->len, views[i]));
    result->crash = result->crash ? crash : NULL;
    result->steps = NULL;
    result->step_count = 0;
    *body = reader.rest;
    return oracle_at(row);
}
