/* SPDX-License-Identifier: MIT */
/* Stands in for ours, so that docs/examples/shop.c gives the same events to LTTng-UST. */
#pragma once

#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include <stdbool.h>

#include "tests/bench/shop_lttng/provider.h"

#define RINGTRACE_PROVIDER(...) struct unused
#define RINGTRACE_EVENT(...) struct unused
#define ringtrace_init(options) 0
#define ringtrace_emit(provider, ...) lttng_ust_tracepoint(bench, __VA_ARGS__)
