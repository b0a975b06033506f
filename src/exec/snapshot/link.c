#include "exec/snapshot/link.h"

#include "base/clock.h"
#include "base/folder.h"
#include "base/text.h"
#include "exec/snapshot/failed_calls.h"
#include "exec/snapshot/frozen.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A start may take this long while the target computes or sleeps, and this long while it does
 * nothing. */
enum { BUSY_START_MS = 120000, QUIET_START_MS = 3000, LOOK_EVERY_MS = 20 };
enum { QUIET_TRY_MS = 100 }; /* in place of QUIET_START_MS, for one of many variants */

/* The runtime ends a hang by itself. This is for a target that has stopped the runtime too. */
enum { BACKSTOP_MS = 10000, BACKSTOP_TIMEOUTS = 10 };

_Static_assert((int)TRANSPORT_ANY == CHANNEL_ANY && (int)TRANSPORT_TCP == CHANNEL_TCP &&
                   (int)TRANSPORT_UDP == CHANNEL_UDP && (int)TRANSPORT_UNIX == CHANNEL_UNIX &&
                   (int)TRANSPORT_SCTP == CHANNEL_SCTP && (int)TRANSPORT_IP == CHANNEL_IP &&
                   (int)TRANSPORT_SERIAL == CHANNEL_SERIAL,
               "the transports agree");

struct endpoint link_endpoint_from(const struct channel_endpoint *endpoint) {
    struct endpoint ours = {.transport = endpoint->transport % TRANSPORT_COUNT,
                            .port = endpoint->port};
    memcpy(ours.path, endpoint->path, ENDPOINT_MAX_PATH);
    return ours;
}

struct channel_endpoint link_endpoint_to(const struct endpoint *endpoint) {
    struct channel_endpoint theirs = {.transport = endpoint->transport, .port = endpoint->port};
    memcpy(theirs.path, endpoint->path, strnlen(endpoint->path, ENDPOINT_MAX_PATH));
    return theirs;
}

static bool has_helpers(const struct executor_config *config) {
    return config->helpers && *config->helpers;
}

static uint32_t add_strings(struct buf *list, char *const *strings) {
    uint32_t count = 0;
    for (; strings && strings[count]; count++)
        buf_add(list, view_of(strings[count], strlen(strings[count]) + 1));
    return count;
}

static bool list_helpers(struct runtime_link *link, struct error *err) {
    struct channel_helpers *helpers = &link->channel->helpers;
    helpers->count = 0;
    if (!link->config.resets_helpers || !has_helpers(&link->config))
        return true;
    struct buf list = {0};
    helpers->count = add_strings(&list, link->config.helpers);
    helpers->variable_count = add_strings(&list, link->launch.helper_environment.items);
    bool fits = list.len <= sizeof helpers->strings;
    if (fits)
        memcpy(helpers->strings, list.data, list.len);
    buf_free(&list);
    return fits || error_set(err, ERROR_INPUT,
                             "the helpers' commands and environment have more than %zu KB\n"
                             "Unset some variables, or leave out --reset-helpers.",
                             sizeof helpers->strings >> 10);
}

bool link_open(struct runtime_link *link, const struct executor_config *config, struct error *err) {
    *link = (struct runtime_link){.config = *config, .channel_fd = -1};
    if (!launch_prepare(&link->launch, config, err) ||
        !launch_hand_socket(&link->launch, config, err) ||
        !launch_preload(&link->launch, "libbacktalk-runtime.so", err))
        return false;
    launch_tune_sanitizers(&link->launch, CHANNEL_REPORT_PATH, config->full_reports);
    if (!launch_get(&link->launch, "LD_BIND_NOW")) /* or each case would bind symbols again */
        launch_set(&link->launch, "LD_BIND_NOW", "1");

    void *memory = MAP_FAILED;
    link->channel_fd = memfd_create(CHANNEL_NAME, MFD_CLOEXEC);
    if (link->channel_fd >= 0 && ftruncate(link->channel_fd, sizeof *link->channel) == 0)
        memory = mmap(NULL, sizeof *link->channel, PROT_READ | PROT_WRITE, MAP_SHARED,
                      link->channel_fd, 0);
    if (memory == MAP_FAILED)
        return error_set(err, ERROR_MACHINE, "cannot make memory to share with the target: %m");
    link->channel = memory;
    link->probes = probes_new(link->channel, &link->config);
    return true;
}

void link_stop(struct runtime_link *link) {
    if (link->process)
        process_free(link->process);
    link->process = NULL;
}

void link_close(struct runtime_link *link) {
    link_stop(link);
    probes_free(link->probes);
    if (link->channel)
        munmap(link->channel, sizeof *link->channel);
    if (link->channel_fd >= 0)
        close(link->channel_fd);
    launch_free(&link->launch);
    strings_free(&link->private_files);
}

