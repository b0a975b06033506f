/* The frames of a pcap or pcapng file, which may be compressed with gzip, one at a time. */
#pragma once

#include "talk/packet.h"

struct frames;

/* Whether the file starts like a capture. False if it cannot be read. */
bool frames_recognise(const char *path);
/* The same for bytes that are not compressed. */
bool frames_begin(struct view bytes);

MUST_USE struct frames *frames_open(const char *path, struct error *err);
void frames_close(struct frames *frames);

/* The frame lasts until the next call. False at the end, with `damage` filled if that came early.
 */
MUST_USE bool frames_next(struct frames *frames, struct frame *frame, struct error *damage);
