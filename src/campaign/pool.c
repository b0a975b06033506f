#include "campaign/pool.h"

#include "base/clock.h"
#include "base/file.h"
#include "campaign/forked_job.h"
#include "campaign/interrupt.h"
#include "campaign/job_packet.h"
#include "campaign/shared_memory.h"
#include "store/totals.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    POLL_MS = 20,
    READ_BYTES = 1 << 18,
    SOCKET_BYTES = 4 << 20,  /* if the system allows as much */
    MAX_RECEIVED = 16 << 20, /* bytes of each job, while a finding is confirmed and minimised */
    MAX_FALSE_STARTS = 3,
    /* For the jobs to end their turns. Under --time they have until the cut-off. */
    LONGEST_GRACE_MS = 10000,
    LEAST_GRACE_MS = 300,
    SYNC_SLICE_MS = 100,
    SENDER_SYNC = 0, /* in the log, of what came from other machines */
};

/* The place of one job, which outlasts the processes that fill it. */
struct job_slot {
    pid_t pid; /* 0 while empty */
    /* Bytes go from `received` to `inbox`. They are apart because more may arrive while triage
     * works on a packet that lies in the inbox. */
    struct buf received;
    struct buf inbox;
    json_t *stats; /* the latest, or NULL */
    struct error failure;
    uint64_t execs_at_spawn;
    unsigned false_starts; /* processes in a row that died before they ran a case */
};

struct pool {
    struct coordinator *coordinator;
    struct job_config job; /* of the process that was spawned last */
    struct pool_link link; /* likewise */
    uint32_t size;
    struct job_slot *slots;
    struct pollfd *sockets; /* by slot */
    json_t *dead_stats;     /* the sum over the processes that were replaced, or NULL */
    struct buf packet;
};

static bool must_stop(const struct pool *pool) {
    return interrupt_requested() || limits_reached(pool->job.limits, clock_now_ms());
}

static bool any_running(const struct pool *pool) {
    for (uint32_t i = 0; i < pool->size; i++)
        if (pool->slots[i].pid)
            return true;
    return false;
}

static bool append_to_log(struct pool *pool, const struct talk *talk, enum talk_origin origin,
                          uint32_t sender, struct error *err) {
    job_packet_begin(&pool->packet);
    job_packet_add_find(&pool->packet, talk, origin);
    job_packet_seal(&pool->packet, JOB_PACKET_FIND, sender);
    if (!file_write_all(pool->link.log, buf_view(&pool->packet)))
        return error_set(err, ERROR_MACHINE, "cannot share the corpus among the jobs: %m");
    *pool->link.log_len += pool->packet.len;
    return true;
}

static bool log_synced(struct pool *pool, struct error *err) {
    bool ok = true;
    for (uint64_t until_ms = clock_now_ms() + SYNC_SLICE_MS; ok && clock_now_ms() < until_ms;) {
        struct talk talk;
        if (!coordinator_next_synced(pool->coordinator, &talk, err))
            return false;
        if (!talk.steps.len)
            break;
        ok = append_to_log(pool, &talk, ORIGIN_FUZZING, SENDER_SYNC, err);
        talk_free(&talk);
    }
    return ok;
}

static bool spawn(struct pool *pool, uint32_t index, struct error *err) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        error_set(err, ERROR_MACHINE, "cannot start job %u: %m", index + 1);
        return error_add(err, "Use fewer jobs, or raise `ulimit -n`.");
    }
    setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BYTES}, sizeof(int));
    pool->job.index = index;
    pool->job.salt++;
    pool->link.socket = ends[1];
    pool->link.sender++;
    pool->slots[index].execs_at_spawn = limits_job_execs(pool->job.limits, index);
    fflush(NULL);
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
            forked_job_run(pool->job, pool->link);
        _exit(0);
    }
    if (pid < 0) {
        error_set(err, ERROR_MACHINE, "cannot start job %u: %m", index + 1);
        close(ends[0]);
    } else {
        pool->slots[index].pid = pid;
        pool->sockets[index] = (struct pollfd){.fd = ends[0], .events = POLLIN};
    }
    close(ends[1]);
    return pid > 0;
}

/* Ends the slot's process if it still runs, and returns its wait status. */
static int reap(struct pool *pool, uint32_t index) {
    struct job_slot *slot = &pool->slots[index];
    int status = 0;
    kill(slot->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(slot->pid, &status, 0));
    close(pool->sockets[index].fd);
    pool->sockets[index].fd = -1;
    slot->pid = 0;
    slot->inbox.len = slot->received.len = 0;
    limits_settle(pool->job.limits, index, 0);
    return status;
}

