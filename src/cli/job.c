#include "cli/job.h"

#include "base/clock.h"
#include "base/file.h"
#include "cli/campaign.h"
#include "cli/job_wire.h"
#include "exec/layered.h"

#include <unistd.h>

enum { REPORT_EVERY_MS = 1000, IMPORT_EVERY_MS = 1000, CLAIM = 1024, IDLE_US = 2000 };

struct shift {
    const struct job *job;
    struct worker worker;
    struct buf packet;
    uint64_t log_read;
    bool fuzzing;
};

static bool should_stop(const struct shift *shift) {
    return shift->job->board->stop || campaign_interrupted();
}

static bool send_packet(struct shift *shift, enum packet_kind kind, struct error *err) {
    const struct job *job = shift->job;
    uint64_t execs = shift->fuzzing ? job->board->execs + 1 : 0;
    packet_seal(&shift->packet, (struct packet_head){kind, job->index, execs, 0});
    return file_write_all(job->socket, buf_view(&shift->packet)) ||
           error_set(err, ERROR_MACHINE, "cannot reach the main process: %m");
}

static bool on_found(void *owner, struct talk *talk, struct error *err) {
    struct shift *shift = owner;
    packet_begin(&shift->packet);
    talk_format(talk, NULL, &shift->packet);
    return send_packet(shift, shift->fuzzing ? PACKET_FOUND : PACKET_SEED, err);
}

static bool on_crashed(void *owner, const struct oracle *oracle, struct talk *talk,
                       const struct result *result, struct error *err) {
    struct shift *shift = owner;
    packet_begin(&shift->packet);
    packet_add_crash(&shift->packet, oracle, result);
    talk_format(talk, NULL, &shift->packet);
    return send_packet(shift, PACKET_CRASH, err);
}

static bool goes_on(void *owner) {
    return !should_stop(owner);
}

static bool report(struct shift *shift, struct error *err) {
    json_t *stats = worker_stats(&shift->worker);
    char *text = json_dumps(stats, JSON_COMPACT);
    packet_begin(&shift->packet);
    buf_add_text(&shift->packet, text ? text : "{}");
    free(text);
    json_decref(stats);
    return send_packet(shift, PACKET_STATS, err);
}

static bool read_log(struct shift *shift, void *into, size_t len, struct error *err) {
    ssize_t got = pread(shift->job->log, into, len, (off_t)shift->log_read);
    shift->log_read += len;
    return got == (ssize_t)len || error_set(err, ERROR_MACHINE, "cannot read the corpus: %m");
}

static bool import_next(struct shift *shift, struct buf *text, struct error *err) {
    struct packet_head head;
    if (!read_log(shift, &head, sizeof head, err))
        return false;
    text->len = 0;
    if (!read_log(shift, buf_extend(text, head.len), head.len, err))
        return false;
    if (shift->fuzzing && head.sender == shift->job->index)
        return true;
    enum arrival arrival = head.kind == PACKET_SEED ? ARRIVAL_SAVED_SEED
                           : shift->fuzzing         ? ARRIVAL_SHARED
                                                    : ARRIVAL_SAVED;
    struct talk talk = {0};
    bool added = talk_parse("the corpus", buf_view(text), &talk, NULL, err) &&
                 engine_add(shift->worker.engine, &talk, arrival, err);
    talk_free(&talk);
    return added;
}

static bool import(struct shift *shift, struct error *err) {
    struct buf text = {0};
    bool going = true;
    for (uint64_t end = shift->job->board->log_len;
         going && shift->log_read < end && !should_stop(shift);)
        going = import_next(shift, &text, err);
    buf_free(&text);
    return going;
}

/* A worker takes its part of --execs before it runs it, so that the total comes out exact. */
static bool take_turn(struct shift *shift, struct error *err) {
    struct job_board *board = shift->job->board;
    uint64_t left = board->unclaimed;
    uint64_t claim = 0;
    do
        claim = MIN(left, (uint64_t)CLAIM);
    while (!atomic_compare_exchange_weak(&board->unclaimed, &left, left - claim));
    if (claim == 0) {
        usleep(IDLE_US);
        return true;
    }
    board->claimed[shift->job->index] = claim;
    uint64_t before = engine_counts(shift->worker.engine).execs;
    bool going = engine_turn(shift->worker.engine, claim, err);
    uint64_t done = engine_counts(shift->worker.engine).execs - before;
    board->unclaimed += claim - done;
    board->execs += done;
    board->claimed[shift->job->index] = 0;
    return going;
}

static bool work(struct shift *shift, struct error *err) {
    const struct job *job = shift->job;
    struct executor_config target = options_target(job->options);
    shift->worker.executor = executor_with_layer(executor_start(&target, err), job->inputs->spec);
    if (!shift->worker.executor)
        return false;
    shift->worker.lane = job->index;
    worker_begin(&shift->worker, job->options, job->inputs,
                 (struct engine_hooks){on_found, on_crashed, goes_on, shift}, job->salt);
    bool going = import(shift, err) && worker_seed(&shift->worker, job->options, job->inputs, err);

    shift->fuzzing = true;
    uint64_t reported_ms = 0;
    uint64_t imported_ms = 0;
    while (going && !should_stop(shift)) {
        going = take_turn(shift, err);
        uint64_t now_ms = clock_now_ms();
        if (going && now_ms - imported_ms >= IMPORT_EVERY_MS &&
            engine_between_visits(shift->worker.engine)) {
            going = import(shift, err);
            imported_ms = clock_now_ms();
        }
        if (going && now_ms - reported_ms >= REPORT_EVERY_MS) {
            going = report(shift, err);
            reported_ms = now_ms;
        }
    }
    struct error later = {0};
    return report(shift, going ? err : &later) && going;
}

void job_run(const struct job *job) {
    struct shift shift = {.job = job};
    struct error err = {0};
    if (!work(&shift, &err)) {
        packet_begin(&shift.packet);
        buf_add(&shift.packet, view_of(&err, sizeof err));
        send_packet(&shift, PACKET_ERROR, &err);
    }
    worker_free(&shift.worker);
    buf_free(&shift.packet);
}
