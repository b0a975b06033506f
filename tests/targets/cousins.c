/* A server whose commands each make several processes act in a certain order. */
#include "commands.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum { PAGE_BYTES = 4096, HANDED = 9, NOBODY = 65534 };

/* The child starts its work, lets the parent do its own, and then finishes. */
static int turns[2];

static void pass_turn(int end) {
    char byte;
    if (write(turns[end], "", 1) != 1 || read(turns[end], &byte, 1) != 1)
        _exit(0);
}

static void interleave(void (*child)(void), void (*parent)(void)) {
    char byte;
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, turns) != 0)
        exit(1);
    if (fork() == 0) {
        child();
        _exit(0);
    }
    close(turns[1]);
    if (read(turns[0], &byte, 1) == 1)
        parent();
    if (write(turns[0], "", 1) == 1)
        wait(NULL);
    close(turns[0]);
}

static void fork_another(void) {
    if (fork() == 0)
        _exit(0);
    wait(NULL);
}

static char *map_page(int prot) {
    return mmap(NULL, PAGE_BYTES, prot, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

COMMAND use_after_unmap(void) {
    volatile char *page = map_page(PROT_READ | PROT_WRITE);
    pass_turn(1);
    munmap((void *)page, PAGE_BYTES);
    *page = 1;
}

COMMAND unmap(int client) {
    (void)client;
    interleave(use_after_unmap, fork_another);
}

/* As the dynamic loader does. */
COMMAND map_into_reserve(void) {
    char *page = map_page(PROT_NONE);
    pass_turn(1);
    int file = open("/bin/sh", O_RDONLY);
    if (mmap(page, PAGE_BYTES, PROT_READ, MAP_PRIVATE | MAP_FIXED, file, 0) != page || !*page)
        abort();
}

COMMAND load(int client) {
    (void)client;
    interleave(map_into_reserve, fork_another);
}

static void *volatile block;

COMMAND allocate(void) {
    block = malloc(1);
}

COMMAND allocate_or_give_up(void) {
    pass_turn(1);
    allocate();
    if (!block)
        abort();
}

COMMAND abort_anyway(void) {
    pass_turn(1);
    abort();
}

static void do_nothing(void) {
}

COMMAND give_up(int client) {
    (void)client;
    interleave(allocate_or_give_up, do_nothing);
}

COMMAND quit(int client) {
    (void)client;
    interleave(abort_anyway, allocate);
}

/* ASan clears the shadow of so large a block by mapping over it. */
COMMAND fill_large_block(void) {
    enum { LARGE = 1 << 20 };
    pass_turn(1);
    block = malloc(LARGE);
    memset(block, 1, LARGE);
}

COMMAND fill(int client) {
    (void)client;
    interleave(fill_large_block, do_nothing);
}

static void raise_again(int number) {
    signal(number, SIG_DFL);
    raise(number);
}

static void signal_child(int number, void (*handler)(int)) {
    signal(number, handler);
    pid_t child = fork();
    if (child == 0)
        _exit(pause());
    signal(number, SIG_DFL);
    int status;
    kill(child, number);
    if (waitpid(child, &status, 0) != child || WTERMSIG(status) != number)
        abort();
}

COMMAND signal_children(int client) {
    (void)client;
    signal_child(SIGABRT, SIG_DFL);
    signal_child(SIGSEGV, SIG_DFL);
    signal_child(SIGABRT, raise_again);
    signal_child(SIGFPE, raise_again);
}

static int prepare_to_execute(const char *how) {
    if (strcmp(how, "master") == 0)
        return dup2(listen_on_loopback(), HANDED);
    if (strcmp(how, "mixed") == 0)
        return seteuid(NOBODY);
    struct sockaddr address = {AF_UNIX}; /* an abstract name */
    int aside = socket(AF_UNIX, SOCK_STREAM, 0);
    return bind(aside, &address, sizeof address) ?: listen(aside, 1);
}

/* With HOW PROGRAM, it executes that as it starts. `master` hands it a listener, `aside` has one
 * that nobody uses, and `mixed` has none but another effective user. */
int main(int argc, char **argv) {
    static const struct named_command commands[] = {
        NAMED(unmap), NAMED(load), NAMED(give_up), NAMED(quit), NAMED(signal_children),
        NAMED(fill),  {0}};
    if (argc == 1)
        return serve_commands(listen_on_loopback(), commands);
    if (has_argument(argv, "service"))
        return serve_commands(HANDED, commands);
    if (prepare_to_execute(argv[1]) < 0)
        return 1;
    if (fork() == 0)
        return execl(argv[2], argv[2], has_argument(argv, "master") ? "service" : NULL, NULL);
    return wait(NULL) < 0;
}
