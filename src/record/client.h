/* A real client, started by the shell in a sandbox of its own, and sockets in its network. */
#pragma once

#include "exec/executor.h"
#include "exec/process/process.h"

struct client;

/* Prepares the sandbox, but runs nothing yet. Of the config, only `no_sandbox` counts. */
MUST_USE struct client *client_new(const char *command, const struct executor_config *config,
                                   struct error *err);
void client_free(struct client *client);

/* Like socket(), in the client's network. The socket does not block. */
MUST_USE int client_socket(struct client *client, int family, int type);

/* Listens at a Unix socket's path as the client sees it, like client_socket(). */
MUST_USE int client_listen_at(struct client *client, const char *path);

void client_begin(struct client *client);

/* Whether the command has ended, and then how, as from waitpid(). Never blocks. */
bool client_has_ended(struct client *client, int *wait_status);

/* The end of what it has printed. */
struct view client_output(struct client *client);
