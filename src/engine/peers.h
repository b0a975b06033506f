/* Finds the connections that no seed or description tells of: those that the target opens, and
 * those for which it begins to listen. */
#pragma once

#include "engine/batch.h"

/* Asks whether the target wants a peer after the node. Sets *joined to where that peer may first
 * speak, which is the node or a child that makes the connection, or else to NULL. */
MUST_USE bool peer_join(struct batch *batch, struct node *node, struct node **joined,
                        struct error *err);

/* Two things that a peer might say there. An answer often begins as its question does, and a
 * proxy's upstream speaks as the proxy itself does. */
struct base_message peer_echo(const struct node *joined);
struct base_message peer_imitation(const struct node *joined, const struct tree *tree,
                                   struct rng *rng);
