/* The description's paths as probes, and the words by which a setting leads to some of them.
 *
 * A setting that offers a feature shows no gain until a conversation asks for that feature. Mostly
 * the two call it by the same word, as "mechanism = NTLM" and "AUTH NTLM" do. */
#pragma once

#include "vary/repertoire.h"

struct spec;

/* Starts zeroed. */
struct path_index {
    struct probe_list all;
    VEC(struct probe_list) lists; /* of the paths that have a word */
    struct map list_by_word;
};

void paths_free(struct path_index *paths);

/* Adds the paths to the repertoire. `spec` may be NULL. */
void paths_index(struct path_index *paths, const struct spec *spec, struct repertoire *repertoire);

/* Adds the paths that have a word of the text, unless that is a common one. */
void paths_find_related(const struct path_index *paths, const char *text,
                        struct probe_list *related);
