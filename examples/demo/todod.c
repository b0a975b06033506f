/* todod keeps to-do lists for one client at a time, on 127.0.0.1:7070. It has one bug, planted for
 * `make demo` to find. Nothing in it knows of Backtalk. */
#include <netinet/in.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum { PORT = 7070, MAX_LISTS = 8, MAX_ITEMS = 16, MAX_LINE = 128 };

struct list {
    char *name;
    size_t count;
    char *items[MAX_ITEMS];
};

struct session {
    int socket;
    bool logged_in;
    struct list *lists[MAX_LISTS];
    struct list *current;
    char *done_item; /* for UNDO */
    struct list *done_in;
};

/* The slot of the list with that name or, for NULL, an empty one. */
static struct list **find_slot(struct session *session, const char *name) {
    for (size_t i = 0; i < MAX_LISTS; i++) {
        struct list *list = session->lists[i];
        if (name ? list && strcmp(list->name, name) == 0 : !list)
            return &session->lists[i];
    }
    return NULL;
}

static void free_list(struct list *list) {
    if (!list)
        return;
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->name);
    free(list);
}

static const char *run_login(struct session *session, const char *login) {
    session->logged_in = strcmp(login, "guest letmein") == 0;
    return session->logged_in ? "230 welcome" : "530 wrong name or password";
}

static const char *run_new(struct session *session, const char *name) {
    struct list **slot = find_slot(session, NULL);
    if (!*name || find_slot(session, name))
        return "553 choose another name";
    if (!slot)
        return "552 too many lists";
    session->current = *slot = calloc(1, sizeof **slot);
    session->current->name = strdup(name);
    return "250 created";
}

static const char *run_open(struct session *session, const char *name) {
    struct list **slot = find_slot(session, name);
    if (!slot)
        return "550 no such list";
    session->current = *slot;
    return "250 opened";
}

static const char *run_drop(struct session *session, const char *name) {
    struct list **slot = find_slot(session, name);
    if (!slot)
        return "550 no such list";
    if (*slot == session->current)
        return "551 that list is open";
    free_list(*slot);
    *slot = NULL;
    return "250 dropped";
}

static const char *run_add(struct session *session, const char *text) {
    struct list *list = session->current;
    if (list->count == MAX_ITEMS)
        return "552 the list is full";
    list->items[list->count++] = strdup(text);
    return "250 added";
}

static const char *run_done(struct session *session, const char *number) {
    struct list *list = session->current;
    size_t index = strtoul(number, NULL, 10) - 1;
    if (index >= list->count)
        return "550 no such item";
    free(session->done_item);
    session->done_item = list->items[index];
    session->done_in = list;
    list->count--;
    memmove(&list->items[index], &list->items[index + 1], (list->count - index) * sizeof(char *));
    return "250 done";
}

static const char *run_undo(struct session *session, const char *unused) {
    (void)unused;
    struct list *list = session->done_in;
    if (!session->done_item)
        return "503 nothing to undo";
    if (list->count == MAX_ITEMS)
        return "552 the list is full";
    list->items[list->count++] = session->done_item;
    session->done_item = NULL;
    return "250 restored";
}

static const char *run_show(struct session *session, const char *filter) {
    for (size_t i = 0; i < session->current->count; i++)
        if (strstr(session->current->items[i], filter))
            dprintf(session->socket, "211-%zu %s\r\n", i + 1, session->current->items[i]);
    return "211 end";
}

static const struct command {
    const char *name;
    enum { NEEDS_NOTHING, NEEDS_LOGIN, NEEDS_LIST } needs;
    const char *(*run)(struct session *session, const char *argument);
} commands[] = {
    {"LOGIN", NEEDS_NOTHING, run_login}, {"NEW", NEEDS_LOGIN, run_new},
    {"OPEN", NEEDS_LOGIN, run_open},     {"DROP", NEEDS_LOGIN, run_drop},
    {"ADD", NEEDS_LIST, run_add},        {"DONE", NEEDS_LIST, run_done},
    {"UNDO", NEEDS_LIST, run_undo},      {"SHOW", NEEDS_LIST, run_show},
};

static const char *answer(struct session *session, char *line) {
    line[strcspn(line, "\r\n")] = '\0';
    const char *name = strsep(&line, " ");
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        if (strcmp(name, commands[i].name) != 0)
            continue;
        if (commands[i].needs != NEEDS_NOTHING && !session->logged_in)
            return "530 log in first";
        if (commands[i].needs == NEEDS_LIST && !session->current)
            return "503 open a list first";
        return commands[i].run(session, line ? line : "");
    }
    return "500 unknown command";
}

static void serve(int client) {
    struct session session = {.socket = client};
    FILE *input = fdopen(client, "r");
    dprintf(client, "220 todod ready\r\n");
    for (char line[MAX_LINE]; fgets(line, sizeof line, input);)
        dprintf(client, "%s\r\n", answer(&session, line));
    for (size_t i = 0; i < MAX_LISTS; i++)
        free_list(session.lists[i]);
    free(session.done_item);
    fclose(input);
}

int main(void) {
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons(PORT),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 8) != 0) {
        perror("todod: cannot listen");
        return 1;
    }
    signal(SIGPIPE, SIG_IGN);
    for (int client; (client = accept(listener, NULL, NULL)) >= 0;)
        serve(client);
    perror("todod: cannot accept");
    return 1;
}
