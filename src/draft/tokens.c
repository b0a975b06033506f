/* Finds what the client repeats although the server said it first, and a pattern that reads it. */
#include "draft/study.h"
#include "talk/mention.h"

#include <ctype.h>

enum {
    MIN_BYTES = 4,
    MIN_DIFFERENT_BYTES = 3,
    MIN_WORD = 6,
    MIN_NUMBER = 4,
    MIN_LETTERS = 16,
    MAX_SEARCHED = 1024, /* bytes of a message, and of a reply */
    MAX_REPLIES = 16,    /* the first of a conversation, and as many of the latest */
    MAX_TOKENS = 8,
    MAX_TELLING = 8, /* of a reply's first bytes, those that may say which it is */
    CONTEXT_BYTES = 32,
};

static struct view heard_at(const struct study *study, size_t index) {
    return view_slice(study->heard.items[index].bytes, 0, MAX_SEARCHED);
}

static size_t next_searched(const struct studied_step *sample, size_t index) {
    bool skip = index + 1 == sample->heard_from + MAX_REPLIES;
    return skip ? MAX(index + 1, sample->heard_to - MIN(sample->heard_to, (size_t)MAX_REPLIES))
                : index + 1;
}

static bool client_said_it_first(const struct study *study, const struct studied_step *sample,
                                 const struct field *token) {
    for (const struct studied_step *earlier = sample;
         earlier-- > study->samples.items && earlier->conversation == sample->conversation;)
        if (earlier->heard_to <= token->source &&
            view_find(sample_bytes(earlier), field_bytes(sample, token)) != SIZE_MAX)
            return true;
    return false;
}

static bool looks_random(struct view bytes) {
    bool seen[256] = {0};
    size_t different = 0, letters = 0;
    for (size_t i = 0; i < bytes.len; i++) {
        different += bytes.data[i] && !seen[bytes.data[i]];
        seen[bytes.data[i]] = true;
        letters += isalpha(bytes.data[i]) || bytes.data[i] == ' ';
    }
    return different >= MIN_DIFFERENT_BYTES && (letters < bytes.len || bytes.len <= MIN_BYTES * 2);
}

static bool is_in_checksum(const struct study *study, struct view reply, size_t at) {
    const struct checksum_layout *sum = &study->reply.sum;
    return sum->checksum && sum->trailing && at + sum->checksum->width >= reply.len;
}

static bool is_border(const struct studied_step *sample, size_t at) {
    VEC_EACH (field, &sample->fields)
        if (field->from == at || field->to == at)
            return true;
    return false;
}

/* The longest match, and of equal ones the earliest. */
static struct field match_bytes(const struct study *study, const struct studied_step *sample,
                                size_t at) {
    struct view bytes = sample_bytes(sample);
    struct field best = {FIELD_TOKEN, at, .len = 0};
    for (size_t i = sample->heard_from; i < sample->heard_to; i = next_searched(sample, i)) {
        struct view reply = heard_at(study, i);
        size_t found = view_find(reply, view_slice(bytes, at, MIN_BYTES)), len = 0;
        while (found != SIZE_MAX && found + len < reply.len &&
               sample_is_free(sample, at + len, 1) &&
               reply.data[found + len] == bytes.data[at + len] &&
               !is_in_checksum(study, reply, found + len) && !(len && is_border(sample, at + len)))
            len++;
        if (len > best.len)
            best = (struct field){FIELD_TOKEN, at, len, .source = i, .source_offset = found};
    }
    return best;
}

static void claim_bytes(const struct study *study, struct studied_step *sample) {
    size_t end = MIN(sample_bytes(sample).len, (size_t)MAX_SEARCHED), count = 0;
    for (size_t at = study->magic_len; at + MIN_BYTES <= end && count < MAX_TOKENS; at++) {
        struct field token = match_bytes(study, sample, at);
        if (token.len < MIN_BYTES || !looks_random(field_bytes(sample, &token)))
            continue;
        if (!client_said_it_first(study, sample, &token))
            count += sample_claim(sample, token);
        else if (token.len > MIN_BYTES)
            at += token.len - MIN_BYTES;
    }
}

/* Bytes beside a token can agree by chance, but not in every message that holds it. */
static void trim(struct field *token, const struct field *other) {
    size_t from = MAX(token->source_offset, other->source_offset);
    size_t to = MIN(token->source_offset + token->len, other->source_offset + other->len);
    if (other->kind != FIELD_TOKEN || other->source != token->source || from + MIN_BYTES > to)
        return;
    token->offset += from - token->source_offset;
    token->source_offset = from;
    token->len = to - from;
}

