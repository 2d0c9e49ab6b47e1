/* SPDX-License-Identifier: MIT */
/* Dynamic events that a C and a C++ program both emit. */
#pragma once

#include <ringtrace.h>

RINGTRACE_PROVIDER(sites, "Test-Dynamic");

static int evaluations;

static inline void emit_sites(void)
{
	static const uint8_t guid[16] = { 0x33, 0x22, 0x11, 0,	  0x55, 0x44, 0x77, 0x66,
					  0x88, 0x99, 0xaa, 0xbb, 0xcc, 0xdd, 0xee, 0xff };
	static const double reals[] = { 0.25, -1e300 };

	ringtrace_emit_dynamic(sites, "empty", RINGTRACE_INFO, 0);
	ringtrace_emit_dynamic(sites, "order", RINGTRACE_INFO, 0x1, (u64, id, UINT64_MAX),
			       (i8, change, -3), (bool, paid, true), (f32, weight, 1.5f));
	ringtrace_emit_dynamic(sites, "order", RINGTRACE_INFO, 0x1, (str, customer, "Zoë 🦀"),
			       (bytes, raw, "\1\2", 2), (guid, key, guid),
			       (f64_array, reals, reals, 2));
	ringtrace_emit_dynamic(sites, "detail", RINGTRACE_VERBOSE, 0x1, (i32, n, ++evaluations));
	ringtrace_emit_dynamic(sites, "other", RINGTRACE_INFO, 0x2, (i32, n, ++evaluations));
}
