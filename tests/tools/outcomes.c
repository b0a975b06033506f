/* Plays a conversation straight on an executor, and prints what that saw, with no oracle between.
 * Usage: outcomes [-f] [-i] [-c] [-m MB] [-t MS] STEP... -- PROGRAM...
 *
 * A step is "open", which takes the next connection, "close", "wait" or else a message for the
 * newest connection. -f takes the fork executor, -i ignores every outcome that can be ignored,
 * and -c lists the comparisons.
 * The conversation is played twice, and the second result is printed. */
#include "base/text.h"
#include "exec/executor.h"

#include <stdio.h>
#include <unistd.h>

enum { WAIT_MS = 600 * 1000, SHOWN_BYTES = 40 };

static const char *const OUTCOMES[] = {
    [OUTCOME_IDLE] = "idle",
    [OUTCOME_EXITED] = "exited",
    [OUTCOME_CRASHED] = "crashed",
    [OUTCOME_HUNG] = "hung",
    [OUTCOME_OUT_OF_MEMORY] = "out-of-memory",
    [OUTCOME_DEADLOCKED] = "deadlocked",
    [OUTCOME_SERVER_FAILED] = "server-failed",
    [OUTCOME_PANICKED] = "panicked",
    [OUTCOME_UNREACHABLE] = "unreachable",
    [OUTCOME_SKIPPED] = "skipped",
};

static char **read_steps(char **words, struct talk *talk) {
    for (uint8_t connection = 0; *words && strcmp(*words, "--") != 0; words++) {
        if (strcmp(*words, "open") == 0)
            talk_add(talk, STEP_OPEN, ++connection);
        else if (strcmp(*words, "close") == 0)
            talk_add(talk, STEP_CLOSE, connection);
        else if (strcmp(*words, "wait") == 0)
            talk_add(talk, STEP_WAIT, connection)->wait_ms = WAIT_MS;
        else
            talk_add_send(talk, connection, view_of_text(*words));
    }
    REQUIRE(*words);
    return words + 1;
}

static void print_text(const char *name, struct view text) {
    struct buf line = {0};
    text_escape_line(&line, text);
    printf("%s %s\n", name, buf_text(&line));
    buf_free(&line);
}

static void print_step(const struct step_result *step) {
    size_t len = 0;
    for (size_t i = 0; i < step->reply_count; i++)
        len += step->replies[i].data.len;
    struct view first = step->reply_count ? step->replies->data : (struct view){0};
    print_text("reply", view_slice(first, 0,
                                   MIN(view_find(first, view_of_text("\n")), (size_t)SHOWN_BYTES)));
    printf("bytes %zu\nfeatures %zu\n", len, step->feature_count);
    for (size_t i = 0; i < step->comparison_count; i++)
        if (step->comparisons[i].kind == COMPARISON_BYTES)
            printf("compared %x %.*s\n", step->comparisons[i].site, step->comparisons[i].len[1],
                   step->comparisons[i].operand[1]);
}

static void print_result(const struct result *result) {
    printf("outcome %s\nstatus %d\n", OUTCOMES[result->outcome], result->exit_status);
    for (size_t i = 0; i < result->step_count; i++)
        print_step(&result->steps[i]);
    if (!result->crash)
        return;
    printf("signal %d\n", result->crash->signal);
    print_text("report", result->crash->report);
}

static void print_private_files(const struct executor *executor) {
    struct strings paths = {0};
    executor_private_files(executor, &paths);
    for (size_t i = 0; i < paths.len; i++)
        print_text("private", view_of_text(paths.items[i]));
    strings_free(&paths);
}

int main(int argc, char **argv) {
    struct executor_config config = {.kind = EXECUTOR_REWIND};
    unsigned ignored = 0, flags = CASE_ALL_FEATURES;
    for (int option; (option = getopt(argc, argv, "+ficm:t:")) != -1;) {
        if (option == 'f')
            config.kind = EXECUTOR_FORK;
        else if (option == 'i')
            ignored = ~0U;
        else if (option == 'c')
            flags |= CASE_COMPARISONS;
        else if (option == 'm')
            config.memory_bytes = strtoull(optarg, NULL, 10) << 20;
        else if (option == 't')
            config.timeout_ms = (uint32_t)strtoul(optarg, NULL, 10);
        else
            return 2;
    }
    struct talk talk = {0};
    config.argv = read_steps(argv + optind, &talk);

    static struct error err;
    struct executor *executor = executor_start(&config, &err);
    const struct result *result = NULL;
    for (int play = 0; executor && play < 2 && (result || !play); play++) {
        executor_ignore(executor, ignored);
        result =
            executor_run_one(executor, talk.steps.items, talk.steps.len, case_with(flags), &err);
    }
    if (result) {
        print_result(result);
        print_private_files(executor);
    } else {
        fprintf(stderr, "%s\n", err.text);
    }
    executor_free(executor);
    talk_free(&talk);
    return result ? 0 : 1;
}
