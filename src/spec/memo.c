#include "spec/memo.h"

struct key {
    size_t len;
    uint8_t bytes[MEMO_KEY_BYTES];
};

static bool key_add(struct key *key, const void *data, size_t len) {
    if (len > sizeof key->bytes - key->len)
        return false;
    if (len)
        memcpy(key->bytes + key->len, data, len);
    key->len += len;
    return true;
}

/* False if the argument is too long, or of a kind that has parts. */
static bool key_add_argument(struct key *key, const struct value *arg) {
    bool is_string = arg->kind == VALUE_BYTES;
    struct view content = is_string ? arg->bytes : view_of(&arg->number, sizeof arg->number);
    uint8_t head[] = {(uint8_t)arg->kind, arg->text, (uint8_t)content.len};
    return (is_string || value_is_int(*arg)) && key_add(key, head, sizeof head) &&
           key_add(key, content.data, content.len);
}

static void remember(struct memo_slot *slot, const struct key *key, struct value *result) {
    if (result->kind == VALUE_BYTES && result->bytes.len <= sizeof slot->bytes) {
        if (result->bytes.len) /* it may be a part of an argument that came from this slot */
            memmove(slot->bytes, result->bytes.data, result->bytes.len);
        result->bytes.data = slot->bytes;
    } else if (!value_is_int(*result) && result->kind != VALUE_NONE) {
        return;
    }
    slot->result = *result;
    slot->key_len = key->len;
    memcpy(slot->key, key->bytes, key->len);
}

bool memo_call(struct call_cache *memo, struct script *script, struct source_location place,
               struct value function, const struct value *args, size_t count,
               struct value *result) {
    struct key key;
    key.len = 0;
    bool fits =
        function.kind == VALUE_FUNCTION && key_add(&key, &function.function, sizeof(void *));
    for (size_t i = 0; fits && i < count; i++)
        fits = key_add_argument(&key, &args[i]);
    if (!fits)
        return script_call(script, place, function, args, count, result);

    struct view sought = view_of(key.bytes, key.len);
    struct memo_slot *slot = &memo->slots[view_hash(sought, 0) % MEMO_SLOTS];
    if (view_equals(sought, view_of(slot->key, slot->key_len))) {
        *result = slot->result;
        return true;
    }
    if (!script_call(script, place, function, args, count, result))
        return false;
    remember(slot, &key, result);
    return true;
}
