/* Where --connect leads, and the guard that keeps a typing error from fuzzing someone else. */
#pragma once

#include "exec/executor.h"
#include "exec/net/ports.h"

/* Reads config->address. Unless config->allow_remote is set, it must be loopback on its face: no
 * name is even looked up. An address of many hosts is always refused. */
MUST_USE bool remote_resolve(const struct remote_config *config, struct port *port,
                             struct error *err);
