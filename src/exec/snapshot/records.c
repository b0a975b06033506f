#include "exec/snapshot/records.h"

#include "base/reader.h"
#include "exec/snapshot/link.h"

#define SAME(ours, theirs) ((int)(ours) == (int)(theirs))

_Static_assert(SAME(OUTCOME_IDLE, CHANNEL_IDLE) && SAME(OUTCOME_EXITED, CHANNEL_EXITED) &&
                   SAME(OUTCOME_CRASHED, CHANNEL_CRASHED) && SAME(OUTCOME_HUNG, CHANNEL_HUNG) &&
                   SAME(OUTCOME_OUT_OF_MEMORY, CHANNEL_OUT_OF_MEMORY) &&
                   SAME(OUTCOME_DEADLOCKED, CHANNEL_DEADLOCKED) &&
                   SAME(OUTCOME_SERVER_FAILED, CHANNEL_SERVER_FAILED) &&
                   SAME(OUTCOME_PANICKED, CHANNEL_PANICKED) &&
                   SAME(OUTCOME_UNREACHABLE, CHANNEL_UNREACHABLE),
               "the outcomes agree");
_Static_assert(SAME(REPLY_DATA, CHANNEL_DATA) && SAME(REPLY_CLOSED, CHANNEL_CLOSED) &&
                   SAME(REPLY_FLIGHT_TO_SERVER, CHANNEL_TO_SERVER) &&
                   SAME(REPLY_FLIGHT_TO_CLIENT, CHANNEL_TO_CLIENT),
               "the replies agree");
_Static_assert(sizeof(struct comparison) == sizeof(struct record_comparison) &&
                   SAME(COMPARISON_BYTES, RECORD_BYTES) &&
                   SAME(CRASH_REGISTERS, RECORD_REGISTERS) && SAME(CRASH_LOOP, RECORD_LOOP),
               "comparisons and registers agree");
_Static_assert(SAME(MONITORS, CHANNEL_MONITORS) && SAME(FIRST_FILL, CHANNEL_FIRST_FILL) &&
                   SAME(NOTICE_NUMBERS, RECORD_NOTICE_NUMBERS),
               "the monitors agree");
_Static_assert(sizeof(struct peak) == sizeof(struct record_peak) &&
                   SAME(PEAK_HEADROOM, CHANNEL_HEADROOM) &&
                   SAME(PEAK_COPY_SIZE, CHANNEL_COPY_SIZE) &&
                   SAME(PEAK_LOOP_COUNT, CHANNEL_LOOP_COUNT) &&
                   SAME(PEAK_KINDS, CHANNEL_PEAK_KINDS) && SAME(PEAK_SITES, CHANNEL_PEAK_SITES),
               "the peaks agree");

struct case_reader {
    struct records *records;
    const struct records_limits *limits;
    size_t steps_sent;
    struct result *result;
    struct crash *crash;
    struct crash *described;  /* the crash, or the place that came after it */
    struct step_result *step; /* the last that began, or NULL */
};

static bool copy_exactly(void *into, size_t size, struct view data) {
    if (data.len == size)
        memcpy(into, data.data, size);
    return data.len == size;
}

static bool read_step(struct case_reader *reader, struct view data) {
    struct record_step step;
    struct records *records = reader->records;
    if (!copy_exactly(&step, sizeof step, data) || reader->result->step_count == reader->steps_sent)
        return false;
    reader->result->step_count++;
    reader->step = &records->steps.items[records->steps.len++];
    *reader->step = (struct step_result){.delivered = step.delivered,
                                         .has_state = step.has_state,
                                         .state = step.state,
                                         .work = step.work,
                                         .operations = step.operations,
                                         .skipped_ms = step.skipped_ms,
                                         .replies = records->replies.items + records->replies.len,
                                         .notices = records->notices.items + records->notices.len};
    return true;
}

