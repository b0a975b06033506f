/* Sends the messages that need a login to a client that has not got one: it skips the login, fails
 * it, or takes its steps in another order. Other mutations seldom get there, since they mostly
 * borrow messages from states like the present one. */
#include "engine/stages/stage.h"

enum {
    LOGIN_PART = 8, /* of a round's cases */
    MAX_LEAD = 4,   /* steps before the message that is guarded */
    MAX_GUARDED = 256,
};

struct login_stage {
    const struct requirement *rule; /* of this round */
    const struct message *login;
    struct talk guarded;
    struct talk way;    /* to the login, and the login last */
    struct talk failed; /* the same steps, with their contents mutated */
    struct instance instance;
    bool has_swept[SPEC_MAX_REQUIREMENTS];
    bool sweeps; /* this round sends each guarded message alone */
};

static void set_steps(struct talk *talk, struct message_list messages) {
    talk_truncate(talk, 0);
    for (size_t i = 0; i < MIN(messages.len, (size_t)MAX_GUARDED); i++)
        message_to_step(messages.items[i], talk_add(talk, STEP_SEND, 1));
}

static void choose_login(struct login_stage *self, const struct requirement *rule,
                         struct rng *rng) {
    const struct message *login = rule->after.items[rng_below(rng, rule->after.len)];
    if (rule != self->rule)
        set_steps(&self->guarded, rule->guarded);
    if (login != self->login) {
        /* The steps that set up a layer such as TLS are the prefix's to take. */
        size_t skipped = message_layer_steps(login);
        set_steps(&self->way, (struct message_list){login->preamble.items + skipped,
                                                    login->preamble.len - skipped});
        message_to_step(login, talk_add(&self->way, STEP_SEND, 1));
    }
    self->rule = rule;
    self->login = login;
}

static void spoil_way(struct login_stage *self, struct turn *turn) {
    struct mutator *mutator = turn->mutator;
    struct byte_sources sources = mutator->sources;
    sources.donor = view_of(NULL, 0);
    talk_truncate(&self->failed, 0);
    VEC_EACH (step, &self->way.steps) {
        sources.max_len = 2 * step->data.len + 64;
        instance_default(&self->instance, spec_find_message(turn->config->spec, step->name));
        mutate_content(&mutator->field_mutator, &self->instance, &sources, turn->rng);
        instance_render(&self->instance, NULL);
        instance_to_step(&self->instance, talk_add(&self->failed, STEP_SEND, 1));
    }
}

static bool plan(void *own, const struct round *round, size_t *count, struct error *err) {
    (void)err;
    struct login_stage *self = own;
    struct turn *turn = round->turn;
    size_t index = 0, unmet = 0;
    for (size_t i = 0; spec_requirement(turn->config->spec, i); i++)
        if (!logins_have(&round->prefix->logins, i, 1) && rng_one_in(turn->rng, ++unmet))
            index = i;
    if (!unmet || !(round->prefix->after.open & connection_bit(1)))
        return true;
    choose_login(self, spec_requirement(turn->config->spec, index), turn->rng);
    spoil_way(self, turn);
    self->sweeps =
        !self->has_swept[index] && round->prefix->depth > message_layer_steps(self->login);
    self->has_swept[index] |= self->sweeps;
    *count = self->sweeps ? self->guarded.steps.len : round->cases / LOGIN_PART + 1;
    return true;
}

static const struct step *draw_step(const struct talk *talk, struct rng *rng) {
    return &talk->steps.items[rng_below(rng, talk->steps.len)];
}

/* The way in its order, with some steps left out or spoiled. */
static void add_faulty_way(const struct login_stage *self, struct step_list *list,
                           struct rng *rng) {
    size_t len = self->way.steps.len;
    for (size_t i = len - MIN(len, (size_t)MAX_LEAD); i < len; i++) {
        bool is_whole = i + 1 < len && !rng_one_in(rng, 4);
        if (is_whole || !rng_one_in(rng, 3))
            step_list_add(list, &(is_whole ? &self->way : &self->failed)->steps.items[i]);
    }
}

static bool make(void *own, const struct round *round, size_t index, struct candidate *candidate) {
    const struct login_stage *self = own;
    struct rng *rng = round->turn->rng;
    struct step_list lead = {0};
    if (!self->sweeps) {
        if (rng_one_in(rng, 2))
            add_faulty_way(self, &lead, rng);
        for (size_t more = rng_below(rng, MAX_LEAD); more > 0; more--) {
            const struct step *step =
                draw_step(rng_one_in(rng, 2) ? &self->way : &self->failed, rng);
            if (round->base && rng_one_in(rng, 3))
                step = &round->base->step;
            size_t at = rng_below(rng, lead.steps.len + 1);
            *VEC_INSERT(&lead.steps, at) = *step;
        }
    }
    step_list_add(&lead, self->sweeps ? &self->guarded.steps.items[index]
                                      : draw_step(&self->guarded, rng));
    candidate_of_steps(candidate, lead.steps.items, lead.steps.len);
    step_list_free(&lead);
    return true;
}

static void free_stage(void *own) {
    struct login_stage *self = own;
    talk_free(&self->guarded);
    talk_free(&self->way);
    talk_free(&self->failed);
    instance_free(&self->instance);
}

const struct stage stage_logins = {
    .name = "logins",
    .oracle = "auth-bypass",
    .strategies = 1U << STRATEGY_SEQUENCE,
    .self_size = sizeof(struct login_stage),
    .plan = plan,
    .make = make,
    .free = free_stage,
};
