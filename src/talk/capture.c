#include "talk/capture.h"

#include "talk/flows.h"
#include "talk/frames.h"

#include <inttypes.h>

static void add_warnings(const char *path, const struct capture_tally *tally,
                         const struct error *damage, struct strings *warnings) {
    if (damage->kind)
        strings_take(warnings, xprintf("%s is truncated or damaged after %" PRIu64 " packets (%s)",
                                       path, tally->frames, damage->text));
    if (tally->foreign)
        strings_take(warnings,
                     xprintf("%s has %" PRIu64 " packets of link type %" PRIu32
                             ", which Backtalk cannot read; capture with `tcpdump -i any`",
                             path, tally->foreign, tally->foreign_type));
    if (tally->lossy)
        strings_take(warnings, xprintf("%s lacks bytes of %" PRIu64 " of its conversations; "
                                       "capture whole packets, with `tcpdump -s 0`",
                                       path, tally->lossy));
    if (tally->cut)
        strings_take(warnings, xprintf("%s: %" PRIu64 " of its conversations are cut short, being "
                                       "too long or among too many at once",
                                       path, tally->cut));
}

static void read_frames(struct frames *frames, struct flows *flows, struct capture_tally *tally,
                        struct error *damage) {
    struct fragments fragments = {0};
    struct packet packet;
    for (struct frame frame; frames_next(frames, &frame, damage); tally->frames++) {
        if (packet_decode(&frame, &fragments, &packet)) {
            flows_add(flows, &packet, frame.time_s);
        } else if (!link_type_is_known(frame.link_type)) {
            tally->foreign++;
            tally->foreign_type = frame.link_type;
        }
    }
    fragments_free(&fragments);
}

bool capture_read(const char *path, const struct capture_sink *sink, struct strings *warnings,
                  struct error *err) {
    struct frames *frames = frames_open(path, err);
    if (!frames)
        return false;
    struct capture_tally tally = {0};
    struct error damage = {0};
    struct flows *flows = flows_new(sink, &tally);
    read_frames(frames, flows, &tally, &damage);
    flows_end(flows);
    frames_close(frames);
    if (tally.conversations) {
        add_warnings(path, &tally, &damage, warnings);
        return true;
    }

    struct strings reasons = {0};
    add_warnings(path, &tally, &damage, &reasons);
    error_set(err, ERROR_INPUT,
              "%s holds no conversation: in its %" PRIu64
              " packets no client sends anything over TCP or UDP",
              path, tally.frames);
    VEC_EACH (reason, &reasons)
        error_add(err, "%s", *reason);
    strings_free(&reasons);
    return false;
}
