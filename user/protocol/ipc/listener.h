/* SPDX-License-Identifier: MIT */
/*
 * How libringtrace hands a listener's trace to libringtrace-reader, so that neither loads the
 * other. The two may be of different versions: add to the end only.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct ringtrace_listener {
	size_t size;
	/* In the child of a fork, where nothing else may be called. */
	bool (*is_inherited)(struct ringtrace_listener *listener);
	/* Whether a whole block, or the end, has come by @deadline, in ns of CLOCK_MONOTONIC. */
	bool (*wait)(struct ringtrace_listener *listener, uint64_t deadline);
	/* As read(), but returns -errno. */
	ssize_t (*read)(struct ringtrace_listener *listener, void *data, size_t size);
	/* Stops the session if it still runs, and frees @listener. */
	void (*close)(struct ringtrace_listener *listener);
};
