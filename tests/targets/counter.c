/* Counts its messages in every kind of state that a server has, and aborts when two counts
 * disagree. The first byte of a message picks what else it disturbs. Needs a writable folder. */
#include <arpa/inet.h>
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (fputs(#condition "\n", stderr), abort()))

enum { PAGE = 4096, BIG = 300 << 10 };

static long in_data;
static _Thread_local long in_thread;
static long *in_heap, *in_big_block, *in_shared, *in_mapped_file;
static int appended, rewritten, stepped;

static long count_entries(void) {
    long count = -2;
    DIR *folder = opendir("entries");
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void check_all(long on_stack) {
    struct stat status;
    long stored = 0;
    char name[32];
    CHECK(in_data == on_stack && in_thread == on_stack);
    CHECK(*in_heap == on_stack && in_big_block[BIG / sizeof(long) / 2] == on_stack);
    CHECK(*in_shared == on_stack && *in_mapped_file == on_stack);
    CHECK(fstat(appended, &status) == 0 && status.st_size == on_stack);
    CHECK(pread(rewritten, &stored, sizeof stored, 0) >= 0 && stored == on_stack);
    CHECK(lseek(stepped, 0, SEEK_CUR) == on_stack);
    CHECK(count_entries() == on_stack);
    snprintf(name, sizeof name, "moved-%ld", on_stack);
    CHECK(stat(name, &status) == 0 && (status.st_mode & 077) == (on_stack & 077));
}

static void count_all(long count) {
    char old[32], new[32];
    in_data = in_thread = *in_heap = *in_shared = *in_mapped_file = count;
    in_big_block[BIG / sizeof(long) / 2] = count;
    CHECK(write(appended, "+", 1) == 1 && lseek(stepped, 1, SEEK_CUR) >= 0);
    CHECK(ftruncate(rewritten, 0) == 0 && pwrite(rewritten, &count, sizeof count, 0) > 0);
    snprintf(new, sizeof new, "entries/%ld", count);
    CHECK(count % 2 ? mkdir(new, 0700) == 0 : close(open(new, O_CREAT | O_EXCL, 0600)) == 0);
    snprintf(old, sizeof old, "moved-%ld", count - 1);
    snprintf(new, sizeof new, "moved-%ld", count);
    CHECK(rename(old, new) == 0 && chmod(new, 0600 | (count & 077)) == 0);
}

static void *move_block(void *block, size_t size) {
    void *moved = memcpy(malloc(size), block, size);
    free(block);
    return moved;
}

static void disturb(unsigned char choice, long count) {
    char name[32];
    snprintf(name, sizeof name, "entries/%ld", count);
    switch (choice % 6) {
    case 0:
        in_heap = move_block(in_heap, sizeof *in_heap);
        break;
    case 1:
        in_big_block = move_block(in_big_block, BIG);
        break;
    case 2:
        in_big_block = realloc(in_big_block, BIG + (size_t)choice * PAGE);
        break;
    case 3:
        CHECK(remove(name) == 0 && symlink("nowhere", name) == 0);
        break;
    case 4:
        close(appended);
        appended = open("appended", O_WRONLY | O_APPEND);
        break;
    default:
        munmap(in_mapped_file, PAGE);
        int fd = open("mapped", O_RDWR);
        in_mapped_file = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        close(fd);
    }
}

static void prepare(void) {
    char folder[] = "counter-XXXXXX";
    CHECK(mkdtemp(folder) && chdir(folder) == 0 && mkdir("entries", 0700) == 0);
    close(creat("moved-0", 0600));
    appended = open("appended", O_WRONLY | O_CREAT | O_APPEND, 0600);
    rewritten = open("rewritten", O_RDWR | O_CREAT, 0600);
    stepped = open("stepped", O_RDWR | O_CREAT, 0600);
    int mapped = open("mapped", O_RDWR | O_CREAT, 0600);
    CHECK(ftruncate(mapped, PAGE) == 0);
    in_mapped_file = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, mapped, 0);
    in_shared = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    in_heap = calloc(1, sizeof *in_heap);
    in_big_block = calloc(1, BIG);
}

int main(void) {
    prepare();
    struct sockaddr_in address = {AF_INET, htons(7000), {htonl(INADDR_LOOPBACK)}, {0}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(listener, (struct sockaddr *)&address, sizeof address) == 0 && !listen(listener, 1));
    for (long count = 0;;) {
        int client = accept(listener, NULL, NULL);
        for (unsigned char message[8192]; read(client, message, sizeof message) > 0;) {
            check_all(count);
            count_all(++count);
            disturb(*message, count);
            dprintf(client, "%ld\n", count);
        }
        close(client);
    }
}
