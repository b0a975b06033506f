/* A line-based server with bugs that crash nothing while it runs. README.md lists them. Built with
 * -DMENDED it has none, but still does much that looks like one. */
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#ifndef MENDED
#define MENDED false
#endif

enum { PORT = 7072, NAME_BYTES = 12, CARD_BYTES = 32, CHART_BYTES = 256, LAMPS = 40 };

struct cub {
    struct cub *next;
    char *name;
};

struct note {
    char text[NAME_BYTES];
};

static char line[512]; /* for every client */
static size_t line_len;

static struct cub *cubs;
static struct note *night_note;
static bool has_night_note;
static volatile sig_atomic_t closing;

static void reply(int fd, const char *text) {
    dprintf(fd, "%s\r\n", text);
}

static void reply_bytes(int fd, const void *bytes, size_t len) {
    send(fd, bytes, len, 0);
    reply(fd, "");
}

static size_t number_in(const char *text, size_t most) {
    unsigned long number = strtoul(text, NULL, 10);
    return number < most ? number : most;
}

/* memory-leak: a name that is too long. The cubs are kept on purpose. */
static void on_cub(int fd, const char *argument) {
    struct cub *cub = malloc(sizeof *cub);
    *cub = (struct cub){cubs, strdup(argument)};
    if (strlen(cub->name) <= NAME_BYTES) {
        cubs = cub;
        reply(fd, "200 born");
        return;
    }
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc) */
    dprintf(fd, "501 %s is too long\r\n", cub->name);
    if (MENDED) {
        free(cub->name);
        free(cub);
    }
}

/* descriptor-leak: a bottle that is empty. */
static void on_bottle(int fd, const char *argument) {
    char milk[8];
    int tap = open("/dev/zero", O_RDONLY);
    ssize_t poured = read(tap, milk, number_in(argument, sizeof milk));
    if (poured > 0 || MENDED)
        close(tap);
    reply(fd, poured > 0 ? "200 fed" : "501 no milk");
}

/* uninitialized-reply, from the heap: a card that is not filled to its end. */
static void on_card(int fd, const char *argument) {
    char *card = MENDED ? calloc(1, CARD_BYTES) : malloc(CARD_BYTES);
    memcpy(card, "200 healthy", 11);
    reply_bytes(fd, card, number_in(argument, CARD_BYTES));
    free(card);
}

/* uninitialized-reply, from the stack: a chart of more days than there have been. */
static void on_chart(int fd, const char *argument) {
    char chart[CHART_BYTES];
    memset(chart, '#', MENDED ? sizeof chart : 7);
    reply_bytes(fd, chart, number_in(argument, sizeof chart));
}

/* uninitialized-reply, from another client: an echo that is longer than the call. */
static void on_echo(int fd, const char *argument) {
    reply_bytes(fd, line, number_in(argument, MENDED ? line_len : sizeof line));
}

/* A crash at shutdown: an empty note takes the old one away, and the evening's round reads it. */
static void on_note(int fd, const char *argument) {
    free(night_note);
    night_note = *argument ? calloc(1, sizeof *night_note) : NULL;
    has_night_note = night_note || !MENDED;
    if (night_note)
        snprintf(night_note->text, sizeof night_note->text, "%s", argument);
    reply(fd, "200 noted");
}

static void evening_round(void) {
    if (has_night_note && night_note->text[0])
        puts(night_note->text);
}

/* No bug: memory that is lost only once. */
static void on_paint(int fd, const char *argument) {
    static bool painted;
    char *colour = painted ? NULL : strdup(argument);
    dprintf(fd, "200 %s\r\n", colour ? colour : "still wet");
    painted = true; /* NOLINT(clang-analyzer-unix.Malloc) */
}

/* No bug: a pool of descriptors that fills up. */
static void on_lamp(int fd, const char *argument) {
    static int lit;
    (void)argument;
    lit += lit < LAMPS && open("/dev/null", O_RDONLY) >= 0;
    reply(fd, "200 lit");
}

/* No bug: the last line that was not understood is shown to anyone. */
static char puzzle[64];

static void on_puzzle(int fd, const char *argument) {
    (void)argument;
    dprintf(fd, "200 %s\r\n", puzzle);
}

static const struct command {
    const char *word;
    void (*handle)(int fd, const char *argument);
} commands[] = {
    {"CUB", on_cub},     {"BOTTLE", on_bottle}, {"CARD", on_card},
    {"CHART", on_chart}, {"ECHO", on_echo},     {"NOTE", on_note},
    {"PAINT", on_paint}, {"LAMP", on_lamp},     {"PUZZLE", on_puzzle},
};

/* Each read is one command. */
static void handle(int fd) {
    line[line_len] = '\0';
    line[strcspn(line, "\r\n")] = '\0';
    size_t word_len = strcspn(line, " ");
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
        if (strlen(commands[i].word) == word_len && memcmp(line, commands[i].word, word_len) == 0) {
            commands[i].handle(fd, line + word_len + (line[word_len] == ' '));
            return;
        }
    snprintf(puzzle, sizeof puzzle, "%.63s", line);
    reply(fd, "500 what?");
}

static void serve(int fd) {
    reply(fd, "220 the nursery is open");
    for (ssize_t len; (len = read(fd, line, sizeof line - 1)) > 0;) {
        line_len = (size_t)len;
        handle(fd);
    }
    close(fd);
}

static void begin_closing(int signal) {
    closing = signal;
}

int main(void) {
    signal(SIGPIPE, SIG_IGN);
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = begin_closing}, NULL);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons(PORT),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 || listen(listener, 8)) {
        perror("nursery");
        return 1;
    }
    for (int fd; !closing && (fd = accept(listener, NULL, NULL)) >= 0;)
        serve(fd);
    evening_round();
    return 128 + closing;
}