static void serve_wait_for_helpers(struct runtime_link *link) {
    _Atomic uint32_t *awaits = &link->channel->request.awaits_helpers;
    if (!*awaits)
        return;
    process_await_helpers(link->process, link->config.timeout_ms);
    link->helper_waits++;
    *awaits = 0;
    syscall(SYS_futex, awaits, FUTEX_WAKE, INT_MAX);
}

static bool await_served(struct runtime_link *link, uint32_t number) {
    struct channel_request *request = &link->channel->request;
    serve_wait_for_helpers(link);
    uint32_t served = request->served;
    struct timespec pause = {0, LOOK_EVERY_MS * 1000000L};
    if (served != number && !link->channel->tryout.ended && !probes_serve(link->probes))
        syscall(SYS_futex, &request->served, FUTEX_WAIT, served, &pause);
    return request->served == number;
}

void link_read_private_files(struct runtime_link *link) {
    const struct channel_private_files *files = &link->channel->private_files;
    size_t count = MIN((size_t)files->count, (size_t)CHANNEL_MAX_PRIVATE_FILES);
    bool all_complete = true;
    for (size_t i = link->private_files_read; i < count; i++) {
        if (!files->ids[i].complete) {
            all_complete = false;
            continue;
        }
        char *path = view_to_text(view_of(files->paths[i], CHANNEL_PATH_BYTES));
        if (*path == '/' && !strings_contain(&link->private_files, path) && path_is_private(path))
            strings_add(&link->private_files, path);
        free(path);
        link->private_files_read += all_complete;
    }
}

/* A new sandbox numbers its files anew. */
static void reset_private_files(struct runtime_link *link) {
    struct channel_private_files *files = &link->channel->private_files;
    link_read_private_files(link);
    memset(files->ids, 0,
           MIN((size_t)files->count, (size_t)CHANNEL_MAX_PRIVATE_FILES) * sizeof *files->ids);
    files->count = 0;
    link->private_files_read = 0;
}

/* One that does not fit is left out, and so is lost only to a program that clears its own. */
static void list_needed_variables(const struct launch *launch, struct channel_setup *setup) {
    static const char *const names[] = {"LD_PRELOAD", "LD_LIBRARY_PATH", "ASAN_OPTIONS",
                                        "UBSAN_OPTIONS", "MSAN_OPTIONS"};
    struct buf list = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        size_t before = list.len;
        if (!launch_get(launch, names[i]))
            continue;
        buf_printf(&list, "%s=%s", names[i], launch_get(launch, names[i]));
        buf_add_byte(&list, '\0');
        if (list.len >= sizeof setup->variables)
            list.len = before;
    }
    memcpy(setup->variables, list.data, list.len);
    buf_free(&list);
}

static struct channel_host host_to(const struct host_address *host) {
    struct channel_host theirs = {.family = (uint16_t)host->family};
    memcpy(theirs.bytes, &host->v6, sizeof theirs.bytes);
    return theirs;
}

static struct channel_link link_of(const struct executor_config *config, int family) {
    struct link link;
    if (config->no_sandbox || !interfaces_link(&config->interfaces, family, &link))
        return (struct channel_link){0};
    return (struct channel_link){FIRST_INDEX + link.number, host_to(&link.own),
                                 host_to(&link.neighbour)};
}

void link_reset(struct runtime_link *link) {
    struct channel *channel = link->channel;
    const struct executor_config *config = &link->config;
    channel->magic = CHANNEL_MAGIC;
    channel->version = CHANNEL_VERSION;
    channel->request = (struct channel_request){.requested = 1};
    channel->target = (struct channel_target){0};
    channel->siblings = (struct channel_siblings){0};
    channel->child_crash.claimed = channel->child_crash.complete = 0;
    reset_private_files(link);
    channel->setup =
        (struct channel_setup){.seed = config->seed,
                               .clock_s = config->clock_s,
                               .memory_bytes = config->memory_bytes,
                               .timeout_ms = config->timeout_ms,
                               .shares_files = config->no_sandbox,
                               .rewinds = config->kind == EXECUTOR_REWIND,
                               .client = config->client,
                               .has_helpers = has_helpers(config) && !config->resets_helpers,
                               .breakpoints = config->breakpoints,
                               .port = link_endpoint_to(&config->port),
                               .links = {link_of(config, AF_INET), link_of(config, AF_INET6)},
                               .send_to = host_to(&config->interfaces.send_to)};
    list_needed_variables(&link->launch, &channel->setup);
    memcpy(channel->setup.roots, link->launch.roots.data, link->launch.roots.len);
    probes_restart(link->probes);
}

static bool explain_failure(const struct runtime_link *link, struct error *err) {
    const char *failure = link->channel->target.failure;
    struct buf text = {0};
    text_escape_line(&text,
                     view_of(failure, strnlen(failure, sizeof link->channel->target.failure)));
    error_set(err, ERROR_MACHINE, "cannot take control of %s: %s", link->launch.program,
              buf_text(&text));
    buf_free(&text);
    if (!link->channel->helpers.count)
        return false;
    err->kind = ERROR_INPUT; /* so that no other executor is tried, which would not reset them */
    return error_add(err, "See what --reset-helpers needs in docs/executors.md, or leave it out.");
}

