#include "driver/spares.h"

#include "base/role.h"
#include "base/space.h"
#include "driver/pagemap.h"

#include <sys/mman.h>

enum { MAX_SPARES = 8 };

struct spare {
    size_t len;        /* of the pages on its shelf, or 0 */
    struct range lent; /* where the case has them instead */
};

static KEPT bool active;
static KEPT char *shelves;
static KEPT_ARRAY struct spare spares[MAX_SPARES];

void spares_init(void) {
    shelves = space_reserve_kept((size_t)MAX_SPARES * SPARES_MOST_BYTES);
}

void spares_begin(void) {
    active = true;
    memset(spares, 0, sizeof spares);
}

void spares_end(void) {
    active = false;
    real(madvise, shelves, (size_t)MAX_SPARES * SPARES_MOST_BYTES, MADV_DONTNEED);
}

static uintptr_t shelf_of(const struct spare *spare) {
    return (uintptr_t)shelves + (size_t)(spare - spares) * SPARES_MOST_BYTES;
}

/* What it moves from stays mapped, and is blank. */
static bool move(uintptr_t from, uintptr_t to, size_t len) {
    return real(mremap, from, len, len, MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP, to) > 0;
}

static struct spare *find_unlent(size_t len) {
    for (struct spare *spare = spares; spare < spares + MAX_SPARES; spare++)
        if (spare->len == len && !range_len(spare->lent))
            return spare;
    return NULL;
}

bool spares_lend(struct range range) {
    size_t len = range_len(range);
    if (!active || len < SPARES_LEAST_BYTES || len > SPARES_MOST_BYTES)
        return false;
    struct spare *spare = find_unlent(len) ?: find_unlent(0);
    if (!spare)
        return false;
    bool has_pages = spare->len;
    *spare = (struct spare){.lent = range};
    return has_pages && move(shelf_of(spare), range.begin, len) && pagemap_blank(range);
}

void spares_take_back(struct range range) {
    for (struct spare *spare = spares; active && driven() && spare < spares + MAX_SPARES; spare++) {
        size_t len = range_len(spare->lent), common = range_len(range_common(spare->lent, range));
        if (!common)
            continue;
        bool shelved = common == len && move(spare->lent.begin, shelf_of(spare), len);
        *spare = (struct spare){.len = shelved ? len : 0};
    }
}

void spares_give_away(struct range range) {
    for (struct spare *spare = spares; spare < spares + MAX_SPARES; spare++)
        if (range_len(range_common(spare->lent, range)))
            *spare = (struct spare){0};
}