static void trim_all(struct study *study, struct studied_step *first) {
    struct studied_step *end = first;
    while (end < study->samples.items + study->samples.len &&
           end->conversation == first->conversation)
        end++;
    for (struct studied_step *sample = first; sample < end; sample++)
        VEC_EACH (token, &sample->fields)
            for (struct studied_step *other = first; token->kind == FIELD_TOKEN && other < end;
                 other++)
                VEC_EACH (field, &other->fields)
                    trim(token, field);
}

static bool is_token_part(uint8_t byte) {
    return is_word_part(byte) || byte == '+';
}

/* Names such as SHA256 have their digits at the end. */
static bool word_looks_random(struct view word) {
    size_t digits = 0, hex = 0, turns = 0;
    for (size_t i = 0; i < word.len; i++) {
        digits += isdigit(word.data[i]) != 0;
        hex += isxdigit(word.data[i]) != 0;
        turns += i && isdigit(word.data[i - 1]) && isalpha(word.data[i]);
        turns += i && word.len >= MIN_LETTERS && islower(word.data[i - 1]) && isupper(word.data[i]);
    }
    return digits == word.len ? word.len >= MIN_NUMBER
                              : word.len >= MIN_WORD && (hex == word.len || turns || digits > 3);
}

static size_t find_word(struct view text, struct view word) {
    for (size_t at = 0, found;
         (found = view_find(view_slice(text, at, SIZE_MAX), word)) != SIZE_MAX; at += found + 1) {
        size_t start = at + found, end = start + word.len;
        if ((start == 0 || !is_token_part(text.data[start - 1])) &&
            (end == text.len || !is_token_part(text.data[end])))
            return start;
    }
    return SIZE_MAX;
}

/* Base64 goes on past a slash, and ends in equals signs. */
static void widen(struct view message, struct view reply, struct field *token) {
    struct field wide = *token;
    for (uint8_t byte; wide.offset + wide.len < message.len &&
                       wide.source_offset + wide.len < reply.len &&
                       (byte = message.data[wide.offset + wide.len]) ==
                           reply.data[wide.source_offset + wide.len] &&
                       (is_token_part(byte) || byte == '/' || byte == '=');)
        wide.len++;
    if (wide.len >= MIN_LETTERS)
        *token = wide;
}

static void claim_words(const struct study *study, struct studied_step *sample) {
    struct view text = view_slice(sample_bytes(sample), 0, MAX_SEARCHED);
    for (size_t at = 0; at < text.len && sample->fields.len < MAX_TOKENS; at++) {
        struct field token = {FIELD_TOKEN, at, .source = sample->heard_from};
        while (at < text.len && is_token_part(text.data[at]))
            at++;
        token.len = at - token.offset;
        struct view word = field_bytes(sample, &token);
        if (!word_looks_random(word))
            continue;
        while (token.source < sample->heard_to &&
               (token.source_offset = find_word(heard_at(study, token.source), word)) == SIZE_MAX)
            token.source = next_searched(sample, token.source);
        if (token.source == sample->heard_to || client_said_it_first(study, sample, &token))
            continue;
        widen(text, heard_at(study, token.source), &token);
        sample_claim(sample, token);
    }
}

void tokens_claim(struct study *study) {
    VEC_EACH (sample, &study->samples)
        if (step_is_main_message(sample->step))
            (study->text ? claim_words : claim_bytes)(study, sample);
    VEC_EACH (sample, &study->samples)
        if (!study->text &&
            (sample == study->samples.items || sample[-1].conversation != sample->conversation))
            trim_all(study, sample);
}

static void add_literal(struct buf *out, uint8_t byte) {
    if (isalnum(byte) || (byte && strchr(" _-:=,;/<>@%&!~'#", byte)))
        buf_add_byte(out, byte);
    else if (ispunct(byte) && byte != '"' && byte != '\\')
        buf_printf(out, "\\%c", byte);
    else
        buf_printf(out, "\\x%02x", byte);
}

/* The line before the token, with a wildcard for each later word that has a digit. */
static void add_text_pattern(struct view reply, const struct field *token, struct buf *out) {
    size_t end = token->source_offset, start = end;
    while (start > 0 && reply.data[start - 1] != '\n' &&
           (end - start < CONTEXT_BYTES || is_token_part(reply.data[start - 1])))
        start--;
    bool starts_line = start == 0 || reply.data[start - 1] == '\n';
    buf_add_text(out, !starts_line ? "" : start || start < end ? "(?m)^" : "^");
    for (size_t at = start, len; at < end; at += len) {
        bool digits = false;
        for (len = 0; is_token_part(reply.data[at + len]) && at + len < end; len++)
            digits |= isdigit(reply.data[at + len]) != 0;
        len = MAX(len, (size_t)1);
        if (digits && !(at == 0 && len <= 3))
            buf_add_text(out, "[\\w+-]+");
        else
            for (size_t i = 0; i < len; i++)
                add_literal(out, reply.data[at + i]);
    }
    if (start == end && start > 0) /* it has a line to itself, so only its length tells it */
        buf_printf(out, "([\\w+/=-]{%zu})\\r?$", token->len);
    else
        buf_add_text(out, token->len >= MIN_LETTERS ? "([\\w+/=-]+)" : "([\\w+-]+)");
}

