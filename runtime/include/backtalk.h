/* For programs that hold both peers of a protocol in memory. Build them with `backtalk cc`. */
#ifndef BACKTALK_H
#define BACKTALK_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum backtalk_peer { BACKTALK_SERVER, BACKTALK_CLIENT };

/* Call on each flight before its receiver, `to`, reads it. Fuzzing can start from any such call.
 * Returns the flight's new length, at most cap. Outside the fuzzer it returns len. */
size_t backtalk_flight(enum backtalk_peer to, void *buf, size_t len, size_t cap);

/* Optional, in servers too: report the protocol state. Default: the number of flights so far. */
void backtalk_state(uint64_t state);

#ifdef __cplusplus
}
#endif

#endif