static bool read_reply(struct case_reader *reader, struct record record, struct view data) {
    if (record.kind > REPLY_FLIGHT_TO_CLIENT || !record.connection ||
        record.connection > TALK_MAX_CONNECTIONS)
        return false;
    reader->records->replies.items[reader->records->replies.len++] =
        (struct reply_view){record.kind, record.connection, data};
    reader->step->reply_count++;
    return true;
}

static int compare_features(const void *a, const void *b) {
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

/* Returns how many are left. */
static size_t sort_and_drop_repeats(uint32_t *features, size_t count) {
    qsort(features, count, sizeof *features, compare_features);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!kept || features[kept - 1] != features[i])
            features[kept++] = features[i];
    return kept;
}

/* They mostly come in order, but modules may be loaded in one order and numbered in another. */
static bool read_features(struct case_reader *reader, struct view data) {
    uint32_t *features = (uint32_t *)data.data;
    size_t count = data.len / sizeof *features;
    bool ascending = true;
    for (size_t i = 1; i < count; i++)
        ascending &= features[i - 1] < features[i];
    if (!ascending)
        count = sort_and_drop_repeats(features, count);
    reader->step->features = features;
    reader->step->feature_count = count;
    return !count || feature_edge(features[count - 1]) < reader->limits->edge_count;
}

static bool is_sound(const struct comparison *comparison) {
    unsigned len = comparison->len[0];
    if (comparison->kind == COMPARISON_BYTES)
        return len <= COMPARISON_MAX_BYTES && comparison->len[1] <= COMPARISON_MAX_BYTES;
    return comparison->kind < COMPARISON_BYTES && len == comparison->len[1] &&
           (len == 1 || len == 2 || len == 4 || len == 8);
}

static bool read_comparisons(struct case_reader *reader, struct view data) {
    struct comparison *comparisons = (struct comparison *)data.data;
    size_t kept = 0;
    for (size_t i = 0; i < data.len / sizeof *comparisons; i++)
        if (is_sound(&comparisons[i]))
            comparisons[kept++] = comparisons[i];
    reader->step->comparisons = comparisons;
    reader->step->comparison_count = kept;
    return true;
}

static bool read_peaks(struct step_result *step, struct view data) {
    step->peaks = (const struct peak *)data.data;
    step->peak_count = data.len / sizeof *step->peaks;
    for (size_t i = 0; i < step->peak_count; i++)
        if (step->peaks[i].kind >= PEAK_KINDS)
            return false;
    return true;
}

static bool read_crash(struct crash *crash, struct view data) {
    struct record_crash record;
    if (!copy_exactly(&record, sizeof record, data) || record.signal > 64)
        return false;
    *crash = (struct crash){.signal = (int)record.signal, .fault_address = record.fault_address};
    memcpy(crash->registers, record.registers, sizeof crash->registers);
    memcpy(crash->loop, record.loop, sizeof crash->loop);
    return true;
}

static bool read_notice(struct case_reader *reader, struct record record, struct view data) {
    struct notice notice = {.monitor = record.kind};
    struct reader bytes = {data};
    if (record.kind >= MONITORS || !reader_copy(&bytes, notice.numbers, sizeof notice.numbers))
        return false;
    notice.text = view_slice(data, sizeof notice.numbers, SIZE_MAX);
    reader->records->notices.items[reader->records->notices.len++] = notice;
    reader->step->notice_count++;
    return true;
}

static bool read_place(struct case_reader *reader, struct view data) {
    struct records *records = reader->records;
    reader->described = &records->places.items[records->places.len++];
    records->notices.items[records->notices.len - 1].place = reader->described;
    return read_crash(reader->described, data);
}

static bool read_end(struct case_reader *reader, struct record record, struct view data) {
    struct record_end end;
    struct result *result = reader->result;
    bool bad = outcome_is_bad(record.kind);
    if (!copy_exactly(&end, sizeof end, data) || record.kind > OUTCOME_UNREACHABLE ||
        bad != (result->crash != NULL))
        return false;
    if (record.kind == OUTCOME_IDLE && result->step_count != reader->steps_sent)
        return false;
    result->outcome = record.kind;
    result->exit_status = (uint8_t)end.exit_status;
    result->elapsed_ns =
        (uint64_t)((double)MIN(end.cycles, 1ULL << 48) * reader->limits->ns_per_cycle);
    return true;
}