static bool respawn(struct pool *pool, uint32_t index, int status, struct error *err) {
    struct job_slot *slot = &pool->slots[index];
    struct error *why = &slot->failure;
    if (!why->kind)
        error_set(why, ERROR_MACHINE, "%s",
                  WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it ended");
    bool ran_cases = limits_job_execs(pool->job.limits, index) > slot->execs_at_spawn;
    slot->false_starts = ran_cases ? 0 : slot->false_starts + 1;
    if (why->kind == ERROR_INPUT) {
        *err = *why;
        return false;
    }
    if (slot->false_starts == MAX_FALSE_STARTS) {
        *err = *why;
        return error_prefix(err, "job %u cannot start", index + 1);
    }
    coordinator_say(pool->coordinator, "backtalk: warning: replacing job %u: %.*s", index + 1,
                    (int)strcspn(why->text, "\n"), why->text);
    why->kind = ERROR_NONE;
    if (slot->stats) {
        totals_add_past(slot->stats, pool->dead_stats);
        json_decref(pool->dead_stats);
        pool->dead_stats = slot->stats;
        slot->stats = NULL;
    }
    return spawn(pool, index, err);
}

static bool take_find(struct pool *pool, uint32_t sender, struct view body, struct error *err) {
    struct talk talk;
    enum talk_origin origin = ORIGIN_FUZZING;
    bool added = false;
    bool ok = job_packet_read_find(body, &talk, &origin, err) &&
              coordinator_add_find(pool->coordinator, &talk, origin, &added, err) &&
              (!added || append_to_log(pool, &talk, origin, sender, err));
    talk_free(&talk);
    return ok;
}

static bool take_suspect(struct pool *pool, struct view body, struct error *err) {
    struct suspect_case suspect;
    bool ok = job_packet_read_suspect(body, &suspect, err) &&
              coordinator_add_suspect(pool->coordinator, suspect.oracle, &suspect.talk,
                                      &suspect.result, err);
    talk_free(&suspect.talk);
    return ok;
}

static void take_private_file(struct pool *pool, struct view body) {
    char *path = view_to_text(body);
    coordinator_withhold_file(pool->coordinator, path);
    free(path);
}

static bool take_packet(struct pool *pool, struct job_slot *slot, struct job_packet_head head,
                        struct view body, struct error *err) {
    switch (head.kind) {
    case JOB_PACKET_FIND:
        return take_find(pool, head.sender, body, err);
    case JOB_PACKET_SUSPECT:
        return take_suspect(pool, body, err);
    case JOB_PACKET_PRIVATE_FILE:
        take_private_file(pool, body);
        break;
    case JOB_PACKET_STATS:
        json_decref(slot->stats);
        slot->stats = json_loadb((const char *)body.data, body.len, 0, NULL);
        break;
    case JOB_PACKET_ERROR:
        memcpy(&slot->failure, body.data, sizeof slot->failure);
        break;
    }
    return true;
}

static bool take_packets(struct pool *pool, struct job_slot *slot, struct error *err) {
    buf_add(&slot->inbox, buf_view(&slot->received));
    slot->received.len = 0;
    struct view rest = buf_view(&slot->inbox);
    struct job_packet_head head;
    struct view body;
    while (job_packet_take(&rest, &head, &body))
        if (!take_packet(pool, slot, head, body, err))
            return false;
    buf_splice(&slot->inbox, 0, slot->inbox.len - rest.len, 0);
    return true;
}

/* Returns false once the job has hung up. */
static bool receive(struct pool *pool, uint32_t index) {
    struct buf *received = &pool->slots[index].received;
    buf_reserve(received, READ_BYTES);
    ssize_t got =
        recv(pool->sockets[index].fd, received->data + received->len, READ_BYTES, MSG_DONTWAIT);
    received->len += got > 0 ? (size_t)got : 0;
    return got > 0 || (got < 0 && (errno == EINTR || errno == EAGAIN));
}

/* While triage has the thread, the jobs must not block on full sockets. */
static bool drain_sockets(void *context) {
    struct pool *pool = context;
    for (uint32_t i = 0; i < pool->size; i++)
        if (pool->slots[i].pid && pool->slots[i].received.len < MAX_RECEIVED)
            receive(pool, i);
    return true;
}

static bool serve_slot(struct pool *pool, uint32_t index, struct error *err) {
    bool connected = receive(pool, index);
    if (!take_packets(pool, &pool->slots[index], err))
        return false;
    if (connected)
        return true;
    int status = reap(pool, index);
    if (!must_stop(pool))
        return respawn(pool, index, status, err);
    /* At the end, a failure matters only if it is the reason that no case ran. */
    const struct error *failure = &pool->slots[index].failure;
    if (!failure->kind || limits_execs(pool->job.limits) || interrupt_requested())
        return true;
    *err = *failure;
    return false;
}

/* `active` tells whether any job had something to say. */
static bool poll_jobs(struct pool *pool, bool *active, struct error *err) {
    int ready = poll(pool->sockets, pool->size, POLL_MS);
    *active = false;
    for (uint32_t i = 0; i < pool->size; i++) {
        bool has_news = (ready > 0 && pool->sockets[i].revents) || pool->slots[i].received.len;
        if (!pool->slots[i].pid || !has_news)
            continue;
        *active = true;
        if (!serve_slot(pool, i, err))
            return false;
    }
    return true;
}

static void sum_stats(struct pool *pool) {
    json_t *sum = NULL;
    size_t summed = 0;
    for (uint32_t i = 0; i < pool->size; i++) {
        const json_t *stats = pool->slots[i].stats;
        if (!stats)
            continue;
        if (sum)
            totals_add_peer(sum, stats, summed);
        else
            sum = json_deep_copy(stats);
        summed++;
    }
    if (sum)
        totals_add_past(sum, pool->dead_stats);
    else
        sum = json_deep_copy(pool->dead_stats);
    if (!sum)
        return;
    json_object_set_new(sum, "execs", json_integer((json_int_t)limits_execs(pool->job.limits)));
    coordinator_take_stats(pool->coordinator, sum);
}

/* What a job has sent by the end of its grace is still taken, since it may be a finding. */
static bool await_jobs(struct pool *pool, struct error *err) {
    uint64_t now_ms = clock_now_ms();
    limits_stop(pool->job.limits, now_ms);
    uint64_t until_ms = MIN(limits_cut_off_ms(pool->job.limits, now_ms), now_ms + LONGEST_GRACE_MS);
    until_ms = MAX(until_ms, now_ms + LEAST_GRACE_MS);
    for (bool active = true; any_running(pool) && (active || clock_now_ms() < until_ms);)
        if (!poll_jobs(pool, &active, err))
            return false;
    return true;
}

static bool supervise(struct pool *pool, struct error *err) {
    for (uint32_t i = 0; i < pool->size; i++)
        if (!spawn(pool, i, err))
            return false;
    while (!must_stop(pool)) {
        if (!poll_jobs(pool, &(bool){false}, err) || !log_synced(pool, err) ||
            !coordinator_tend(pool->coordinator, err))
            return false;
        if (coordinator_stats_due(pool->coordinator))
            sum_stats(pool);
    }
    return await_jobs(pool, err);
}

static bool open_log(struct pool_link *link, struct error *err) {
    link->log = memfd_create("backtalk-corpus", MFD_CLOEXEC);
    if (link->log < 0)
        return error_set(err, ERROR_MACHINE, "cannot set up memory for the jobs: %m");
    link->log_len = shared_memory_new(sizeof *link->log_len, err);
    return link->log_len != NULL;
}

static void pool_free(struct pool *pool) {
    for (uint32_t i = 0; i < pool->size; i++) {
        if (pool->slots[i].pid)
            reap(pool, i);
        buf_free(&pool->slots[i].inbox);
        buf_free(&pool->slots[i].received);
        json_decref(pool->slots[i].stats);
    }
    shared_memory_free((void *)pool->link.log_len, sizeof *pool->link.log_len);
    if (pool->link.log >= 0)
        close(pool->link.log);
    json_decref(pool->dead_stats);
    buf_free(&pool->packet);
    free(pool->slots);
    free(pool->sockets);
}

bool pool_run(struct coordinator *coordinator, struct job_config job, struct error *err) {
    struct pool pool = {
        .coordinator = coordinator,
        .job = job,
        .link = {.sender = SENDER_SYNC},
        .size = job.campaign->jobs,
    };
    pool.slots = xcalloc(pool.size, sizeof *pool.slots);
    pool.sockets = xcalloc(pool.size, sizeof *pool.sockets);
    coordinator_call_during_triage(coordinator, (struct heartbeat){drain_sockets, &pool});
    bool ok = open_log(&pool.link, err) && supervise(&pool, err);
    coordinator_call_during_triage(coordinator, (struct heartbeat){0});
    sum_stats(&pool);
    pool_free(&pool);
    return ok;
}