static bool explain_silence(struct runtime_link *link, bool busy, struct error *err) {
    const struct channel_target *target = &link->channel->target;
    if (!target->loaded) {
        error_set(err, ERROR_MACHINE, "%s did not load Backtalk's runtime", link->launch.program);
        return error_add(err, "That takes a dynamically linked x86-64 program which is not "
                              "set-user-ID. Others run with --executor socket.");
    }
    struct endpoint listeners[CHANNEL_MAX_LISTENERS];
    size_t count = MIN(target->listener_count, (uint32_t)CHANNEL_MAX_LISTENERS);
    for (size_t i = 0; i < count; i++) {
        listeners[i] = link_endpoint_from(&target->listeners[i]);
        link->never_reads |= !busy && endpoint_matches(&link->config.port, &listeners[i]);
    }
    launch_explain_silence(&link->launch, &link->config, listeners, count, err);
    if (link->never_reads)
        error_add(err, "If it hands the socket to another program, use --executor socket.");
    return busy && error_add(err, "It was still computing or sleeping after %d seconds.",
                             BUSY_START_MS / 1000);
}

bool link_await_start(struct runtime_link *link, struct error *err) {
    uint64_t quiet_ms = link->tries.slowest_ms ? QUIET_TRY_MS : QUIET_START_MS;
    uint64_t busy_ms =
        link->tries.slowest_ms ? executor_start_limit_ms(link->tries.slowest_ms) : BUSY_START_MS;
    busy_ms = MIN(busy_ms, link->config.start_ms ?: busy_ms);
    struct channel *channel = link->channel;
    uint64_t began_ms = clock_now_ms(), active_ms = began_ms;
    for (uint32_t signs = 0; !await_served(link, 1);) {
        struct process_status status = process_poll(link->process);
        uint64_t now_ms = clock_now_ms();
        uint32_t new_signs = channel->target.heartbeat + channel->target.loaded;
        if (new_signs != signs)
            active_ms = now_ms;
        signs = new_signs;
        if (*channel->target.failure)
            return explain_failure(link, err);
        if (status.all_ended || channel->tryout.ended)
            return launch_explain_exit(&link->launch, status.wait_status, err);
        /* On a crowded machine, it may only have had no turn. */
        bool quiet = now_ms - active_ms > quiet_ms && !process_is_awake(link->process);
        if (quiet || now_ms - began_ms > busy_ms)
            return explain_silence(link, !quiet, err);
    }
    return true;
}

bool link_launch(struct runtime_link *link, struct error *err) {
    link_stop(link);
    link_reset(link);
    frozen_prepare(link);
    if (!list_helpers(link, err))
        return false;
    struct process_config process = launch_process(&link->launch, &link->config);
    if (link->channel->helpers.count)
        process.helpers = NULL;
    process.pass_fd = link->channel_fd;
    process.pass_fd_as = CHANNEL_FD;
    link->process = process_start(&process, err);
    return link->process;
}

bool link_start(struct runtime_link *link, struct error *err) {
    if (!link_launch(link, err) || link_await_start(link, err))
        return link->process;
    failed_calls_explain(&link->channel->target, err);
    process_add_output(link->process, err);
    link_stop(link);
    return false;
}

bool link_request(struct runtime_link *link, size_t depth, size_t cases_len, bool resets) {
    struct channel *channel = link->channel;
    struct channel_request *request = &channel->request;
    request->depth = depth;
    request->cases_len = cases_len;
    request->resets = resets;
    request->cursor = request->results_len = request->penalty = 0;
    channel->setup.timeout_ms = link->config.timeout_ms;
    channel->setup.ignored = link->ignored;
    channel->setup.monitors = link->monitors;
    channel->setup.aim = (struct channel_aim){link->aim.serial, link->aim.fill};
    channel->setup.peak_kinds = link->peak_kinds;
    uint32_t number = ++request->requested;
    syscall(SYS_futex, &request->requested, FUTEX_WAKE, 1);

    /* Counted in looks, so that time in which we were suspended does not count. */
    uint64_t patience =
        (BACKSTOP_MS + (uint64_t)link->config.timeout_ms * BACKSTOP_TIMEOUTS) / LOOK_EVERY_MS;
    for (uint64_t looks = 0, signs = 0; !await_served(link, number);) {
        uint64_t new_signs = MIN((size_t)request->cursor, cases_len) + link->helper_waits;
        looks = new_signs > signs ? 0 : looks + 1;
        signs = MAX(signs, new_signs);
        bool scribbled = request->requested != number || request->depth != depth ||
                         request->cases_len != cases_len ||
                         channel->setup.timeout_ms != link->config.timeout_ms;
        if (scribbled || process_poll(link->process).all_ended ||
            (looks > patience && !link->config.debugged)) {
            link_stop(link);
            return false;
        }
    }
    return true;
}
