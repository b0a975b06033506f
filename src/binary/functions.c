#include "binary/functions.h"

#include "base/map.h"
#include "base/reader.h"
#include "binary/discover.h"
#include "binary/go_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

struct finder {
    const struct image *image;
    function_list *found;
    struct extent stubs[3];
    struct map sized, named, foreign, fragments; /* by offset */
};

static void add(struct finder *finder, uint64_t offset, uint64_t size) {
    struct extent code = finder->image->code;
    if (!size || size > code.bytes.len || !extent_has(code, offset) ||
        !extent_has(code, offset + size - 1))
        return;
    for (size_t i = 0; i < COUNT_OF(finder->stubs); i++)
        if (extent_has(finder->stubs[i], offset))
            return;
    map_add(&finder->sized, offset, 0);
    VEC_PUSH(finder->found, (struct function){.offset = (uint32_t)offset, .size = (uint32_t)size});
}

/* Reads a number in one of the fixed-size DW_EH_PE formats. */
static bool read_encoded(struct reader *reader, uint8_t encoding, uint64_t *value) {
    static const uint8_t widths[8] = {
        [DW_EH_PE_absptr] = 8, [DW_EH_PE_udata2] = 2, [DW_EH_PE_udata4] = 4, [DW_EH_PE_udata8] = 8};
    unsigned width = widths[encoding & 7];
    if (!width || !reader_uint(reader, width, false, value))
        return false;
    if (encoding & DW_EH_PE_signed && width < 8 && *value >> (8 * width - 1))
        *value |= UINT64_MAX << 8 * width;
    return true;
}

static bool read_pointer(const struct image *image, struct extent within, struct reader *reader,
                         uint8_t encoding, uint64_t *offset) {
    uint64_t place = within.offset + (uint64_t)(reader->rest.data - within.bytes.data);
    if (!read_encoded(reader, encoding, offset))
        return false;
    *offset += encoding & DW_EH_PE_pcrel ? place : -image->lowest;
    return true;
}

/* How the entries that share this header write their addresses. */
static uint8_t address_encoding(const Dwarf_CIE *cie) {
    struct reader reader = reader_of(cie->augmentation_data, cie->augmentation_data_size);
    for (const char *letter = cie->augmentation; *letter; letter++) {
        uint8_t encoding;
        if (!strchr("LPR", *letter))
            continue;
        if (!reader_copy(&reader, &encoding, 1) ||
            (*letter == 'P' && !read_encoded(&reader, encoding, &(uint64_t){0})))
            break;
        if (*letter == 'R')
            return encoding;
    }
    return DW_EH_PE_absptr;
}

/* Where the section headers are gone too, the unwinder's own index leads there. */
static struct extent find_frames(const struct image *image) {
    struct extent frames = image_section(image, ".eh_frame");
    struct extent index = image_segment(image, PT_GNU_EH_FRAME);
    struct reader reader = {index.bytes};
    uint8_t header[4];
    uint64_t offset;
    if (!frames.bytes.len && reader_copy(&reader, header, sizeof header) &&
        read_pointer(image, index, &reader, header[1], &offset))
        frames = (struct extent){(uint32_t)offset, image_bytes_at(image, offset)};
    return frames;
}

static void add_unwindable(struct finder *finder) {
    const struct image *image = finder->image;
    struct extent frames = find_frames(image);
    Elf_Data data = {.d_buf = (void *)frames.bytes.data, .d_size = frames.bytes.len};
    struct map encodings = {0};
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off at = 0, next;
         data.d_size && dwarf_next_cfi(image->file.data, &data, true, at, &next, &entry) == 0;
         at = next) {
        if (dwarf_cfi_cie_p(&entry)) {
            /* The entry for a signal's trampoline starts a byte early, inside the padding. */
            if (!strchr(entry.cie.augmentation, 'S'))
                map_add(&encodings, at, address_encoding(&entry.cie));
            continue;
        }
        const uint32_t *encoding = map_find(&encodings, entry.fde.CIE_pointer);
        struct reader reader = reader_of(entry.fde.start, entry.fde.end - entry.fde.start);
        uint64_t offset, size;
        if (encoding && read_pointer(image, frames, &reader, *encoding, &offset) &&
            read_encoded(&reader, *encoding, &size))
            add(finder, offset, size);
    }
    map_free(&encodings);
}

