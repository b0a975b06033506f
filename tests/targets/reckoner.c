/* A server with languages inside its lines, and a bug in each. CALC takes an expression, NAME
 * stores a name, and FIND matches a pattern against that. */
#include <ctype.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum { MAX_NESTING = 100 };

struct parser {
    const char *at;
    unsigned nesting;
    bool failed;
};

/* Comparisons tell nothing of the operands, which are doubles. */
__attribute__((noinline)) static double digit_at(double number, double position) {
    static const char digits[] = "0123456789";
    if (position < 0 && (uint32_t)(int64_t)-position * 2654435761U == 1U << 31)
        abort(); /* the one position that has no opposite */
    return digits[(uint64_t)(int64_t)(number + position) % 10];
}

static bool skip(struct parser *parser, const char *text) {
    bool found = strncmp(parser->at, text, strlen(text)) == 0;
    parser->at += found ? strlen(text) : 0;
    return found;
}

static double expression(struct parser *parser) {
    char *end;
    double value = strtod(parser->at, &end);
    if (end > parser->at) {
        parser->at = end;
        return value;
    }
    bool adds = skip(parser, "sum(");
    if (++parser->nesting > MAX_NESTING || !(adds || skip(parser, "digit("))) {
        parser->failed = true;
        return 0;
    }
    value = expression(parser);
    parser->failed |= !skip(parser, ",");
    double second = parser->failed ? 0 : expression(parser);
    parser->failed |= !skip(parser, ")");
    parser->nesting--;
    return adds || parser->failed ? value + second : digit_at(value, second);
}

/* Takes a frame for each star that it gets past, and so needs a name as long as the pattern. */
__attribute__((noinline)) static bool matches(const char *pattern, const char *name) {
    volatile char frame[128] = {0};
    if (!*pattern || !*name)
        return !*pattern && !*name;
    if (*pattern == '*')
        return matches(pattern + 1, name + 1) + frame[0];
    while (*pattern && *name && (*pattern == '?' || (*pattern == *name && isalpha(*name))))
        pattern++, name++;
    return *pattern == '*' ? matches(pattern, name) + frame[0] : !*pattern && !*name;
}

static const char *handle(const char *line, char **name) {
    struct parser parser = {line};
    if (skip(&parser, "CALC ")) {
        expression(&parser);
        return parser.failed ? "500" : "200";
    }
    if (skip(&parser, "NAME ")) {
        free(*name);
        *name = strdup(parser.at);
        return "200";
    }
    if (skip(&parser, "FIND "))
        return *name && matches(parser.at, *name) ? "200" : "204";
    return "500";
}

int main(void) {
    struct sockaddr_in address = {AF_INET, htons(7000), {htonl(INADDR_LOOPBACK)}, {0}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 1))
        return 1;
    signal(SIGPIPE, SIG_IGN);
    for (int client; (client = accept(listener, NULL, NULL)) >= 0;) {
        FILE *input = fdopen(client, "r");
        char *line = NULL, *name = NULL;
        for (size_t room = 0; getline(&line, &room, input) > 0;) {
            line[strcspn(line, "\n")] = '\0';
            dprintf(client, "%s\n", handle(line, &name));
        }
        free(line);
        free(name);
        fclose(input);
    }
    return 1;
}