static bool read_record(struct case_reader *reader, struct record record, struct view data) {
    struct crash *crash = reader->described;
    switch (record.type) {
    case RECORD_STEP:
        return read_step(reader, data);
    case RECORD_REPLY:
        return reader->step && read_reply(reader, record, data);
    case RECORD_FEATURES:
        return reader->step && read_features(reader, data);
    case RECORD_COMPARISONS:
        return reader->step && read_comparisons(reader, data);
    case RECORD_NOTICE:
        return reader->step && read_notice(reader, record, data);
    case RECORD_PLACE:
        return reader->step && reader->step->notice_count && read_place(reader, data);
    case RECORD_PEAKS:
        return reader->step && read_peaks(reader->step, data);
    case RECORD_CRASH:
        reader->result->crash = reader->described = reader->crash;
        return read_crash(reader->crash, data);
    case RECORD_STACK:
        crash->stack = data;
        return true;
    case RECORD_MAPS:
        crash->maps = data;
        return true;
    case RECORD_REPORT:
        crash->report = data;
        return true;
    case RECORD_OUTPUT:
        crash->output = data;
        return true;
    case RECORD_PROCESS:
        return copy_exactly(&crash->process, sizeof crash->process, data);
    case RECORD_END:
        return read_end(reader, record, data);
    default:
        return false;
    }
}

static bool take_record(struct reader *bytes, struct record *record, struct view *data) {
    return reader_copy(bytes, record, sizeof *record) && reader_take(bytes, record->len, data) &&
           reader_skip(bytes, channel_padded(record->len) - record->len);
}

/* Makes room for all, so that nothing moves while results come to point at it. */
static void reserve(struct records *records) {
    size_t steps = 0, replies = 0, notices = 0, places = 0;
    struct reader bytes = {buf_view(&records->bytes)};
    struct record record;
    for (struct view data; take_record(&bytes, &record, &data);) {
        steps += record.type == RECORD_STEP;
        replies += record.type == RECORD_REPLY;
        notices += record.type == RECORD_NOTICE;
        places += record.type == RECORD_PLACE;
    }
    records->steps.len = records->replies.len = records->notices.len = records->places.len = 0;
    VEC_RESERVE(&records->steps, steps + 1);
    VEC_RESERVE(&records->replies, replies + 1);
    VEC_RESERVE(&records->notices, notices + 1);
    VEC_RESERVE(&records->places, places + 1);
}

static bool read_case(struct records *records, size_t index, struct reader *bytes,
                      const struct records_limits *limits) {
    struct case_reader reader = {.records = records,
                                 .limits = limits,
                                 .steps_sent = limits->step_counts[index],
                                 .result = &records->results[index],
                                 .crash = &records->crashes[index],
                                 .described = &records->crashes[index]};
    *reader.result = (struct result){.steps = records->steps.items + records->steps.len};
    struct record record;
    for (struct view data;
         take_record(bytes, &record, &data) && read_record(&reader, record, data);)
        if (record.type == RECORD_END)
            return true;
    return false;
}

size_t records_read(struct records *records, struct view shared,
                    const struct records_limits *limits) {
    buf_set(&records->bytes, shared);
    reserve(records);
    struct reader bytes = {buf_view(&records->bytes)};
    size_t whole = 0;
    while (whole < limits->case_count && read_case(records, whole, &bytes, limits))
        whole++;
    for (size_t i = whole; i < limits->case_count; i++)
        records->results[i] = (struct result){.outcome = OUTCOME_SKIPPED};
    return whole;
}

void records_free(struct records *records) {
    buf_free(&records->bytes);
    VEC_FREE(&records->steps);
    VEC_FREE(&records->replies);
    VEC_FREE(&records->notices);
    VEC_FREE(&records->places);
}
