/* The sandbox's network: a loopback, and Ethernet interfaces that lead nowhere. */
#pragma once

#include "talk/interface.h"

/* For pid 1 of a new sandbox, which it moves into a network namespace of its own. */
MUST_USE bool sandbox_network_enter(const struct interfaces *interfaces, struct error *err);
