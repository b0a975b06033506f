/* Keeps what is private out of the parts of a run that people share: the corpus, the findings, the
 * statistics and the reports. docs/reports.md has the rules as users see them.
 *
 * Private are the values of --env, which run.json holds, and the contents of the files that
 * private/files.json lists. Replies and reports lose them. A message cannot, or it would no longer
 * replay: a corpus entry with such a message is kept in private/, and a finding gets a marker file
 * that keeps it out of the sync folder and its conversation out of reports. */
#pragma once

#include "store/finding.h"
#include "store/secrets.h"

#define PRIVATE_FOLDER "private"

/* The --env values of the run in `dir` and the contents of the files, with the run's program and
 * descriptions as public text. `dir` may be a folder that is no run, or NULL. */
MUST_USE struct secrets *privacy_load_secrets(const char *dir, const struct strings *files);

/* The same with the files that the run has listed, if it is the user's own. */
MUST_USE struct secrets *privacy_load_for_reader(const char *dir);

/* Makes the text in a compiled program public. */
void privacy_trust_program(struct secrets *secrets, const char *program);

/* The private files that the run's target has been seen to open. Read none that a stranger's run
 * names. */
void privacy_load_files(const char *dir, struct strings *paths);
MUST_USE bool privacy_save_files(const char *dir, const struct strings *paths, struct error *err);

/* Makes the messages of a seed public, since the user wrote them. Without this, a user's name that
 * is also in a private list of accounts would make every conversation private. */
void privacy_trust_seed(struct secrets *secrets, const struct talk *seed);

/* A new reference to the value with its strings masked, but for those that Backtalk itself or the
 * program's symbols gave. It is the value itself if there are no secrets. */
MUST_USE json_t *privacy_mask_json(struct secrets *secrets, json_t *value);

/* Like finding_save(), without what is private. The report also loses the passwords among the
 * variables, which are those of --set. */
MUST_USE bool privacy_save_finding(struct secrets *secrets, const struct strings *variables,
                                   const char *findings, const struct finding *finding,
                                   struct finding_files files, struct error *err);

/* A stored finding's texts, without what is private. Starts zeroed. */
struct screened_finding {
    bool has_case; /* its case.talk could be read */
    struct talk talk;
    struct talk_notes notes;
    bool is_private; /* the messages must not be shown */
    struct buf report;
    bool talk_changed; /* from what is stored */
    bool report_changed;
};

/* Backtalk 0.1 spelled out --env NAME=VALUE in the command of a report. Such values are taken out,
 * and added to the secrets. */
void privacy_read_finding(struct secrets *secrets, const char *folder,
                          struct screened_finding *finding);
void screened_finding_free(struct screened_finding *finding);

/* Takes what is private out of findings that were saved before it was known to be. */
MUST_USE bool privacy_clean_findings(struct secrets *secrets, const char *findings,
                                     struct error *err);
