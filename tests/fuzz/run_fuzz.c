/* A stranger's run folder and shared folder, in which the statistics, the blockers, a finding and a
 * machine's files all hold the input. They are refused with a reason, or shown with no script on
 * the page and no control on the terminal. */
#include "base/file.h"
#include "base/folder.h"
#include "base/rng.h"
#include "report/overview.h"
#include "report/page.h"
#include "report/report_data.h"
#include "report/sarif.h"
#include "report/status_text.h"
#include "report/why.h"
#include "store/shared.h"
#include "triage/stored.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

#define FINDING "findings/SIGSEGV-0123456789ab"
#define FIRST_PAGES "logs/0000000000000000/0"

static const char ODD_VALUES[] =
    "[null, true, -1, 0, 9223372036854775807, 1e300, -0.5, \"\", [], {}, [null], [[]], [{}],"
    " \"</td><script>\\\"'\\u001b[2J\", \"../../x\"]";

static char folder[] = "/tmp/backtalk-run-fuzz-XXXXXX";

/* Changing bytes seldom gives a member another type, which is what a reader must not rely on. */
static void spoil_member(json_t *container, json_t *odd, struct rng *rng) {
    size_t index = rng_below(rng, json_array_size(container) + json_object_size(container) ?: 1);
    void *member = json_object_iter(container);
    for (size_t i = 0; member && i < index; i++)
        member = json_object_iter_next(container, member);
    json_t *value = member ? json_object_iter_value(member) : json_array_get(container, index);
    if ((json_array_size(value) || json_object_size(value)) && !rng_one_in(rng, 4))
        spoil_member(value, odd, rng);
    else if (member)
        json_object_iter_set(container, member, odd);
    else
        json_array_set(container, index, odd);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    struct rng rng = {seed};
    json_t *document = json_loadb((const char *)data, size, 0, NULL);
    json_t *odd = json_loads(ODD_VALUES, 0, NULL);
    if (document && !rng_one_in(&rng, 4)) {
        spoil_member(document, json_array_get(odd, rng_below(&rng, json_array_size(odd))), &rng);
        size = MIN(json_dumpb(document, (char *)data, max_size, JSON_COMPACT), max_size);
    } else {
        size = LLVMFuzzerMutate(data, size, max_size);
    }
    json_decref(odd);
    json_decref(document);
    return size;
}

static void put(const char *name, struct view contents) {
    char *path = path_join(folder, name);
    REQUIRE(file_replace(path, contents, &(struct error){0}));
    free(path);
}

static void make_folder(const char *name) {
    char *path = path_join(folder, name);
    REQUIRE(file_make_dirs(path, &(struct error){0}));
    free(path);
}

static void remove_folder(void) {
    folder_remove(folder);
}

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    REQUIRE(mkdtemp(folder) && atexit(remove_folder) == 0);
    make_folder(FINDING);
    make_folder("machines");
    make_folder(FIRST_PAGES);
    put(SHARED_MARKER, view_of_text("{\"version\": 1}"));
    put("run.json", view_of_text("{\"version\": 1, \"backtalk\": \"0\"}"));
    put(FINDING "/case.talk", view_of_text("> \"HELLO\"\n"));
    return 0;
}

static void show(json_t *data) {
    json_t *runs = json_pack("[o]", data);
    struct buf page = {0}, sarif = {0}, status = {0};
    page_render(&page, runs);
    REQUIRE(view_find(buf_view(&page), view_of_text("<script")) == SIZE_MAX);
    sarif_render(&sarif, runs);
    status_text_render(&status, folder, data);
    REQUIRE(view_find(buf_view(&status), view_of_text("\033")) == SIZE_MAX);
    buf_free(&status);
    buf_free(&sarif);
    buf_free(&page);
    json_decref(runs);
}

static void show_finding(void) {
    char *path = path_join(folder, FINDING "/case.talk");
    struct stored_case stored = {0};
    struct error err = {0};
    REQUIRE(stored_case_load(&stored, path, &err) || *err.text);
    struct buf text = {0};
    why_format_blockers(json_object_get(stored.facts, "blockers"), &text);
    why_format_account(stored.facts, &text);
    REQUIRE(view_find(buf_view(&text), view_of_text("\033")) == SIZE_MAX);
    buf_free(&text);
    stored_case_free(&stored);
    free(path);
}

static void read_as_shared(void) {
    struct error err = {0};
    struct id_list ids = {0};
    REQUIRE(shared_get_page(folder, 0, 0, &ids, &err) || *err.text);
    VEC_FREE(&ids);
    json_t *overview = shared_overview(folder, 100, &err);
    REQUIRE(overview);
    json_decref(overview);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const files[] = {
        "stats.json",      "reach.json",      "blockers.json",   (FINDING "/finding.json"),
        "machines/1.json", "machines/2.json", (FIRST_PAGES "/0")};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        put(files[i], view_of(data, size));
    struct error err = {0};
    json_t *loaded = report_data_load(folder, (struct source_request){&(struct strings){0}}, &err);
    REQUIRE(loaded || *err.text);
    if (loaded)
        show(loaded);
    show_finding();
    read_as_shared();
    return 0;
}
