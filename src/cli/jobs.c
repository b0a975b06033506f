#include "cli/jobs.h"

#include "base/clock.h"
#include "base/file.h"
#include "cli/job.h"
#include "cli/job_wire.h"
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
    SOCKET_BYTES = 4 << 20,   /* if the system allows as much */
    BACKLOG_BYTES = 16 << 20, /* of each worker, while a finding is confirmed and minimised */
    MAX_FALSE_STARTS = 3,
    GRACE_MS = 10000, /* for a worker to end its turn */
    NO_SENDER = UINT32_MAX,
};

struct seat {
    pid_t pid;          /* 0 while empty */
    struct buf backlog; /* read, but not yet in the inbox, whose packets may be in use */
    struct buf inbox;
    json_t *stats; /* the latest, or NULL */
    struct error failure;
    unsigned false_starts; /* workers in a row that died before they ran a case */
};

struct crew {
    struct campaign *campaign;
    struct job job; /* what all have in common */
    size_t count;
    struct seat *seats;
    struct pollfd *sockets;
    size_t board_bytes;
    json_t *departed; /* the last figures of workers that died */
    struct buf packet;
};

static bool share(struct crew *crew, const struct talk *talk, enum packet_kind kind,
                  uint32_t sender, struct error *err) {
    packet_begin(&crew->packet);
    talk_format(talk, NULL, &crew->packet);
    packet_seal(&crew->packet, (struct packet_head){.kind = kind, .sender = sender});
    if (!file_write_all(crew->job.log, buf_view(&crew->packet)))
        return error_set(err, ERROR_MACHINE, "cannot share the corpus among the workers: %m");
    crew->job.board->log_len += crew->packet.len;
    return true;
}

static bool share_saved(struct crew *crew, struct error *err) {
    struct run_entry entry = {0};
    bool shared = true;
    while (shared && campaign_next_saved(crew->campaign, &entry)) {
        shared = share(crew, &entry.talk, entry.found.execs ? PACKET_FOUND : PACKET_SEED, NO_SENDER,
                       err);
        talk_free(&entry.talk);
    }
    return shared;
}

static bool anyone_left(const struct crew *crew) {
    for (size_t i = 0; i < crew->count; i++)
        if (crew->seats[i].pid)
            return true;
    return false;
}

static bool share_synced(struct crew *crew, struct error *err) {
    bool going = true;
    for (bool more = true; going && more;) {
        struct talk talk;
        going = campaign_next_synced(crew->campaign, &talk, err);
        more = talk.steps.len > 0;
        going = going && (!more || share(crew, &talk, PACKET_FOUND, NO_SENDER, err));
        more = more && !(anyone_left(crew) && campaign_stats_due(crew->campaign));
        talk_free(&talk);
    }
    return going;
}

static bool hire(struct crew *crew, size_t index, struct error *err) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        error_set(err, ERROR_MACHINE, "cannot start worker %zu: %m", index + 1);
        return error_add(err, "Use fewer jobs, or raise `ulimit -n`.");
    }
    setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BYTES}, sizeof(int));
    crew->job.index = (uint32_t)index;
    crew->job.socket = ends[1];
    crew->job.salt++;
    fflush(NULL);
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
            job_run(&crew->job);
        _exit(0);
    }
    if (pid < 0) {
        error_set(err, ERROR_MACHINE, "cannot start worker %zu: %m", index + 1);
        close(ends[0]);
    } else {
        crew->seats[index].pid = pid;
        crew->sockets[index] = (struct pollfd){.fd = ends[0], .events = POLLIN};
    }
    close(ends[1]);
    return pid > 0;
}

