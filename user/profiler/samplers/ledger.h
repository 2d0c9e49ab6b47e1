/* SPDX-License-Identifier: MIT */
/* CPU time against samples: tells a true shortfall from chance, and from samples that are late. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define RT_LEDGER_SLOTS 8

/* All times are in ns. */
struct rt_cpu_ledger_rules {
	int64_t period;
	int64_t grain; /* what one chance hit stands for: the period, or the kernel's tick */
	int64_t delay; /* how late a sample may come */
};

/* Starts as zeros. The caller adds CPU time to @used and @missing; samples reduce @missing. */
struct rt_cpu_ledger {
	int64_t missing;		/* and not yet shown */
	int64_t used, shown;		/* lately */
	int64_t least[RT_LEDGER_SLOTS]; /* of @missing in each part of the delay, newest first */
	uint64_t slot;			/* the number of that part */
};

/* Whether more is missing than chance explains, if no late sample comes. */
bool rt_cpu_ledger_is_short(const struct rt_cpu_ledger *ledger,
			    const struct rt_cpu_ledger_rules *rules);
/* Returns the periods to show as unsampled. After the @last call no sample comes. */
uint64_t rt_cpu_ledger_settle(struct rt_cpu_ledger *ledger, const struct rt_cpu_ledger_rules *rules,
			      uint64_t now, bool last);
