/* A line-based server with twelve planted bugs, each of another kind. README.md lists them. */
#undef NDEBUG
#include <assert.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PORT = 7070, NAME_BYTES = 24, PENS = 8, CRATE_BYTES = 1 << 20 };

struct animal {
    int meals;
};

struct visit {
    int fd;
    bool greeted;
    bool over;
    struct animal *animal;
    char *ticket;
    int weights;
    int weighed;
    int gates_open;
    int last_gift;
};

int pen_sizes[PENS] = {4, 8, 15, 16, 23, 42, 5, 9};

static void reply(const struct visit *visit, const char *text) {
    dprintf(visit->fd, "%s\r\n", text);
}

static void reply_number(const struct visit *visit, int number) {
    dprintf(visit->fd, "200 %d\r\n", number);
}

static int number_in(const char *text, int most) {
    long number = strtol(text, NULL, 10);
    return number < 0 ? 0 : number > most ? most : (int)number;
}

/* What a visitor leaves behind stays on the books, so that the zoo has no leak. */
static void *book(void *item) {
    static void **books;
    void **entry = malloc(2 * sizeof *entry);
    entry[0] = books;
    entry[1] = item;
    books = entry;
    return item;
}

static void on_hello(struct visit *visit, const char *argument) {
    visit->greeted = *argument;
    reply(visit, visit->greeted ? "200 welcome" : "501 who are you?");
}

/* heap-buffer-overflow: a long name. */
static void on_name(struct visit *visit, const char *argument) {
    char *name = malloc(NAME_BYTES);
    memcpy(name, argument, strlen(argument) + 1);
    dprintf(visit->fd, "200 named %s\r\n", name);
    free(name);
}

/* stack-buffer-overflow: a long call. */
static void on_call(struct visit *visit, const char *argument) {
    char echo[NAME_BYTES];
    size_t len = 0;
    do
        echo[len] = argument[len];
    while (argument[len++]);
    dprintf(visit->fd, "200 %s\r\n", echo);
}

/* global-buffer-overflow: one pen too far. */
static void on_pen(struct visit *visit, const char *argument) {
    reply_number(visit, pen_sizes[number_in(argument, PENS)]);
}

static void on_adopt(struct visit *visit, const char *argument) {
    (void)argument;
    visit->animal = book(calloc(1, sizeof *visit->animal));
    reply(visit, "200 adopted");
}

/* SIGSEGV, which the server catches: no animal yet. heap-use-after-free: none any more. */
static void on_feed(struct visit *visit, const char *argument) {
    (void)argument;
    reply_number(visit, ++visit->animal->meals);
}

static void on_release(struct visit *visit, const char *argument) {
    static struct animal *released;
    (void)argument;
    if (visit->animal != released)
        free(visit->animal);
    released = visit->animal;
    reply(visit, "200 released");
}

static void on_buy(struct visit *visit, const char *argument) {
    visit->ticket = book(strdup(argument));
    reply(visit, "200 enjoy");
}

/* double-free: a second refund. */
static void on_refund(struct visit *visit, const char *argument) {
    (void)argument;
    free(visit->ticket);
    reply(visit, "200 refunded");
}

static void on_weigh(struct visit *visit, const char *argument) {
    visit->weights += number_in(argument, 1000);
    reply_number(visit, ++visit->weighed);
}

/* SIGFPE: the mean of nothing. */
static void on_mean(struct visit *visit, const char *argument) {
    (void)argument;
    reply_number(visit, visit->weights / visit->weighed);
}

/* signed-integer-overflow: a generous gift. */
static void on_give(struct visit *visit, const char *argument) {
    visit->last_gift = number_in(argument, 99999999) * 100;
    reply(visit, "200 thank you");
}

/* SIGABRT, in a second thread: both gates of the lock are open. */
static void *count_gates(void *context) {
    const struct visit *visit = context;
    assert(visit->gates_open < 2);
    return NULL;
}

