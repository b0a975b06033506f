/* Every stage, by the name of its struct, in the order in which a round runs them. */
#pragma once

#define EACH_STAGE(ROW)                                                                            \
    ROW(stage_comparisons)                                                                         \
    ROW(stage_mutation)                                                                            \
    ROW(stage_borrowing)                                                                           \
    ROW(stage_pairs)                                                                               \
    ROW(stage_reuse)                                                                               \
    ROW(stage_fill)                                                                                \
    ROW(stage_repeat)                                                                              \
    ROW(stage_grow)                                                                                \
    ROW(stage_peers)
