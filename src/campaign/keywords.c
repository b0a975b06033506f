#include "campaign/keywords.h"

#include "base/file.h"
#include "base/folder.h"
#include "binary/rodata.h"

/* A library counts if one in this many of the edges that were reached lie in it. */
enum { LEAST_PART = 8 };

static char *find_program(const struct executor_config *target) {
    const char *name = target->argv[0];
    if (strchr(name, '/'))
        return target->cwd && path_kind(name) != PATH_FILE ? path_join(target->cwd, name)
                                                           : xstrdup(name);
    return path_search(getenv("PATH"), name);
}

/* The program, or if that is only a wrapper such as a script, the first file that is measured. */
static char *find_server(const struct executor_config *target, const struct executor *executor) {
    char *typed = find_program(target), *program = typed ? realpath(typed, NULL) : NULL;
    const char *first = NULL, *module;
    free(typed);
    for (uint32_t i = 0; (module = executor_module_path(executor, i)); i++) {
        if (program && strcmp(module, program) == 0)
            return program;
        if (!first && *module)
            first = module;
    }
    if (!first)
        return program;
    free(program);
    return xstrdup(first);
}

static bool is_busy(uint32_t module, const struct executor *executor, const struct engine *engine) {
    size_t own = 0, all = 0;
    for (uint32_t edge = 0; engine_first_sight(engine, all, &edge); all++)
        own += executor_edge_site(executor, edge).module == module;
    return own && own * LEAST_PART >= all;
}

static void add_file(struct dictionary *words, const char *path) {
    struct buf data = {0};
    if (rodata_read(path, &data, &(struct error){0}))
        dictionary_add_strings(words, buf_view(&data));
    buf_free(&data);
}

void keywords_gather(struct dictionary *words, const struct executor_config *target,
                     const struct executor *executor, const struct engine *engine) {
    char *server = target->argv ? find_server(target, executor) : NULL;
    if (!server)
        return;
    add_file(words, server);
    const char *module;
    for (uint32_t i = 0; (module = executor_module_path(executor, i)); i++)
        if (strcmp(module, server) != 0 && is_busy(i, executor, engine))
            add_file(words, module);
    free(server);
}
