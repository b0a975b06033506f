#include "binary/rodata.h"

#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>

static void add_sections(Elf *elf, size_t names, struct buf *out) {
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        Elf_Data *data = name && strcmp(name, ".rodata") == 0 ? elf_rawdata(section, NULL) : NULL;
        if (data && data->d_buf)
            buf_add(out, view_of(data->d_buf, data->d_size));
    }
}

bool rodata_read(const char *path, struct buf *out, struct error *err) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set(err, ERROR_INPUT, "cannot open %s: %m", path);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    size_t names;
    bool ok = elf && elf_getshdrstrndx(elf, &names) == 0;
    if (ok)
        add_sections(elf, names, out);
    elf_end(elf);
    close(fd);
    return ok || error_set(err, ERROR_INPUT, "%s is not an ELF file", path);
}
