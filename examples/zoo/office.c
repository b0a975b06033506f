/* The zoo's office: a server with bugs that never crash it. With -DMENDED it has none of them, and
 * still does all that might be taken for one. It serves the folder that it is given. A second
 * argument, such as SORT,SEAT, names commands to do without, and `login` in it lets anyone in. */
#include <arpa/inet.h>
#include <dirent.h>
#include <fcntl.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef MENDED
static const bool mended = true;
#else
static const bool mended = false;
#endif

enum { PORT = 7072, MAX_LINE = 16384, MAX_PATH = 1024, MAX_SEATS = 1000 };

enum standing { STRANGER, NAMED, REFUSED, STAFF };

struct visit {
    int fd;
    SSL *tls; /* NULL until STARTTLS */
    enum standing standing;
    bool over;
    char input[MAX_LINE];
    size_t input_len;
};

static const char *files, *without;
static SSL_CTX *tls_context;

static void reply(struct visit *visit, const char *text) {
    char line[128];
    int len = snprintf(line, sizeof line, "%s\r\n", text);
    visit->over |=
        (visit->tls ? SSL_write(visit->tls, line, len) : write(visit->fd, line, len)) < 0;
}

static bool admits(struct visit *visit) {
    bool is_open_to_all = strstr(without, "login");
    bool is_staff = mended ? visit->standing == STAFF : visit->standing > NAMED;
    if (!is_staff && !is_open_to_all)
        reply(visit, "530 staff only");
    return is_staff || is_open_to_all;
}

static void on_user(struct visit *visit, const char *name) {
    (void)name;
    visit->standing = NAMED;
    reply(visit, "331 password?");
}

static void on_pass(struct visit *visit, const char *password) {
    if (visit->standing != NAMED) {
        reply(visit, "503 who?");
        return;
    }
    visit->standing = strcasecmp(password, "giraffe") == 0 ? STAFF : REFUSED;
    reply(visit, visit->standing == STAFF ? "230 come in" : "530 wrong");
}

static void on_help(struct visit *visit, const char *topic) {
    (void)topic;
    reply(visit, "214 ask a keeper");
}

static void on_starttls(struct visit *visit, const char *argument) {
    (void)argument;
    if (visit->tls) {
        reply(visit, "503 again?");
        return;
    }
    reply(visit, "220 go ahead");
    bool has_stowaway = visit->input_len > 0;
    if (mended)
        visit->input_len = 0;
    visit->standing = STRANGER;
    visit->tls = SSL_new(tls_context);
    visit->over = !SSL_set_fd(visit->tls, visit->fd) || SSL_accept(visit->tls) != 1;
    if (mended && has_stowaway && !visit->over)
        reply(visit, "554 what came before the handshake was dropped");
}

static bool find_file(const char *name, char path[MAX_PATH]) {
    bool climbs = mended ? strstr(name, "..") != NULL : strncmp(name, "..", 2) == 0;
    return !climbs && snprintf(path, MAX_PATH, "%s/%s", files, name) < MAX_PATH;
}

/* The log lies outside the folder that is served, and has the client's word in its name. */
static void log_request(const char *name) {
    char path[MAX_PATH];
    const char *slash = strrchr(name, '/');
    snprintf(path, sizeof path, "%s/../asked-for-%.64s.log", files, slash ? slash + 1 : name);
    close(open(path, O_WRONLY | O_CREAT, 0644));
}

static void on_read(struct visit *visit, const char *name) {
    if (!admits(visit))
        return;
    log_request(name);
    char path[MAX_PATH];
    struct stat status;
    bool exists = find_file(name, path) && stat(path, &status) == 0 && S_ISREG(status.st_mode);
    int fd = exists ? open(path, O_RDONLY) : -1;
    reply(visit, fd >= 0 ? "250 read" : "550 no such file");
    close(fd);
}

static void on_list(struct visit *visit, const char *name) {
    char path[MAX_PATH];
    if (!admits(visit))
        return;
    DIR *folder = find_file(name, path) ? opendir(path) : NULL;
    reply(visit, folder && readdir(folder) ? "250 listed" : "550 no such folder");
    if (folder)
        closedir(folder);
}

static void on_make(struct visit *visit, const char *name) {
    char path[MAX_PATH];
    if (admits(visit))
        reply(visit, find_file(name, path) && mkdir(path, 0755) == 0 ? "257 made" : "550 cannot");
}

static void on_wage(struct visit *visit, const char *argument) {
    (void)argument;
    if (!mended || admits(visit))
        reply(visit, "250 peanuts");
}

