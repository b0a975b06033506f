/* The zoo's annex: bugs that are easy to count wrongly. Some look alike and are different, and some
 * look different and are one. README.md lists them. */
#undef NDEBUG
#include <assert.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PORT = 7071, SIGN_BYTES = 8, TANKS = 4, LOG_INFO = 1, LOG_FATAL = 5 };

static int client;
static bool verbose;
static int *volatile keeper; /* nobody has been hired */
static pthread_mutex_t door = PTHREAD_MUTEX_INITIALIZER;

/* Helpers. None of them has a bug, though many a bug ends in one. */

static void reply(const char *text) {
    dprintf(client, "200 %s\r\n", text);
}

static void die(void) {
    abort();
}

static void fatal(const char *why) {
    if (verbose)
        fputs("the annex gives up\n", stderr);
    fputs(why, stderr);
    die();
}

static void check_failed(const char *what) {
    fatal(what);
}

static void require(bool holds, const char *what) {
    if (!holds)
        check_failed(what);
}

__attribute__((format(printf, 2, 3))) static void note(int level, const char *format, ...) {
    char text[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (verbose || level > LOG_INFO)
        fprintf(stderr, "annex: %s\n", text);
    if (level == LOG_FATAL)
        exit(1);
}

static void copy_bytes(char *to, const char *from, size_t count) {
    for (size_t i = 0; i < count; i++)
        to[i] = from[i];
}

static void copy_text(char *to, const char *from) {
    memcpy(to, from, strlen(from) + 1);
}

static char *allocate(size_t bytes) {
    char *block = malloc(bytes);
    if (!block)
        fatal("out of memory\n");
    return block;
}

static void lock(pthread_mutex_t *mutex) {
    if (pthread_mutex_lock(mutex) != 0)
        fatal("cannot lock\n");
}

/* Two bugs each, behind one helper. */

static void on_swim(const char *argument) {
    require(!*argument, "no swimming\n");
    reply("dry");
}

static void on_dive(const char *argument) {
    require(!*argument, "no diving\n");
    reply("dry");
}

static void on_tank(const char *argument) {
    long tank = strtol(argument, NULL, 10);
    if (tank < 0)
        check_failed("a tank below the first\n");
    reply("looking");
    if (tank >= TANKS)
        check_failed("a tank beyond the last\n");
    reply("found");
}

static void on_heat(const char *argument) {
    note(*argument ? LOG_FATAL : LOG_INFO, "too hot: %s", argument);
    reply("warm");
}

static void on_cool(const char *argument) {
    note(*argument ? LOG_FATAL : LOG_INFO, "too cold: %s", argument);
    reply("cool");
}

static void on_sign(const char *argument) {
    char *sign = allocate(SIGN_BYTES);
    copy_bytes(sign, argument, strlen(argument) + 1);
    reply(sign);
    free(sign);
}

static void on_flag(const char *argument) {
    char *flag = allocate(SIGN_BYTES);
    copy_bytes(flag, argument, strlen(argument) + 1);
    reply(flag);
    free(flag);
}

static void on_tag(const char *argument) {
    char tag[SIGN_BYTES];
    copy_text(tag, argument);
    reply(tag);
}

static void on_ring(const char *argument) {
    char ring[SIGN_BYTES];
    copy_text(ring, argument);
    reply(ring);
}

static void on_enter(const char *argument) {
    (void)argument;
    lock(&door);
    reply("inside");
}

static void on_leave(const char *argument) {
    (void)argument;
    lock(&door);
    reply("outside");
}

/* One bug each, with several callers. */

/* A route is legs of a length digit and that many letters, and its last leg may claim too many. */
static const char *skip_route(const char *route) {
    while (*route)
        route += 1 + (*route & 15);
    return route;
}

static void on_walk(const char *argument) {
    char *route = strdup(argument);
    reply(skip_route(route));
    free(route);
}

static void on_ride(const char *argument) {
    char *route = strdup(argument);
    note(LOG_INFO, "a ride");
    reply(skip_route(route));
    free(route);
}

static void on_sail(const char *argument) {
    char route[SIGN_BYTES];
    snprintf(route, sizeof route, "%s", argument);
    reply(skip_route(route));
}

/* This is as short as a helper, but the buffer is its own. */
static void announce(const char *text) {
    char board[SIGN_BYTES];
    memcpy(board, text, strlen(text) + 1);
    reply(board);
}

static void on_show(const char *argument) {
    announce(argument);
    reply("shown");
}

static void on_talk(const char *argument) {
    announce(argument);
    reply("talked");
}

/* So is this one's. */
__attribute__((format(printf, 1, 2))) static void chalk(const char *format, ...) {
    char slate[SIGN_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsprintf(slate, format, arguments);
    va_end(arguments);
    reply(slate);
}

static void on_menu(const char *argument) {
    chalk("1 %s", argument);
    reply("a menu");
}

static void on_news(const char *argument) {
    chalk("%s!", argument);
    reply("news");
}

static void call_keeper(void) {
    ++*keeper;
}

static void on_help(const char *argument) {
    call_keeper();
    reply(argument);
}

static void on_lost(const char *argument) {
    reply(argument);
    call_keeper();
}

/* And this one's rule is its own. */
static void admit(const char *party) {
    assert(strtol(party, NULL, 10) < 100);
    reply("admitted");
}

static void on_class(const char *argument) {
    admit(argument);
    reply("a class");
}

static void on_coach(const char *argument) {
    admit(argument);
    reply("a coach");
}

static const struct annex_command {
    const char *word;
    void (*handle)(const char *argument);
} commands[] = {
    {"SWIM", on_swim}, {"DIVE", on_dive},   {"TANK", on_tank},   {"HEAT", on_heat},
    {"COOL", on_cool}, {"SIGN", on_sign},   {"FLAG", on_flag},   {"TAG", on_tag},
    {"RING", on_ring}, {"ENTER", on_enter}, {"LEAVE", on_leave}, {"WALK", on_walk},
    {"RIDE", on_ride}, {"SAIL", on_sail},   {"SHOW", on_show},   {"TALK", on_talk},
    {"HELP", on_help}, {"LOST", on_lost},   {"CLASS", on_class}, {"COACH", on_coach},
    {"MENU", on_menu}, {"NEWS", on_news},
};

/* Each read is one command. */
static void serve(void) {
    char line[128];
    reply("the annex is open");
    for (ssize_t len; (len = read(client, line, sizeof line - 1)) > 0;) {
        line[len] = '\0';
        line[strcspn(line, "\r\n")] = '\0';
        char *argument = line + strcspn(line, " ");
        if (*argument)
            *argument++ = '\0';
        for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
            if (strcmp(line, commands[i].word) == 0)
                commands[i].handle(argument);
    }
}

int main(void) {
    verbose = getenv("ANNEX_VERBOSE");
    signal(SIGPIPE, SIG_IGN);
    struct sockaddr_in address = {AF_INET, htons(PORT), {htonl(INADDR_LOOPBACK)}, {0}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 || listen(listener, 8))
        note(LOG_FATAL, "cannot listen: %m");
    while ((client = accept(listener, NULL, NULL)) >= 0) {
        serve();
        close(client);
    }
    return 1;
}
