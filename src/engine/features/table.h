/* Every domain of features, by the name of its struct. An entry is credited to the first that finds
 * something new in it, so those with a bound on their entries come last. */
#pragma once

#define EACH_DOMAIN(ROW)                                                                           \
    ROW(domain_edges)                                                                              \
    ROW(domain_states)                                                                             \
    ROW(domain_solver_progress)                                                                    \
    ROW(domain_reply_sequences)                                                                    \
    ROW(domain_headroom)                                                                           \
    ROW(domain_copy_sizes)                                                                         \
    ROW(domain_loop_counts)                                                                        \
    ROW(domain_stack_depth)                                                                        \
    ROW(domain_costs)