static bool take_talk(struct crew *crew, struct packet_head head, struct view body,
                      struct error *err) {
    struct result result;
    struct crash crash;
    const struct oracle *oracle = NULL;
    if (head.kind == PACKET_CRASH)
        oracle = packet_take_crash(&body, &result, &crash);
    struct talk talk = {0};
    if (!talk_parse("a worker's conversation", body, &talk, NULL, err))
        return false;
    crew->campaign->execs = head.execs;
    bool fresh = false;
    bool taken = head.kind == PACKET_CRASH
                     ? campaign_crashed(crew->campaign, oracle, &talk, &result, err)
                     : campaign_found(crew->campaign, &talk, &fresh, err);
    taken = taken && (!fresh || share(crew, &talk, head.kind, head.sender, err));
    talk_free(&talk);
    return taken;
}

static bool take_packets(struct crew *crew, struct seat *seat, struct error *err) {
    struct view rest = buf_view(&seat->inbox);
    struct packet_head head;
    struct view body;
    while (packet_take(&rest, &head, &body)) {
        if (head.kind == PACKET_ERROR) {
            memcpy(&seat->failure, body.data, sizeof seat->failure);
        } else if (head.kind == PACKET_STATS) {
            json_decref(seat->stats);
            seat->stats = json_loadb((const char *)body.data, body.len, 0, NULL);
        } else if (!take_talk(crew, head, body, err)) {
            return false;
        }
    }
    buf_splice(&seat->inbox, 0, seat->inbox.len - rest.len, 0);
    return true;
}

/* Returns how the worker ended. */
static int vacate(struct crew *crew, size_t index) {
    struct seat *seat = &crew->seats[index];
    int status = 0;
    kill(seat->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(seat->pid, &status, 0));
    close(crew->sockets[index].fd);
    crew->sockets[index].fd = -1;
    seat->pid = 0;
    seat->inbox.len = seat->backlog.len = 0;
    crew->job.board->unclaimed += atomic_exchange(&crew->job.board->claimed[index], 0);
    return status;
}

