/* A chat server in the style of IRC. Seeds can run every edge of it, and still each command
 * but NICK has a bug. */
#include "guarded.h"
#include "one_client.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum { MAX_NICK = 30, MAX_PARAMETERS = 15, MAX_CHANNELS = 700, MAX_TOPIC = 1500, MAX_AWAY = 1200 };

#define COMMAND(name) __attribute__((noinline)) static const char *name(char *argument)

static char nick[MAX_NICK + 1], id[24], welcome[64];
static char *online, *topic, *away;
static char **channels;
static int *ended_session;

/* The operator, and then the client. */
static struct user {
    const char *id;
    int *session;
} users[2];

/* Names are looked up by their hashes, so no comparison gives them away. */
static uint64_t hash_of(const char *name) {
    uint64_t hash = 0;
    while (*name)
        hash = (hash ^ (uint8_t)*name++) * 0x100000001b3;
    return hash;
}

COMMAND(set_nick) {
    if (strlen(argument) > MAX_NICK)
        return "432 too long\r\n";
    strcpy(nick, argument);
    return welcome;
}

/* There is room for the longest nickname five times. */
COMMAND(ison_bug) {
    char *end = online;
    char *name = strtok(argument, " ");
    for (int i = 0; name && i < MAX_PARAMETERS; i++, name = strtok(NULL, " "))
        if (hash_of(name) == hash_of(nick))
            end = stpcpy(stpcpy(end, name), " ");
    return "303 done\r\n";
}

/* There is room for one channel less than the limit. */
COMMAND(repeat_bug) {
    static const char *const replies[] = {"405 too many\r\n", "366 joined\r\n"};
    size_t count = 0;
    char *names[MAX_MESSAGE];
    for (char *name = strtok(argument, ","); name; name = strtok(NULL, ","))
        names[count++] = name;
    volatile bool fits = count <= MAX_CHANNELS;
    memcpy(channels, names, count * sizeof *names * fits);
    return replies[fits];
}

/* There is no room for the longest topic's NUL. Only the reply shows the limit. */
COMMAND(grow_bug) {
    static const char *const replies[] = {"417 too long\r\n", "332 set\r\n"};
    volatile bool fits = strlen(argument) <= MAX_TOPIC;
    memcpy(topic, argument, (strlen(argument) + 1) * fits);
    return replies[fits];
}

/* There is room for all but one of the bytes to be escaped. */
COMMAND(fill_bug) {
    static const uint8_t is_escaped[256] = {['"'] = 1, ['\\'] = 1, [0x80 ... 0xff] = 1};
    if (strlen(argument) > MAX_AWAY)
        return "417 too long\r\n";
    for (char *end = away; *argument; *end++ = *argument++) {
        *end = '\\';
        end += is_escaped[(uint8_t)*argument];
    }
    return "306 away\r\n";
}

/* A client that kills itself still counts the kill. */
COMMAND(reuse_bug) {
    for (volatile size_t i = 0; i < 2; i++)
        if (hash_of(argument) == hash_of(users[i].id))
            users[i].session = ended_session;
    ++*users[1].session;
    return "361 done\r\n";
}

static void begin(void) {
    static int kills[2];
    users[0] = (struct user){"operator", &kills[0]};
    users[1] = (struct user){id, &kills[1]};
    nick[0] = '\0';
}

static const char *handle(char *message, size_t len) {
    static const struct {
        const char *word;
        const char *(*run)(char *argument);
    } commands[] = {{"NICK ", set_nick},  {"ISON ", ison_bug}, {"JOIN ", repeat_bug},
                    {"TOPIC ", grow_bug}, {"AWAY ", fill_bug}, {"KILL ", reuse_bug}};
    (void)len;
    message[strcspn(message, "\r\n")] = '\0';
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
        if (strncmp(message, commands[i].word, strlen(commands[i].word)) == 0)
            return commands[i].run(message + strlen(commands[i].word));
    return "421 unknown\r\n";
}

int main(int argc, char **argv) {
    (void)argc;
    online = guarded(5 * (MAX_NICK + 1) + 1, has_bug(argv, "ison_bug"));
    channels = guarded((MAX_CHANNELS - 1) * sizeof *channels, has_bug(argv, "repeat_bug"));
    topic = guarded(MAX_TOPIC, has_bug(argv, "grow_bug"));
    away = guarded(2 * MAX_AWAY - 1, has_bug(argv, "fill_bug"));
    ended_session = has_bug(argv, "reuse_bug") ? NULL : malloc(sizeof(int));
    sprintf(id, "u%x", (unsigned)random());
    sprintf(welcome, "001 welcome, your id is %s\r\n", id);
    serve(begin, handle);
}
