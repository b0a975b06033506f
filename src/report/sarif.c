#include "report/sarif.h"

#include "store/finding.h"

#include <ctype.h>
#include <stdlib.h>

/* Relative to the folder in which the run started, where the path lies below that. */
static json_t *uri_of(const char *path, const char *root) {
    size_t len = strlen(root);
    if (len && strncmp(path, root, len) == 0 && path[len] == '/')
        path += len + 1;
    while (strncmp(path, "./", 2) == 0)
        path += 2;
    struct buf uri = {0};
    buf_add_text(&uri, *path == '/' ? "file://" : "");
    for (const uint8_t *at = (const uint8_t *)path; *at; at++)
        buf_printf(&uri, isalnum(*at) || strchr("/._~-", *at) ? "%c" : "%%%02X", *at);
    json_t *string = json_string(buf_text(&uri));
    buf_free(&uri);
    return string;
}

static json_t *location_of(const json_t *frame, const char *root) {
    const char *file = document_text(frame, "file"), *function = document_text(frame, "function");
    json_t *physical = json_pack("{s{so}}", "artifactLocation", "uri",
                                 uri_of(*file ? file : document_text(frame, "module"), root));
    if (*file && document_count(frame, "line"))
        json_object_set_new(physical, "region",
                            json_pack("{sO}", "startLine", json_object_get(frame, "line")));
    else if (!*file)
        json_object_set_new(
            physical, "address",
            json_pack("{sI}", "relativeAddress", (json_int_t)document_count(frame, "offset")));
    json_t *location = json_pack("{so}", "physicalLocation", physical);
    if (*function)
        json_object_set_new(location, "logicalLocations",
                            json_pack("[{ss ss}]", "name", function, "kind", "function"));
    return location;
}

/* SARIF gives brackets and braces a meaning in a message: links and placeholders. */
static json_t *message_of(const json_t *finding) {
    char *plain = xprintf("%s\n\n%s", document_text(finding, "summary"),
                          document_text(finding, "conversation"));
    struct buf text = {0};
    for (const char *at = plain; *at; at++) {
        if (strchr("[]{}", *at))
            buf_add_byte(&text, strchr("[]", *at) ? '\\' : (uint8_t)*at);
        buf_add_byte(&text, (uint8_t)*at);
    }
    json_t *message = json_pack("{ss}", "text", buf_text(&text));
    buf_free(&text);
    free(plain);
    return message;
}

static json_t *stacks_of(const json_t *stack, const char *root) {
    json_t *frames = json_array();
    for (size_t i = 0; i < json_array_size(stack); i++)
        json_array_append_new(
            frames, json_pack("{so}", "location", location_of(json_array_get(stack, i), root)));
    return json_pack("[{so}]", "frames", frames);
}

/* Code scanning rejects a result without a location. So this is the top frame in the target's own
 * code, or else the top frame, or else the program as a whole. */
static json_t *main_location(const json_t *stack, const json_t *run) {
    const char *root = document_text(run, "started_in");
    for (size_t i = 0; i < json_array_size(stack); i++)
        if (json_is_true(json_object_get(json_array_get(stack, i), "own")))
            return location_of(json_array_get(stack, i), root);
    if (json_array_size(stack))
        return location_of(json_array_get(stack, 0), root);
    const char *program = json_string_value(json_array_get(json_object_get(run, "command"), 0));
    return json_pack("{s{s{so}}}", "physicalLocation", "artifactLocation", "uri",
                     uri_of(program ? program : document_text(run, "name"), root));
}

static json_t *result_of(const json_t *finding, const json_t *run) {
    const json_t *stack = json_object_get(finding, "stack");
    json_t *result =
        json_pack("{ss ss so s[o] s{ss}}", "ruleId", document_text(finding, "kind"), "level",
                  "error", "message", message_of(finding), "locations", main_location(stack, run),
                  "partialFingerprints", "backtalkFinding/v1", document_text(finding, "name"));
    if (json_array_size(stack))
        json_object_set_new(result, "stacks", stacks_of(stack, document_text(run, "started_in")));
    if (json_is_true(json_object_get(finding, "known")))
        json_object_set_new(result, "suppressions", json_pack("[{ss}]", "kind", "external"));
    return result;
}

static json_t *values_of(json_t *object) {
    json_t *values = json_array(), *value = NULL;
    const char *key = NULL;
    json_object_foreach(object, key, value) {
        json_array_append(values, value);
    }
    json_decref(object);
    return values;
}

static json_t *rule_of(const char *kind) {
    static const char *const descriptions[][2] = {
        {"deadlock", "A conversation leaves the server unable to answer again"},
        {"server-exit", "A message ends the listening server with a failure"},
        {"panic", "A conversation makes the server panic"},
        {"hang", "A conversation keeps the server busy past the time-out"},
        {"out-of-memory", "A conversation makes the server exceed its memory limit"},
    };
    json_t *text = NULL;
    for (size_t i = 0; i < COUNT_OF(descriptions); i++)
        if (strcmp(kind, descriptions[i][0]) == 0)
            text = json_string(descriptions[i][1]);
    if (!text)
        text = json_sprintf("A conversation ends in %s", kind);
    return json_pack("{ss s{so}}", "id", kind, "shortDescription", "text", text);
}

/* An alert must not close because a replay could not tell. */
static bool is_reported(const json_t *finding) {
    const char *status = document_text(finding, "status");
    return strcmp(status, finding_status_name(FINDING_CONFIRMED)) == 0 ||
           strcmp(status, finding_status_name(FINDING_INCONCLUSIVE)) == 0;
}

void sarif_render(struct buf *out, const json_t *runs) {
    json_t *results = json_object(), *rules = json_object(); /* by name, to keep one of each */
    for (size_t i = 0; i < json_array_size(runs); i++) {
        const json_t *run = json_array_get(runs, i);
        const json_t *findings = json_object_get(run, "finding_table");
        for (size_t j = 0; j < json_array_size(findings); j++) {
            const json_t *finding = json_array_get(findings, j);
            const char *kind = document_text(finding, "kind");
            if (!is_reported(finding))
                continue;
            json_object_set_new(results, document_text(finding, "name"), result_of(finding, run));
            json_object_set_new(rules, kind, rule_of(kind));
        }
    }
    json_t *log = json_pack("{ss s[{s{s{ss ss so}} so}]}", "version", "2.1.0", "runs", "tool",
                            "driver", "name", "Backtalk", "version", BACKTALK_VERSION, "rules",
                            values_of(rules), "results", values_of(results));
    char *text = json_dumps(log, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    REQUIRE(text);
    buf_printf(out, "%s\n", text);
    free(text);
    json_decref(log);
}