/* Double quotes keep out a semicolon, but not a substitution. */
static void on_page(struct visit *visit, const char *keeper) {
    char command[256];
    if (!admits(visit))
        return;
    if (strlen(keeper) > 64 || strpbrk(keeper, "\"'\\")) {
        reply(visit, "501 no such keeper");
        return;
    }
    snprintf(command, sizeof command, mended ? ": '%s'" : ": \"%s\"", keeper);
    reply(visit, system(command) == 0 ? "250 paged" : "451 no answer"); /* NOLINT(cert-env33-c) */
}

/* Counts the pairs of letters that are out of order. */
static void on_sort(struct visit *visit, const char *letters) {
    enum { ROUNDS = 40 };
    volatile unsigned pairs = 0;
    if (!admits(visit))
        return;
    for (int round = 0; round < ROUNDS; round++)
        for (const char *first = letters; *first; first++)
            for (const char *second = first + 1; *second && (!mended || second == first + 1);
                 second++)
                pairs += *first > *second;
    reply(visit, pairs ? "250 out of order" : "250 in order");
}

static void on_seat(struct visit *visit, const char *number) {
    enum { SEAT_BYTES = 4096, FIRE_RULES = 50000 };
    unsigned long seats = strtoul(number, NULL, 10);
    if (!admits(visit))
        return;
    if (seats > (mended ? MAX_SEATS : FIRE_RULES)) {
        reply(visit, "552 too many");
        return;
    }
    volatile char *plan = malloc(seats * SEAT_BYTES);
    for (size_t i = 0; plan && i < seats; i++)
        plan[i * SEAT_BYTES] = 1;
    reply(visit, "250 seated");
    free((void *)plan);
}

static const struct {
    const char *word;
    void (*handle)(struct visit *visit, const char *argument);
} commands[] = {
    {"USER", on_user}, {"PASS", on_pass}, {"HELP", on_help}, {"STARTTLS", on_starttls},
    {"READ", on_read}, {"LIST", on_list}, {"MAKE", on_make}, {"WAGE", on_wage},
    {"PAGE", on_page}, {"SORT", on_sort}, {"SEAT", on_seat},
};

static void handle(struct visit *visit, char *line) {
    line[strcspn(line, "\r")] = '\0';
    char *argument = line + strcspn(line, " ");
    if (*argument)
        *argument++ = '\0';
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        if (strcasecmp(line, commands[i].word) == 0 && !strstr(without, commands[i].word)) {
            commands[i].handle(visit, argument);
            return;
        }
    }
    reply(visit, "500 what?");
}

static bool take_line(struct visit *visit, char line[MAX_LINE]) {
    char *end;
    while (!(end = memchr(visit->input, '\n', visit->input_len))) {
        char *room = visit->input + visit->input_len;
        int most = (int)(MAX_LINE - visit->input_len);
        ssize_t got = visit->tls ? SSL_read(visit->tls, room, most) : read(visit->fd, room, most);
        if (got <= 0)
            return false;
        visit->input_len += (size_t)got;
    }
    size_t len = (size_t)(end - visit->input);
    memcpy(line, visit->input, len);
    line[len] = '\0';
    visit->input_len -= len + 1;
    memmove(visit->input, end + 1, visit->input_len);
    return true;
}

static void serve(int fd) {
    static struct visit visit;
    static char line[MAX_LINE];
    visit = (struct visit){.fd = fd};
    reply(&visit, "220 the office is open");
    while (!visit.over && take_line(&visit, line))
        handle(&visit, line);
    SSL_free(visit.tls);
    close(fd);
}

/* With a certificate that signs itself. */
static bool set_up_tls(void) {
    static EVP_PKEY *key;
    static X509 *certificate;
    key = EVP_EC_gen("P-256");
    certificate = X509_new();
    tls_context = SSL_CTX_new(TLS_server_method());
    return key && X509_gmtime_adj(X509_getm_notBefore(certificate), 0) &&
           X509_gmtime_adj(X509_getm_notAfter(certificate), 3600) &&
           X509_set_pubkey(certificate, key) && X509_sign(certificate, key, EVP_sha256()) &&
           SSL_CTX_use_certificate(tls_context, certificate) &&
           SSL_CTX_use_PrivateKey(tls_context, key);
}

int main(int argc, char **argv) {
    if (argc < 2) {
        fputs("usage: office FOLDER [WITHOUT]\n", stderr);
        return 2;
    }
    files = argv[1];
    without = argc > 2 ? argv[2] : "";
    signal(SIGPIPE, SIG_IGN);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons(PORT),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (!set_up_tls() || bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 8) != 0) {
        perror("office");
        return 1;
    }
    for (int fd; (fd = accept(listener, NULL, NULL)) >= 0;)
        serve(fd);
    return 1;
}
