/* Checksums, each of which gives a number. */
#include "script/checksums.h"

#include "script/machine.h"

#include <zlib.h>

struct crc {
    unsigned width;
    uint64_t polynomial, start, final;
    bool reflected;
};

enum { CRC16, CRC16_CCITT, CRC16_MODBUS, CRC16_XMODEM, CRC32C };

static const struct crc named_crcs[] = {
    [CRC16] = {16, 0x8005, 0, 0, true},
    [CRC16_CCITT] = {16, 0x1021, 0xffff, 0, false},
    [CRC16_MODBUS] = {16, 0x8005, 0xffff, 0, true},
    [CRC16_XMODEM] = {16, 0x1021, 0, 0, false},
    [CRC32C] = {32, 0x1edc6f41, 0xffffffff, 0xffffffff, true},
};

static uint64_t reflect(uint64_t bits, unsigned width) {
    uint64_t mirrored = 0;
    for (unsigned i = 0; i < width; i++, bits >>= 1)
        mirrored = mirrored << 1 | (bits & 1);
    return mirrored;
}

static uint64_t crc_of(struct crc crc, struct view data) {
    /* A reflected register sits at the bottom of the word, and a plain one at the top. */
    unsigned spare = 64 - crc.width;
    uint64_t taps = crc.reflected ? reflect(crc.polynomial, crc.width) : crc.polynomial << spare;
    uint64_t sum = crc.reflected ? reflect(crc.start, crc.width) : crc.start << spare;
    for (size_t i = 0; i < data.len; i++) {
        sum ^= (uint64_t)data.data[i] << (crc.reflected ? 0 : 56);
        for (int bit = 0; bit < 8; bit++)
            sum = crc.reflected ? sum >> 1 ^ (-(sum & 1) & taps) : sum << 1 ^ (-(sum >> 63) & taps);
    }
    return (crc.reflected ? sum : sum >> spare) ^ crc.final;
}

static bool return_crc(struct call *call, struct crc crc) {
    struct view data;
    if (!call_bytes(call, 0, &data) || !script_spend(call->script, call->place, data.len / 2))
        return false;
    call->result = value_int(crc_of(crc, data));
    return true;
}

static bool run_named_crc(struct call *call) {
    return return_crc(call, named_crcs[call->builtin->variant]);
}

static bool run_crc(struct call *call) {
    integer width, numbers[3] = {0};
    if (!call_int(call, 1, 1, 64, &width))
        return false;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (call->args[2 + i].kind &&
            !call_int(call, 2 + i, 0, ((integer)1 << width) - 1, &numbers[i]))
            return false;
    return return_crc(call,
                      (struct crc){(unsigned)width, (uint64_t)numbers[0], (uint64_t)numbers[1],
                                   (uint64_t)numbers[2], value_is_true(call->args[5])});
}

static uint64_t zlib_sum(bool adler, struct view data) {
    return adler ? adler32_z(1, data.data, data.len) : crc32_z(0, data.data, data.len);
}

static bool run_zlib(struct call *call) {
    struct view data;
    if (!call_bytes(call, 0, &data))
        return false;
    call->result = value_int(zlib_sum(call->builtin->variant, data));
    return true;
}

static uint64_t add_words(uint64_t sum, struct view data) {
    for (size_t i = 0; i < data.len; i++)
        sum += (uint64_t)data.data[i] << (i % 2 ? 0 : 8);
    return sum;
}

static uint64_t complement(uint64_t sum) {
    while (sum >> 16)
        sum = (sum & 0xffff) + (sum >> 16);
    return ~sum & 0xffff;
}

/* RFC 1071's, and with two addresses RFC 768's. */
static bool run_internet(struct call *call) {
    enum { PROTOCOL_UDP = 17 };
    uint64_t sum = 0;
    for (size_t i = 0; i < call->count; i++) {
        struct view data;
        if (!call_bytes(call, i, &data))
            return false;
        sum = add_words(sum, data);
    }
    if (call->count > 1)
        sum += PROTOCOL_UDP + call->args[0].bytes.len;
    call->result = value_int(complement(sum));
    return true;
}

static uint8_t fold_bytes(bool exclusive, struct view data) {
    uint8_t sum = 0;
    for (size_t i = 0; i < data.len; i++)
        sum = exclusive ? sum ^ data.data[i] : (uint8_t)(sum + data.data[i]);
    return sum;
}

static bool run_fold_bytes(struct call *call) {
    struct view data;
    if (!call_bytes(call, 0, &data))
        return false;
    call->result = value_int(fold_bytes(call->builtin->variant, data));
    return true;
}

const struct builtin checksum_builtins[] = {
    {"crc32", "data", 1, .run = run_zlib},
    {"adler32", "data", 1, .run = run_zlib, .variant = true},
    {"crc32c", "data", 1, .run = run_named_crc, .variant = CRC32C},
    {"crc16", "data", 1, .run = run_named_crc, .variant = CRC16},
    {"crc16_ccitt", "data", 1, .run = run_named_crc, .variant = CRC16_CCITT},
    {"crc16_modbus", "data", 1, .run = run_named_crc, .variant = CRC16_MODBUS},
    {"crc16_xmodem", "data", 1, .run = run_named_crc, .variant = CRC16_XMODEM},
    {"crc", "data width polynomial start final reflected", 3, .run = run_crc},
    {"ipv4", "data", 1, .run = run_internet},
    {"udp", "data source destination", 3, .run = run_internet},
    {"sum8", "data", 1, .run = run_fold_bytes},
    {"xor8", "data", 1, .run = run_fold_bytes, .variant = true},
    {0},
};

static uint64_t by_zlib(const struct checksum *checksum, struct view data) {
    return zlib_sum(checksum->variant, data);
}

static uint64_t by_crc(const struct checksum *checksum, struct view data) {
    return crc_of(named_crcs[checksum->variant], data);
}

static uint64_t by_adding(const struct checksum *checksum, struct view data) {
    return checksum->width == 2 ? complement(add_words(0, data))
                                : fold_bytes(checksum->variant, data);
}

const struct checksum checksums[] = {
    {"crc32", 4, by_zlib, false},
    {"crc32c", 4, by_crc, CRC32C},
    {"adler32", 4, by_zlib, true},
    {"crc16", 2, by_crc, CRC16},
    {"crc16_ccitt", 2, by_crc, CRC16_CCITT},
    {"crc16_modbus", 2, by_crc, CRC16_MODBUS},
    {"crc16_xmodem", 2, by_crc, CRC16_XMODEM},
    {"ipv4", 2, by_adding, false},
    {"sum8", 1, by_adding, false},
    {"xor8", 1, by_adding, true},
    {0},
};