/* What tells the replies that gave a token at this place from the others. */
struct traits {
    bool constant[MAX_TELLING], telling[MAX_TELLING];
    bool same_size;
};

static bool same_at(struct view a, struct view b, size_t at) {
    return view_equals(view_slice(a, at, 1), view_slice(b, at, 1));
}

static struct traits common_traits(const struct study *study, const struct field *token) {
    struct view model = study->heard.items[token->source].bytes;
    struct traits traits = {.same_size = true};
    for (size_t at = 0; at < MIN(model.len, (size_t)MAX_TELLING); at++)
        traits.constant[at] = at < token->source_offset || at >= token->source_offset + token->len;
    VEC_EACH (sample, &study->samples) {
        VEC_EACH (field, &sample->fields) {
            if (field->kind != FIELD_TOKEN || field->source_offset != token->source_offset ||
                field->len != token->len)
                continue;
            struct view other = study->heard.items[field->source].bytes;
            traits.same_size &= other.len == model.len;
            for (size_t at = 0; at < MAX_TELLING; at++)
                traits.constant[at] &= same_at(model, other, at);
        }
    }
    return traits;
}

static struct traits find_traits(const struct study *study, const struct field *token) {
    struct view model = study->heard.items[token->source].bytes;
    struct traits traits = common_traits(study, token);
    for (size_t at = study->code_at;
         at < MIN(study->code_at + study->code_len, (size_t)MAX_TELLING); at++)
        traits.telling[at] = traits.constant[at];
    VEC_EACH (reply, &study->heard) {
        bool told = traits.same_size && reply->bytes.len != model.len;
        for (size_t at = 0; at < MAX_TELLING; at++)
            told |= traits.telling[at] && !same_at(model, reply->bytes, at);
        for (size_t at = 0; at < MIN(token->source_offset, (size_t)MAX_TELLING) && !told; at++)
            if (traits.constant[at] && !same_at(model, reply->bytes, at))
                told = traits.telling[at] = true;
    }
    return traits;
}

static void add_any(struct buf *out, size_t *count) {
    if (*count)
        buf_printf(out, *count == 1 ? "." : ".{%zu}", *count);
    *count = 0;
}

static void add_binary_pattern(const struct study *study, const struct field *token,
                               struct buf *out) {
    struct view model = study->heard.items[token->source].bytes;
    struct traits traits = find_traits(study, token);
    size_t any = 0;
    buf_add_text(out, "(?s)^");
    for (size_t at = 0; at < model.len; at++) {
        if (at == token->source_offset) {
            add_any(out, &any);
            buf_printf(out, "(.{%zu})", token->len);
            at += token->len - 1;
        } else if (at < MAX_TELLING && traits.telling[at]) {
            add_any(out, &any);
            buf_printf(out, "\\x%02x", model.data[at]);
        } else {
            any++;
        }
    }
    if (traits.same_size && model.len <= MAX_SEARCHED) {
        add_any(out, &any);
        buf_add_text(out, "\\z");
    }
}

static void add_port_pattern(const struct study *study, const struct studied_step *sample,
                             struct buf *out) {
    for (size_t i = sample->heard_to; sample->step->to && i-- > sample->heard_from;) {
        struct view reply = study->heard.items[i].bytes;
        struct mentions mentions = mentions_in(reply);
        if (!mentions.count || mentions.ports[0] != sample->step->to->port)
            continue;
        buf_add_byte(out, '^');
        for (size_t at = 0; at < MIN(reply.len, (size_t)4); at++)
            add_literal(out, reply.data[at]);
        buf_add_text(out, ".*?((?:\\d+,)?\\d+)\\D*$");
        return;
    }
}

void tokens_pattern(const struct study *study, const struct studied_step *sample,
                    const struct field *token, struct buf *out) {
    if (!token)
        add_port_pattern(study, sample, out);
    else if (study->text)
        add_text_pattern(study->heard.items[token->source].bytes, token, out);
    else
        add_binary_pattern(study, token, out);
}
