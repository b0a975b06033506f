#include "campaign/wider_specs.h"

#include "spec/listeners.h"

static bool are_same(const struct strings *a, const struct strings *b) {
    bool same = a->len == b->len;
    for (size_t i = 0; same && i < a->len; i++)
        same = strcmp(a->items[i], b->items[i]) == 0;
    return same;
}

static void drop_unused(struct wider_specs *specs) {
    for (size_t i = specs->len; i-- > 0;) {
        if (specs->items[i].users)
            continue;
        strings_free(&specs->items[i].protocols);
        spec_free(specs->items[i].spec);
        VEC_REMOVE(specs, i);
    }
}

/* One without users stays until another is loaded, since a variant is often started anew. */
static struct wider_spec *find_or_load(struct wider_specs *specs, const struct strings *protocols,
                                       const struct strings *variables) {
    VEC_EACH (wider, specs)
        if (are_same(&wider->protocols, protocols))
            return wider;
    drop_unused(specs);
    struct spec *spec = spec_load(protocols, variables, &(struct error){0});
    if (!spec)
        return NULL;
    struct wider_spec *wider = VEC_ADD(specs);
    strings_add_all(&wider->protocols, protocols);
    wider->spec = spec;
    return wider;
}

/* Through a layer of the run's own, the plain bytes of a further listener would not replay. */
const struct spec *wider_specs_take(struct wider_specs *specs, const struct fuzz_inputs *inputs,
                                    const struct listeners *listeners,
                                    const struct target_info *target) {
    if (!inputs->spec || spec_has_layer(inputs->spec))
        return NULL;
    size_t room = LISTENERS_MAX_FURTHER;
    for (size_t i = 0; listeners_at(inputs->spec, i); i++)
        room--;
    struct strings protocols = {0};
    strings_add_all(&protocols, &inputs->protocols);
    listeners_name_descriptions(listeners, target, room, &protocols);
    struct wider_spec *wider = protocols.len > inputs->protocols.len
                                   ? find_or_load(specs, &protocols, &inputs->variables)
                                   : NULL;
    strings_free(&protocols);
    if (!wider)
        return NULL;
    wider->users++;
    return wider->spec;
}

void wider_specs_release(struct wider_specs *specs, const struct spec *spec) {
    VEC_EACH (wider, specs)
        wider->users -= wider->spec == spec;
}

void wider_specs_free(struct wider_specs *specs) {
    drop_unused(specs);
    VEC_FREE(specs);
}
