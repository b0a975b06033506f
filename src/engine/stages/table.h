/* Every stage, by the name of its struct, in the order in which a round runs them. Those
 * with few cases come first, since a round on a slow message runs out of time. */
#pragma once

#define EACH_STAGE(ROW)                                                                            \
    ROW(stage_logins)                                                                              \
    ROW(stage_announcements)                                                                       \
    ROW(stage_upgrades)                                                                            \
    ROW(stage_commands)                                                                            \
    ROW(stage_paths)                                                                               \
    ROW(stage_faults)                                                                              \
    ROW(stage_comparisons)                                                                         \
    ROW(stage_aftermath)                                                                           \
    ROW(stage_mutation)                                                                            \
    ROW(stage_borrowing)                                                                           \
    ROW(stage_pairs)                                                                               \
    ROW(stage_reuse)                                                                               \
    ROW(stage_fill)                                                                                \
    ROW(stage_repeat)                                                                              \
    ROW(stage_grow)                                                                                \
    ROW(stage_grammars)                                                                            \
    ROW(stage_peers)
