#include "exec/ptrace/memory_use.h"

#include "base/folder.h"
#include "base/map.h"
#include "exec/process/proc.h"

#include <sys/shm.h>
#include <sys/stat.h>

#define SHM_FOLDER "/dev/shm/"

enum { PAGE_KB = 4, BLOCKS_PER_KB = 2 };

uint64_t memory_code_kb(const char *status) {
    return proc_number(status, "\nVmExe:") + proc_number(status, "\nVmLib:");
}

bool memory_holds_file(const char *link) {
    return view_starts_with(view_of_text(link), view_of_text("/memfd:")) ||
           view_starts_with(view_of_text(link), view_of_text(SHM_FOLDER));
}

/* Takes the path. A file that is in `counted` already gives 0. */
static uint64_t file_kb(char *path, struct map *counted) {
    struct stat status;
    bool is_new = stat(path, &status) == 0 &&
                  map_add(counted, status.st_ino ^ (uint64_t)status.st_dev << 40, 0);
    free(path);
    return is_new ? (uint64_t)status.st_blocks / BLOCKS_PER_KB : 0;
}

static uint64_t open_files_kb(pid_t process, struct map *counted) {
    struct strings names = proc_list(process, "fd");
    uint64_t kb = 0;
    VEC_EACH (name, &names) {
        char link[sizeof SHM_FOLDER];
        proc_fd_link(process, (int)strtol(*name, NULL, 10), link, sizeof link);
        if (memory_holds_file(link))
            kb += file_kb(xprintf("/proc/%d/fd/%s", process, *name), counted);
    }
    strings_free(&names);
    return kb;
}

static uint64_t memory_files_kb(const struct memory_meter *meter, const struct task_list *tasks) {
    struct map counted = {0};
    uint64_t kb = 0;
    VEC_EACH (task, &tasks->all)
        if (task->id == task->process)
            kb += open_files_kb(task->id, &counted);
    struct strings names = {0};
    struct error ignored;
    if (meter->sandboxed && folder_list(SHM_FOLDER, &names, &ignored))
        VEC_EACH (name, &names)
            kb += file_kb(xprintf(SHM_FOLDER "%s", *name), &counted);
    strings_free(&names);
    map_free(&counted);
    return kb;
}

static uint64_t system_v_kb(void) {
    struct shm_info info = {0};
    shmctl(0, SHM_INFO, (struct shmid_ds *)&info);
    return info.shm_rss * PAGE_KB;
}

/* Shared memory shows in each process that has touched it, and in its file. It counts once. */
uint64_t memory_measure(const struct memory_meter *meter, struct task_list *tasks) {
    uint64_t private_kb = 0, mapped_kb = 0;
    VEC_EACH (task, &tasks->all) {
        if (task->id != task->process)
            continue;
        const char *status = proc_read(&tasks->text, task->id, "status");
        uint64_t code_kb = memory_code_kb(status);
        task->has_new_code |= code_kb != task->code_kb;
        task->code_kb = code_kb;
        private_kb += proc_number(status, "\nRssAnon:");
        mapped_kb = MAX(mapped_kb, proc_number(status, "\nRssShmem:"));
    }
    uint64_t stored_kb = (meter->uses_memory_files ? memory_files_kb(meter, tasks) : 0) +
                         (meter->sandboxed ? system_v_kb() : 0);
    return (private_kb + MAX(mapped_kb, stored_kb)) << 10;
}