static void add_go_function(void *context, const struct image_symbol *symbol) {
    add(context, symbol->offset, symbol->size);
}

static bool is_foreign(const struct image_symbol *symbol) {
    static const char *const names[] = {
        "__sanitizer",       "__interce",        "__asan", "__lsan",
        "__ubsan",           "__msan",           "__tsan", "__sancov",
        ".module_ctor",      ".module_dtor",     "__afl_", "__cmplog_",
        "InterceptorCommon", "real_pthread_attr"};
    static const char *const sources[] = {"sanitizer_", "asan_", "lsan_", "ubsan_",
                                          "afl-compiler-rt"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strstr(symbol->name, names[i]))
            return true;
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        if (view_starts_with(view_of_text(symbol->source), view_of_text(sources[i])))
            return true;
    return view_starts_with(view_of_text(symbol->name), view_of_text("backtalk_"));
}

static void add_named(void *context, const struct image_symbol *symbol) {
    struct finder *finder = context;
    map_add(&finder->named, symbol->offset, 0);
    if (is_foreign(symbol))
        map_add(&finder->foreign, symbol->offset, 0);
    if (strstr(symbol->name, ".cold"))
        map_add(&finder->fragments, symbol->offset, 0);
    /* In assembly, a symbol's size may take in a table after the code. */
    if (!map_find(&finder->sized, symbol->offset) &&
        discover_is_all_code(finder->image, symbol->offset, symbol->size))
        add(finder, symbol->offset, symbol->size);
}

/* Of two with one start the shorter wins. */
static int by_place(const void *a, const void *b) {
    const struct function *first = a, *second = b;
    if (first->offset != second->offset)
        return first->offset < second->offset ? -1 : 1;
    return (first->size > second->size) - (first->size < second->size);
}

static void sort(function_list *functions) {
    if (functions->len)
        qsort(functions->items, functions->len, sizeof *functions->items, by_place);
}

/* A sanitizer's default hooks do next to nothing, and lose their names to the definitions that win.
 * They lie between its other functions. */
static bool may_be_overridden_hook(const struct finder *finder, const struct function *function) {
    enum { HOOK_MAX_BYTES = 32 };
    return function->size <= HOOK_MAX_BYTES && !map_find(&finder->named, function->offset);
}

void functions_find(const struct image *image, function_list *functions) {
    struct finder finder = {.image = image,
                            .found = functions,
                            .stubs = {image_section(image, ".plt"),
                                      image_section(image, ".plt.got"),
                                      image_section(image, ".plt.sec")}};
    add_unwindable(&finder);
    go_table_each_function(image, add_go_function, &finder);
    image_each_function(image, add_named, &finder);
    sort(functions);
    size_t described = functions->len;
    discover_functions(image, functions);
    if (functions->len > described)
        sort(functions);

    size_t kept = 0;
    uint32_t reached = 0;
    size_t before_hooks = SIZE_MAX; /* while only such have come since a foreign function */
    VEC_EACH (function, functions) {
        bool foreign = map_find(&finder.foreign, function->offset);
        if (foreign)
            before_hooks = kept = MIN(kept, before_hooks);
        else if (!may_be_overridden_hook(&finder, function))
            before_hooks = SIZE_MAX;
        if (function->offset < reached || foreign)
            continue;
        reached = function->offset + function->size;
        function->fragment |= map_find(&finder.fragments, function->offset) != NULL;
        functions->items[kept++] = *function;
    }
    functions->len = kept;
    map_free(&finder.sized);
    map_free(&finder.named);
    map_free(&finder.foreign);
    map_free(&finder.fragments);
}

const struct function *function_at(const function_list *functions, uint64_t offset) {
    if (!functions->len)
        return NULL;
    const struct function *last_before = functions->items;
    for (size_t count = functions->len; count > 1; count -= count / 2)
        last_before += last_before[count / 2].offset <= offset ? count / 2 : 0;
    return offset - last_before->offset < last_before->size ? last_before : NULL;
}
