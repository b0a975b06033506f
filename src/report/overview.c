#include "report/overview.h"

#include "base/folder.h"
#include "store/finding.h"
#include "store/run.h"
#include "store/setup.h"
#include "store/shared.h"

#include <time.h>

static json_t *load_run(const char *dir, struct error *err) {
    struct setup setup = {0};
    if (!setup_load(dir, &setup, err))
        return NULL;
    char *stats = path_join(dir, "stats.json");
    json_t *status = path_own_kind(stats) == PATH_MISSING
                         ? json_pack("{si}", "version", RUN_VERSION)
                         : document_load(dir, "stats.json", err);
    if (status) {
        json_object_set_new(status, "running", json_boolean(run_in_use(dir)));
        json_object_set_new(status, "command", document_from_list(&setup.command));
        json_object_set_new(status, "finding_table", findings_tabulate(dir));
    }
    free(stats);
    setup_free(&setup);
    return status;
}

json_t *overview_load(const char *dir, struct error *err) {
    char *setup = path_join(dir, SETUP_FILE), *marker = path_join(dir, SHARED_MARKER);
    json_t *status = NULL;
    if (path_own_kind(setup) != PATH_MISSING)
        status = load_run(dir, err);
    else if (path_own_kind(marker) != PATH_MISSING)
        status = shared_overview(dir, (uint64_t)time(NULL), err);
    else
        error_set(err, ERROR_INPUT,
                  "%s is not a run: there is no %s\nName the folder that `backtalk fuzz` got as -o "
                  "or --sync.",
                  dir, setup);
    free(marker);
    free(setup);
    return status;
}
