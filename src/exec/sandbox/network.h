/* The sandbox's network: a loopback, and Ethernet interfaces that lead nowhere. */
#pragma once

#include "talk/interface.h"

/* For pid 1 of a new sandbox, which it moves into a network namespace of its own. The one
 * that it leaves gets the interfaces' far ends, and lasts as long as the descriptor for it. */
MUST_USE bool sandbox_network_enter(const struct interfaces *interfaces, int *far_network,
                                    struct error *err);
