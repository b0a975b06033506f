#include "binary/go_table.h"

#include "base/reader.h"

/* The offsets count from the start of the table, and those in a row from `rows`. */
struct go_table_header {
    uint32_t magic, sizes;
    uint64_t count, files, text, names, other_tables[3], rows;
};

struct go_table_row {
    uint32_t start;       /* in the text */
    uint32_t description; /* its second word is the offset of the name */
};

static const char *name_of(struct view names, struct view description) {
    struct reader reader = {description};
    uint32_t words[2];
    if (!reader_copy(&reader, words, sizeof words))
        return "";
    struct view name = view_slice(names, words[1], SIZE_MAX);
    return name.len && memchr(name.data, '\0', name.len) ? (const char *)name.data : "";
}

void go_table_each_function(const struct image *image, image_visitor *visit, void *context) {
    struct view table = image_section(image, ".gopclntab").bytes;
    if (!table.len) /* its name in a position-independent program */
        table = image_section(image, ".data.rel.ro.gopclntab").bytes;
    struct reader reader = {table};
    struct go_table_header header;
    if (!reader_copy(&reader, &header, sizeof header) || (header.magic | 1) != 0xfffffff1)
        return;
    uint64_t text =
        header.text ? header.text - image->lowest : image_section(image, ".text").offset;
    struct view names = view_slice(table, header.names, SIZE_MAX);
    struct view rows = view_slice(table, header.rows, SIZE_MAX);

    /* One more row marks the end of the last function. */
    struct go_table_row row = {0}, next;
    reader.rest = rows;
    for (uint64_t i = 0; i <= header.count && reader_copy(&reader, &next, sizeof next); i++) {
        if (i) {
            const char *name = name_of(names, view_slice(rows, row.description, SIZE_MAX));
            visit(context,
                  &(struct image_symbol){name, "", text + row.start, next.start - row.start});
        }
        row = next;
    }
}
