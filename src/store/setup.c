#include "store/setup.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/vec.h"

#include <fcntl.h>
#include <openssl/sha.h>
#include <sys/stat.h>
#include <unistd.h>

static bool describe_folder(struct buf *out, const char *dir) {
    struct statx status = {0};
    statx(AT_FDCWD, dir, 0, STATX_INO | STATX_BTIME, &status);
    bool has_birth = status.stx_mask & STATX_BTIME;
    buf_printf(out, "%llu", status.stx_ino);
    if (has_birth)
        buf_printf(out, " %lld.%u", status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
    return has_birth;
}

uint64_t setup_folder_identity(const char *dir) {
    struct buf text = {0};
    describe_folder(&text, dir);
    uint64_t hash = view_hash(buf_view(&text), 0);
    buf_free(&text);
    return hash;
}

/* An inode's number alone could be guessed. */
static void add_identity(struct buf *out, const char *dir) {
    struct buf machine = {0};
    if (!describe_folder(out, dir) &&
        file_read("/etc/machine-id", 256, &machine, &(struct error){0}))
        buf_add(out, buf_view(&machine));
    buf_printf(out, " %u", geteuid());
    buf_free(&machine);
}

static void add_list(struct buf *out, const struct strings *list) {
    buf_printf(out, " %zu", list->len);
    VEC_EACH (text, list)
        buf_printf(out, " %zu:%s", strlen(*text), *text);
}

static char *digest_of(const char *dir, const struct setup *setup) {
    struct buf text = {0};
    add_identity(&text, dir);
    add_list(&text, &setup->command);
    add_list(&text, &setup->options);
    buf_printf(&text, " %s", setup->started_in ? setup->started_in : "");

    uint8_t hash[SHA256_DIGEST_LENGTH];
    SHA256(text.data, text.len, hash);
    text.len = 0;
    for (size_t i = 0; i < sizeof hash; i++)
        buf_printf(&text, "%02x", hash[i]);
    char *digest = view_to_text(buf_view(&text));
    buf_free(&text);
    return digest;
}

bool setup_save(const char *dir, const struct setup *setup, struct error *err) {
    char *digest = digest_of(dir, setup);
    json_t *object =
        json_pack("{ss so so so? ss}", "backtalk", BACKTALK_VERSION, "command",
                  document_from_list(&setup->command), "options",
                  document_from_list(&setup->options), "started_in",
                  setup->started_in ? document_from_text(setup->started_in) : NULL, "seal", digest);
    bool ok = document_save(dir, SETUP_FILE, object, err);
    json_decref(object);
    free(digest);
    return ok;
}

/* Someone who can see the folder can work out its digest, but cannot write a file in our name. */
static bool written_by_user(const char *dir) {
    char *path = path_join(dir, SETUP_FILE);
    struct stat status;
    bool ours =
        lstat(path, &status) == 0 && status.st_uid == geteuid() && !(status.st_mode & S_IWOTH);
    free(path);
    return ours;
}

bool setup_load(const char *dir, struct setup *setup, struct error *err) {
    json_t *object = document_load(dir, SETUP_FILE, err);
    if (!object)
        return false;
    bool ok = *document_text(object, "backtalk");
    if (ok) {
        document_list(object, "command", &setup->command);
        document_list(object, "options", &setup->options);
        setup->started_in = document_to_text(json_object_get(object, "started_in"));
        char *digest = digest_of(dir, setup);
        setup->own = strcmp(digest, document_text(object, "seal")) == 0 && written_by_user(dir);
        free(digest);
    } else {
        error_set(err, ERROR_INPUT, "Backtalk did not write %s/" SETUP_FILE, dir);
    }
    json_decref(object);
    return ok;
}

void setup_values(const struct setup *setup, const char *option, struct strings *values) {
    size_t len = strlen(option);
    VEC_EACH (stored, &setup->options)
        if (strncmp(*stored, option, len) == 0 && (*stored)[len] == '=')
            strings_add(values, *stored + len + 1);
}

void setup_free(struct setup *setup) {
    strings_free(&setup->command);
    strings_free(&setup->options);
    free(setup->started_in);
    *setup = (struct setup){0};
}