static void on_gate(struct visit *visit, const char *argument) {
    visit->gates_open = strcmp(argument, "open") == 0 ? visit->gates_open + 1 : 0;
    pthread_t keeper;
    if (visit->gates_open > 1 && pthread_create(&keeper, NULL, count_gates, visit) == 0)
        pthread_join(keeper, NULL);
    reply_number(visit, visit->gates_open);
}

/* stack-overflow: an odd number of legs. */
static int count_pairs(int legs) {
    volatile int pair = 1;
    int others = legs ? count_pairs(legs - 2) : -1;
    return others + pair;
}

static void on_shoe(struct visit *visit, const char *argument) {
    reply_number(visit, count_pairs(number_in(argument, 100)));
}

/* hang: a tour in strides of nothing. */
static void on_tour(struct visit *visit, const char *argument) {
    volatile int pen = 0;
    while (pen < PENS)
        pen += number_in(argument, PENS);
    reply_number(visit, pen);
}

/* out-of-memory: crates that hold nothing never finish the job. */
static void on_pack(struct visit *visit, const char *argument) {
    int each = number_in(argument, PENS);
    void **crates = NULL;
    for (int left = 2; left > 0; left -= each) {
        void **crate = memset(malloc(CRATE_BYTES), 1, CRATE_BYTES);
        *crate = crates;
        crates = crate;
    }
    for (void **next; crates; crates = next) {
        next = *crates;
        free(crates);
    }
    reply(visit, "200 packed");
}

/* These two end things in good order, and are no bugs. */
static void on_bye(struct visit *visit, const char *argument) {
    (void)argument;
    reply(visit, "221 bye");
    visit->over = true;
}

static void on_shut(struct visit *visit, const char *argument) {
    (void)argument;
    reply(visit, "221 closing the zoo");
    exit(0);
}

static const struct command {
    const char *word;
    void (*handle)(struct visit *visit, const char *argument);
} commands[] = {
    {"HELLO", on_hello}, {"NAME", on_name},     {"CALL", on_call},       {"PEN", on_pen},
    {"ADOPT", on_adopt}, {"FEED", on_feed},     {"RELEASE", on_release}, {"BUY", on_buy},
    {"WEIGH", on_weigh}, {"REFUND", on_refund}, {"MEAN", on_mean},       {"GIVE", on_give},
    {"GATE", on_gate},   {"SHOE", on_shoe},     {"TOUR", on_tour},       {"PACK", on_pack},
    {"BYE", on_bye},     {"SHUT", on_shut},
};

/* Each read is one command. */
static void handle(struct visit *visit, char *line) {
    line[strcspn(line, "\r\n")] = '\0';
    char *argument = line + strcspn(line, " ");
    if (*argument)
        *argument++ = '\0';
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        if (strcmp(line, commands[i].word) != 0)
            continue;
        if (visit->greeted || commands[i].handle == on_hello)
            commands[i].handle(visit, argument);
        else
            reply(visit, "530 say HELLO first");
        return;
    }
    reply(visit, "500 what?");
}

static void serve(int fd) {
    struct visit visit = {.fd = fd};
    char line[512];
    reply(&visit, "220 the zoo is open");
    for (ssize_t len; !visit.over && (len = read(fd, line, sizeof line - 1)) > 0;) {
        line[len] = '\0';
        handle(&visit, line);
        while (len == sizeof line - 1) /* the rest of a line that is too long */
            len = recv(fd, line, sizeof line - 1, MSG_DONTWAIT);
    }
    close(fd);
}

static void leave_quietly(int signal) {
    (void)signal;
    _exit(0);
}

int main(void) {
    signal(SIGPIPE, SIG_IGN);
    signal(SIGSEGV, leave_quietly);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons(PORT),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 || listen(listener, 8)) {
        perror("zoo");
        return 1;
    }
    for (int fd; (fd = accept(listener, NULL, NULL)) >= 0;)
        serve(fd);
    return 1;
}
