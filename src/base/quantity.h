/* Numbers, durations, sizes and dates as people write them. Parsers take the whole text. */
#pragma once

#include "base/buf.h"

/* Decimal digits alone. */
MUST_USE bool quantity_parse_number(struct view text, uint64_t *value);

/* 500ms, 90s, 1.5m, 2h, 7d or 1h30m. A bare number means seconds. */
MUST_USE bool quantity_parse_duration(struct view text, uint64_t *ms);

/* 4096, 64K, 1.5G or 512MB, in powers of 1024. */
MUST_USE bool quantity_parse_size(struct view text, uint64_t *bytes);

/* 2030-01-31 or 2030-01-31T12:00:00, in UTC, from 1970 on. A final Z is optional. */
MUST_USE bool quantity_parse_date(struct view text, uint64_t *unix_s);

/* These append exactly what their parsers read back. */
void quantity_format_size(struct buf *out, uint64_t bytes);
void quantity_format_duration(struct buf *out, uint64_t ms);
void quantity_format_date(struct buf *out, uint64_t unix_s);
