#include "campaign/shared_memory.h"

#include <sys/mman.h>

void *shared_memory_new(size_t bytes, struct error *err) {
    void *memory = mmap(NULL, MAX(bytes, (size_t)1), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory != MAP_FAILED)
        return memory;
    error_set(err, ERROR_MACHINE, "cannot set up memory for the jobs: %m");
    return NULL;
}

void shared_memory_free(void *memory, size_t bytes) {
    if (memory)
        munmap(memory, MAX(bytes, (size_t)1));
}
