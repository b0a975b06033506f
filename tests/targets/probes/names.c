#include "probe.h"

#include <dirent.h>

static void list(const char *path) {
    struct dirent **names;
    int count = scandir(path, &names, NULL, alphasort);
    for (int i = 0; i < count; i++)
        say("  %s/%s, type %d", path, names[i]->d_name, names[i]->d_type);
}

static void touch(const char *path) {
    close(creat(path, 0644));
}

static void making(void) {
    char text[16] = "";
    SHOW(SYS(mkdir, "a", 0755));
    SHOW(SYS(mkdirat, AT_FDCWD, "a/b/", 0700));
    SHOW(mkdir("a", 0755));
    SHOW(mkdir("old/x", 0755));
    SHOW(SYS(symlink, "../old", "a/link"));
    SHOW(SYS(symlinkat, "nothing", AT_FDCWD, "a/dangling"));
    SHOW(SYS(readlink, "a/link", text, sizeof text));
    SHOW(SYS(readlinkat, AT_FDCWD, "old", text, sizeof text));
    touch("a/soft");
    SHOW(SYS(link, "a/soft", "a/hard"));
    SHOW(SYS(linkat, AT_FDCWD, "old", AT_FDCWD, "a/hard", 0));
    SHOW(SYS(mknod, "a/fifo", S_IFIFO | 0600, 0));
    SHOW(SYS(mknodat, AT_FDCWD, "a/fifo", S_IFIFO | 0600, 0));
    list("a");
}

static void moving(void) {
    touch("a/one");
    SHOW(SYS(rename, "a/one", "a/two"));
    SHOW(rename("a/one", "a/two"));
    SHOW(rename("a/soft", "a/hard"));
    SHOW(SYS(renameat, AT_FDCWD, "a/two", AT_FDCWD, "full/inner"));
    SHOW(rename("old", "a/b"));
    SHOW(rename("a/b", "old"));
    SHOW(rename("a/b", "full"));
    SHOW(rename("a", "a/b/c"));
    SHOW(rename("a", "a/b"));
    SHOW(rename("a/b", "empty"));
    SHOW(rename("a/../a", "z"));
    SHOW(SYS(renameat2, AT_FDCWD, "old", AT_FDCWD, "z/link", RENAME_NOREPLACE));
    SHOW(SYS(renameat2, AT_FDCWD, "z/fifo", AT_FDCWD, "z/link", RENAME_EXCHANGE));
    SHOW(rename("", "x"));
    list("z");
}

static void removing(void) {
    int fd = open("old", O_RDONLY);
    SHOW(SYS(unlink, "old"));
    say_read(fd);
    close(fd);
    SHOW(unlink("old"));
    SHOW(unlink("full"));
    SHOW(unlink("full/inner/"));
    SHOW(SYS(rmdir, "full"));
    SHOW(rmdir("full/inner"));
    SHOW(rmdir("full/."));
    SHOW(SYS(unlinkat, AT_FDCWD, "z/dangling", 0));
    SHOW(unlinkat(AT_FDCWD, "z", 99));
    SHOW(SYS(chdir, "full"));
    SHOW(unlink("inner"));
    SHOW(rmdir("../full/"));
    SHOW(chdir(".."));
    touch("full");
    list(".");
}

static void walking(void) {
    char entries[512], path[4096];
    int here = open(".", O_RDONLY), folder = open("z", O_RDONLY), file = open("full", O_RDONLY);
    SHOW(SYS(getdents64, folder, entries, 1));
    SHOW(SYS(getdents64, folder, entries, sizeof entries));
    SHOW(SYS(getdents64, folder, entries, sizeof entries));
    SHOW(lseek(folder, 0, SEEK_SET));
    SHOW(SYS(getdents64, folder, entries, sizeof entries));
    SHOW(SYS(getdents64, file, entries, sizeof entries));
    SHOW(read(folder, entries, 1) < 0);
    SHOW(fchdir(file));
    SHOW(SYS(fchdir, folder));
    say("in %s", strrchr(getcwd(path, sizeof path), '/'));
    SHOW(fchdir(here));
    SHOW(chdir("missing"));
    close_range(here, file, 0);
}

static void probe(void) {
    making();
    moving();
    removing();
    walking();
}
