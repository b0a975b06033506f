/* A finding in words: report.txt for people, and the facts of finding.json for scripts. */
#pragma once

#include "store/finding.h"
#include "triage/confirm.h"

/* The members of finding.json that come from the fault and its conversation. */
MUST_USE json_t *report_facts(const struct confirmation *confirmation);

/* Reads a confirmed finding's proof back from its facts. */
enum proof report_proof(const json_t *facts);

/* All of report.txt but the evidence. `findings` is the folder that holds the finding's. */
void report_text(const struct finding *finding, const struct confirmation *confirmation,
                 const struct executor_config *target, const char *findings, struct buf *out);