static bool replace(struct crew *crew, size_t index, int status, struct error *err) {
    struct seat *seat = &crew->seats[index];
    struct error *why = &seat->failure;
    if (!why->kind)
        error_set(why, ERROR_MACHINE, "%s",
                  WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it ended");
    seat->false_starts = document_count(seat->stats, "execs") ? 0 : seat->false_starts + 1;
    if (why->kind == ERROR_INPUT || seat->false_starts == MAX_FALSE_STARTS) {
        *err = *why;
        return why->kind != ERROR_INPUT && error_prefix(err, "worker %zu cannot start", index + 1);
    }
    campaign_say(crew->campaign, "backtalk: warning: replacing worker %zu: %.*s", index + 1,
                 (int)strcspn(why->text, "\n"), why->text);
    why->kind = ERROR_NONE;
    if (seat->stats) {
        totals_add_past(seat->stats, crew->departed);
        json_decref(crew->departed);
        crew->departed = seat->stats;
        seat->stats = NULL;
    }
    return hire(crew, index, err);
}

/* Returns false once the worker has hung up. */
static bool receive(struct crew *crew, size_t index) {
    struct buf *backlog = &crew->seats[index].backlog;
    buf_reserve(backlog, READ_BYTES);
    ssize_t got =
        recv(crew->sockets[index].fd, backlog->data + backlog->len, READ_BYTES, MSG_DONTWAIT);
    backlog->len += got > 0 ? (size_t)got : 0;
    return got > 0 || (got < 0 && (errno == EINTR || errno == EAGAIN));
}

static void stop_workers(struct crew *crew) {
    crew->job.board->stop = true;
    campaign_stop_clock(crew->campaign);
}

/* While triage has the thread, workers must neither block on full sockets nor outrun --time. */
static bool mind_workers(void *context) {
    struct crew *crew = context;
    if (campaign_must_stop(crew->campaign))
        stop_workers(crew);
    for (size_t i = 0; i < crew->count; i++)
        if (crew->seats[i].pid && crew->seats[i].backlog.len < BACKLOG_BYTES)
            receive(crew, i);
    return true;
}

static bool hear(struct crew *crew, size_t index, struct error *err) {
    struct seat *seat = &crew->seats[index];
    bool there = receive(crew, index);
    buf_add(&seat->inbox, buf_view(&seat->backlog));
    seat->backlog.len = 0;
    if (!take_packets(crew, seat, err))
        return false;
    if (there)
        return true;
    int status = vacate(crew, index);
    return crew->job.board->stop || campaign_interrupted() || replace(crew, index, status, err);
}

static bool listen_once(struct crew *crew, struct error *err) {
    int ready = poll(crew->sockets, crew->count, POLL_MS);
    for (size_t i = 0; i < crew->count; i++) {
        bool speaks = (ready > 0 && crew->sockets[i].revents) || crew->seats[i].backlog.len;
        if (crew->seats[i].pid && speaks && !hear(crew, i, err))
            return false;
    }
    crew->campaign->execs = crew->job.board->execs;
    return true;
}

static bool publish(struct crew *crew, bool last, struct error *err) {
    json_t *stats = NULL;
    size_t count = 0;
    for (size_t i = 0; i < crew->count; i++) {
        const json_t *own = crew->seats[i].stats;
        if (own && count++)
            totals_add_peer(stats, own, count - 1);
        else if (own)
            stats = json_deep_copy(own);
    }
    if (stats)
        totals_add_past(stats, crew->departed);
    else if (!(stats = json_deep_copy(crew->departed)))
        return true;
    json_object_set_new(stats, "execs", json_integer((json_int_t)crew->campaign->execs));
    return campaign_publish(crew->campaign, stats, last, err);
}

static bool lead(struct crew *crew, struct error *err) {
    bool going = share_saved(crew, err) && share_synced(crew, err);
    for (size_t i = 0; going && i < crew->count; i++)
        going = hire(crew, i, err);
    while (going && !campaign_is_over(crew->campaign))
        going = listen_once(crew, err) && share_synced(crew, err) &&
                campaign_tend(crew->campaign, err) &&
                (!campaign_stats_due(crew->campaign) || publish(crew, false, err));
    stop_workers(crew);
    for (uint64_t end_ms = clock_now_ms() + GRACE_MS;
         going && anyone_left(crew) && clock_now_ms() < end_ms;)
        going = listen_once(crew, err);
    struct error later = {0};
    going = campaign_wind_up(crew->campaign, going ? err : &later) && going;
    return publish(crew, going, going ? err : &later) && going;
}

static void disband(struct crew *crew) {
    for (size_t i = 0; i < crew->count; i++) {
        if (crew->seats[i].pid)
            vacate(crew, i);
        buf_free(&crew->seats[i].inbox);
        buf_free(&crew->seats[i].backlog);
        json_decref(crew->seats[i].stats);
    }
    if (crew->job.board != MAP_FAILED)
        munmap(crew->job.board, crew->board_bytes);
    if (crew->job.log >= 0)
        close(crew->job.log);
    json_decref(crew->departed);
    buf_free(&crew->packet);
    free(crew->seats);
    free(crew->sockets);
}

bool jobs_run(struct campaign *campaign, const struct fuzz_inputs *inputs, struct error *err) {
    struct crew crew = {
        .campaign = campaign,
        .job = {.options = campaign->options, .inputs = inputs, .salt = campaign->before.execs},
        .count = campaign->options->jobs,
    };
    crew.seats = xcalloc(crew.count, sizeof *crew.seats);
    crew.sockets = xcalloc(crew.count, sizeof *crew.sockets);
    crew.board_bytes = sizeof *crew.job.board + crew.count * sizeof *crew.job.board->claimed;
    crew.job.board =
        mmap(NULL, crew.board_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    crew.job.log = memfd_create("backtalk-corpus", MFD_CLOEXEC);

    bool done = crew.job.board != MAP_FAILED && crew.job.log >= 0;
    if (done) {
        crew.job.board->unclaimed = campaign_execs_left(campaign);
        campaign->meanwhile = (struct heartbeat){mind_workers, &crew};
        done = lead(&crew, err);
        campaign->meanwhile = (struct heartbeat){0};
    } else {
        error_set(err, ERROR_MACHINE, "cannot set up memory for the workers: %m");
    }
    disband(&crew);
    return done;
}
