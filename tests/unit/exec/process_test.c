#include "exec/process/process.h"

#include "test.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static char *const environment[] = {"PATH=/usr/bin:/bin", "GREETING=hello", NULL};
static bool sandboxed;

static struct process *start_script(const char *script, int pass_fd) {
    char *argv[] = {"sh", "-c", (char *)script, NULL};
    struct process_config config = {.program = "/bin/sh",
                                    .argv = argv,
                                    .envp = environment,
                                    .cwd = "/usr",
                                    .sandbox = sandboxed,
                                    .pass_fd = pass_fd,
                                    .pass_fd_as = 7};
    struct error err = {0};
    struct process *process = process_start(&config, &err);
    assert_string_equal(err.text, "");
    return process;
}

static struct process_status await_first(struct process *process) {
    struct process_status status;
    while (!(status = process_poll(process)).first_ended)
        sched_yield();
    return status;
}

static void assert_script_prints(const char *script, int pass_fd, const char *expected) {
    struct process *process = start_script(script, pass_fd);
    assert_int_equal(await_first(process).wait_status, 0);
    char *output = view_to_text(process_output(process));
    assert_string_equal(output, expected);
    free(output);
    process_free(process);
}

static void the_target_gets_its_environment_folder_and_no_input(void **state) {
    assert_script_prints("echo $GREETING; pwd >&2; cat", -1, "hello\n/usr\n");
}

static void only_the_passed_descriptor_is_inherited(void **state) {
    int passed = memfd_create("passed", 0), other = memfd_create("other", 0);
    assert_int_equal(pwrite(passed, "shared\n", 7, 0), 7);
    assert_script_prints("cat <&7; ls /proc/$$/fd; true", passed, "shared\n0\n1\n2\n7\n");
    close(other);
    close(passed);
}

static void the_target_can_inspect_its_own_memory(void **state) {
    assert_script_prints("true </proc/self/pagemap </proc/self/mem </proc/self/maps", -1, "");
}

static void an_exit_status_and_a_signal_are_reported(void **state) {
    struct process *process = start_script("exit 42", -1);
    assert_int_equal(await_first(process).wait_status, W_EXITCODE(42, 0));
    process_free(process);
    process = start_script("kill -SEGV $$", -1);
    assert_int_equal(await_first(process).wait_status, W_EXITCODE(0, SIGSEGV));
    process_free(process);
}

static void a_flood_of_output_keeps_its_tail(void **state) {
    struct process *process = start_script("head -c 5000000 /dev/zero; echo end", -1);
    await_first(process);
    struct view output = process_output(process);
    assert_int_equal(output.len, 64 << 10);
    assert_true(view_ends_with(output, view_of_text("end\n")));
    process_free(process);
}

static void a_daemon_outlives_its_parent_but_not_us(void **state) {
    int alive[2];
    assert_int_equal(pipe(alive), 0);
    struct process *process = start_script("setsid sleep 1000 &", alive[1]);
    close(alive[1]);
    assert_false(await_first(process).all_ended);
    process_free(process);
    char byte;
    assert_int_equal(read(alive[0], &byte, 1), 0); /* blocks while anyone holds the other end */
    close(alive[0]);
}

static void a_missing_program_is_an_error(void **state) {
    char *argv[] = {"absent", NULL};
    struct process_config config = {.program = "/usr/absent",
                                    .argv = argv,
                                    .envp = environment,
                                    .sandbox = sandboxed,
                                    .pass_fd = -1};
    struct error err = {0};
    assert_null(process_start(&config, &err));
    assert_int_equal(err.kind, ERROR_MACHINE);
    assert_string_equal(err.text, "cannot run /usr/absent: No such file or directory");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_target_gets_its_environment_folder_and_no_input),
        cmocka_unit_test(only_the_passed_descriptor_is_inherited),
        cmocka_unit_test(the_target_can_inspect_its_own_memory),
        cmocka_unit_test(an_exit_status_and_a_signal_are_reported),
        cmocka_unit_test(a_flood_of_output_keeps_its_tail),
        cmocka_unit_test(a_daemon_outlives_its_parent_but_not_us),
        cmocka_unit_test(a_missing_program_is_an_error),
    };
    int failed = cmocka_run_group_tests_name("bare", tests, NULL, NULL);
    sandboxed = true;
    return failed + cmocka_run_group_tests_name("sandboxed", tests, NULL, NULL);
}
