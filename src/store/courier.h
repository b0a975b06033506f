/* The earlier names of sync.h, for callers that have yet to move. */
#pragma once

#include "store/sync.h"

#define courier sync_process
#define parcel synced_talk
#define courier_start(run, shared, err) sync_start(run, shared, 10000, err)
#define courier_stop(process) sync_stop(process, 10000)
#define courier_take sync_take
