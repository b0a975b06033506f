#include "driver/results.h"

#include "base/role.h"

enum {
    CASE_BYTES = 24 << 20,
    REPLY_BYTES = 8 << 20,
    MOST_PER_STEP = 1 << 20, /* of replies, as over real sockets; the corpus keeps them */
    LEAST_PER_STEP = 4096,   /* of replies, even after a flood has used up all the rest */
    ENDING_BYTES = 2 << 20,  /* always left for the steps' own records, and for a crash */
};

static KEPT struct record *last_reply; /* while no other record has come after it */
static KEPT size_t reply_bytes;
static KEPT size_t reply_limit; /* to which this step may raise them */
static KEPT bool replied;

bool results_have_room(void) {
    return channel->request.results_len <= CHANNEL_RESULTS_BYTES - CASE_BYTES;
}

void results_begin_case(void) {
    reply_bytes = 0;
    reply_limit = MOST_PER_STEP;
}

static struct record *next_record(void) {
    return (struct record *)(channel->results + channel->request.results_len);
}

void *results_add(enum record_type type, unsigned kind, size_t len) {
    struct record *record = next_record();
    *record = (struct record){.type = type, .kind = kind, .len = len};
    channel->request.results_len += sizeof *record + channel_padded(len);
    last_reply = NULL;
    if (type == RECORD_STEP) {
        replied = false;
        reply_bytes = min(reply_bytes, REPLY_BYTES - LEAST_PER_STEP);
        reply_limit = min(reply_bytes + MOST_PER_STEP, REPLY_BYTES);
    }
    return record + 1;
}

void results_add_copy(enum record_type type, const void *data, size_t len) {
    memcpy(results_add(type, 0, len), data, len);
}

void *results_reserve(size_t *room) {
    size_t end = CHANNEL_RESULTS_BYTES - ENDING_BYTES;
    *room = end - min(channel->request.results_len, end);
    return next_record() + 1;
}

void results_commit(enum record_type type, size_t len) {
    if (len)
        results_add(type, 0, len);
}

void results_reply(enum channel_reply kind, unsigned connection, struct io *io, bool joins) {
    size_t room;
    results_reserve(&room);
    if (!driven() || !channel->request.in_case || reply_bytes >= reply_limit || !room)
        return;
    size_t len = io ? min(io_left(io), min(room, reply_limit - reply_bytes)) : 0;
    reply_bytes += sizeof(struct record) + len;
    replied = true;

    struct record *record = last_reply;
    if (!joins || !record || record->kind != kind || record->connection != connection) {
        record = (struct record *)results_add(RECORD_REPLY, kind, 0) - 1;
        record->connection = connection;
    }
    char *data = (char *)(record + 1);
    if (len)
        io_take(io, data + record->len, len);
    record->len += len;
    channel->request.results_len = data + channel_padded(record->len) - (char *)channel->results;
    last_reply = record;
}

bool results_replied(void) {
    return replied;
}
