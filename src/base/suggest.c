#include "base/suggest.h"

#include <ctype.h>

enum { LONGEST = 64 };

/* Insertions, deletions, replacements and swaps of neighbours, whatever the case. */
static size_t edit_distance(struct view a, struct view b) {
    uint8_t cost[LONGEST + 1][LONGEST + 1];
    for (size_t i = 0; i <= a.len; i++) {
        for (size_t j = 0; j <= b.len; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = (uint8_t)(i + j);
                continue;
            }
            int best = cost[i - 1][j - 1] + (tolower(a.data[i - 1]) != tolower(b.data[j - 1]));
            best = MIN(best, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a.data[i - 1] == b.data[j - 2] && a.data[i - 2] == b.data[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[a.len][b.len];
}

void suggest_offer(struct suggestion *suggestion, const char *candidate) {
    struct view typed = suggestion->typed, name = view_of_text(candidate);
    if (typed.len > LONGEST || name.len > LONGEST)
        return;
    size_t distance = edit_distance(typed, name);
    bool abbreviated = typed.len >= 3 && view_starts_with(name, typed);
    bool close = abbreviated || distance <= (typed.len + 1) / 3;
    if (close && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
