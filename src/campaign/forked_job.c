#include "campaign/forked_job.h"

#include "base/clock.h"
#include "base/file.h"
#include "campaign/job_packet.h"
#include "exec/layered.h"

#include <unistd.h>

/* Finds come in runs that begin alike, and the engine plays a run faster than its parts. */
enum { READ_LOG_EVERY_MS = 1000 };

struct forked_job {
    struct pool_link link;
    struct buf packet;
    struct buf log_body;
    uint64_t log_read;
    uint64_t log_end; /* as of `looked_ms` */
    uint64_t looked_ms;
};

static bool send_packet(struct forked_job *job, enum job_packet_kind kind, struct error *err) {
    job_packet_seal(&job->packet, kind, job->link.sender);
    return file_write_all(job->link.socket, buf_view(&job->packet)) ||
           error_set(err, ERROR_MACHINE, "cannot reach the main process: %m");
}

static bool send_bytes(struct forked_job *job, enum job_packet_kind kind, struct view body,
                       struct error *err) {
    job_packet_begin(&job->packet);
    buf_add(&job->packet, body);
    return send_packet(job, kind, err);
}

static bool send_find(void *owner, struct talk *talk, enum talk_origin origin, struct error *err) {
    struct forked_job *job = owner;
    job_packet_begin(&job->packet);
    job_packet_add_find(&job->packet, talk, origin);
    return send_packet(job, JOB_PACKET_FIND, err);
}

static bool send_suspect(void *owner, const struct oracle *oracle, struct talk *talk,
                         const struct result *result, struct error *err) {
    struct forked_job *job = owner;
    job_packet_begin(&job->packet);
    job_packet_add_suspect(&job->packet, oracle, talk, result);
    return send_packet(job, JOB_PACKET_SUSPECT, err);
}

static bool send_private_file(void *owner, const char *path, struct error *err) {
    return send_bytes(owner, JOB_PACKET_PRIVATE_FILE, view_of_text(path), err);
}

static void send_stats(void *owner, json_t *stats) {
    char *text = json_dumps(stats, JSON_COMPACT);
    if (text)
        (void)send_bytes(owner, JOB_PACKET_STATS, view_of_text(text), &(struct error){0});
    free(text);
    json_decref(stats);
}

static bool read_log(struct forked_job *job, void *into, size_t len, struct error *err) {
    ssize_t got = pread(job->link.log, into, len, (off_t)job->log_read);
    job->log_read += len;
    return got == (ssize_t)len ||
           error_set(err, ERROR_MACHINE, "cannot read what the other jobs found: %m");
}

static bool next_from_log(void *owner, struct talk *talk, enum arrival *arrival,
                          struct error *err) {
    struct forked_job *job = owner;
    if (job->log_read == job->log_end && clock_now_ms() - job->looked_ms >= READ_LOG_EVERY_MS) {
        job->log_end = *job->link.log_len;
        job->looked_ms = clock_now_ms();
    }
    while (job->log_read < job->log_end) {
        struct job_packet_head head;
        job->log_body.len = 0;
        if (!read_log(job, &head, sizeof head, err) ||
            !read_log(job, buf_extend(&job->log_body, head.len), head.len, err))
            return false;
        if (head.sender == job->link.sender)
            continue;
        enum talk_origin origin = ORIGIN_FUZZING;
        bool ok = job_packet_read_find(buf_view(&job->log_body), talk, &origin, err);
        *arrival = origin == ORIGIN_SEED ? ARRIVAL_SAVED_SEED : ARRIVAL_SHARED;
        return ok;
    }
    return true;
}

void forked_job_run(struct job_config job, struct pool_link link) {
    struct forked_job self = {.link = link};
    job.host = (struct job_host){
        .owner = &self,
        .found = send_find,
        .suspected = send_suspect,
        .read_private_file = send_private_file,
        .next_shared = next_from_log,
        .report = send_stats,
    };
    struct error err = {0};
    struct executor *executor = executor_with_layer(executor_start(&job.campaign->target, &err),
                                                    job.campaign->inputs->spec);
    if (!executor || !job_run(&job, executor, &err))
        (void)send_bytes(&self, JOB_PACKET_ERROR, view_of(&err, sizeof err), &(struct error){0});
    buf_free(&self.packet);
    buf_free(&self.log_body);
}
