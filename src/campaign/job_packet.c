#include "campaign/job_packet.h"

#include "base/reader.h"
#include "talk/format.h"

void job_packet_begin(struct buf *packet) {
    packet->len = 0;
    buf_extend(packet, sizeof(struct job_packet_head));
}

void job_packet_seal(struct buf *packet, enum job_packet_kind kind, uint32_t sender) {
    struct job_packet_head head = {kind, sender, packet->len - sizeof head};
    memcpy(packet->data, &head, sizeof head);
}

bool job_packet_take(struct view *rest, struct job_packet_head *head, struct view *body) {
    struct reader reader = {*rest};
    if (!reader_copy(&reader, head, sizeof *head) || !reader_take(&reader, head->len, body))
        return false;
    *rest = reader.rest;
    return true;
}

static bool read_talk(struct view text, struct talk *talk, struct error *err) {
    *talk = (struct talk){0};
    return talk_parse("a job's conversation", text, talk, NULL, err);
}

void job_packet_add_find(struct buf *packet, const struct talk *talk, enum talk_origin origin) {
    buf_add(packet, view_of(&origin, sizeof origin));
    talk_format(talk, NULL, packet);
}

bool job_packet_read_find(struct view body, struct talk *talk, enum talk_origin *origin,
                          struct error *err) {
    struct reader reader = {body};
    REQUIRE(reader_copy(&reader, origin, sizeof *origin));
    return read_talk(reader.rest, talk, err);
}

static void add_crash(struct buf *packet, const struct crash *crash) {
    buf_add(packet, view_of(crash, sizeof *crash));
    const struct view views[] = {crash->stack, crash->maps, crash->report, crash->output};
    for (size_t i = 0; i < COUNT_OF(views); i++)
        buf_add(packet, views[i]);
}

static void read_crash(struct reader *reader, struct crash *crash) {
    REQUIRE(reader_copy(reader, crash, sizeof *crash));
    struct view *views[] = {&crash->stack, &crash->maps, &crash->report, &crash->output};
    for (size_t i = 0; i < COUNT_OF(views); i++)
        REQUIRE(reader_take(reader, views[i]->len, views[i]));
}

void job_packet_add_suspect(struct buf *packet, const struct oracle *oracle,
                            const struct talk *talk, const struct result *result) {
    size_t row = 0;
    while (oracle_at(row) != oracle)
        REQUIRE(oracle_at(++row));
    buf_add(packet, view_of(&row, sizeof row));
    buf_add(packet, view_of(result, sizeof *result));
    if (result->crash)
        add_crash(packet, result->crash);
    talk_format(talk, NULL, packet);
}

bool job_packet_read_suspect(struct view body, struct suspect_case *suspect, struct error *err) {
    struct reader reader = {body};
    size_t row = 0;
    REQUIRE(reader_copy(&reader, &row, sizeof row));
    REQUIRE(reader_copy(&reader, &suspect->result, sizeof suspect->result));
    suspect->oracle = oracle_at(row);
    suspect->result.steps = NULL;
    suspect->result.step_count = 0;
    if (suspect->result.crash) {
        read_crash(&reader, &suspect->crash);
        suspect->result.crash = &suspect->crash;
    }
    return read_talk(reader.rest, &suspect->talk, err);
}
