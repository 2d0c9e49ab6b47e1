// SPDX-License-Identifier: MIT
#include "user/profiler/samplers/ledger.h"

#include <string.h>
#include <sys/param.h>

#include "user/base/system.h"

/* At worst, hits come independently: then N of them vary by the square root of N. */
#define DEVIATIONS 4
/* Of CPU time. Older time counts less, or hours of it would hide a miss of seconds. */
#define MEMORY (30 * (int64_t)RT_SECOND)

static bool is_beyond_chance(const struct rt_cpu_ledger *ledger,
			     const struct rt_cpu_ledger_rules *rules, int64_t missing)
{
	double total = (double)(missing + ledger->shown);

	return missing >= rules->period &&
	       total * total > DEVIATIONS * DEVIATIONS * MAX((double)ledger->used, total) *
				       (double)rules->grain;
}

bool rt_cpu_ledger_is_short(const struct rt_cpu_ledger *ledger,
			    const struct rt_cpu_ledger_rules *rules)
{
	return is_beyond_chance(ledger, rules, ledger->missing);
}

/* What has been missing throughout the delay, and at two calls at least. */
static int64_t overdue(struct rt_cpu_ledger *ledger, const struct rt_cpu_ledger_rules *rules,
		       uint64_t now)
{
	uint64_t slot = now / (rules->delay / (RT_LEDGER_SLOTS - 1));
	size_t passed = ledger->slot ? MIN(slot - ledger->slot, RT_LEDGER_SLOTS - 1) : 1;
	int64_t *least = ledger->least, all = ledger->missing;

	ledger->slot = slot;
	memmove(least + passed, least, (RT_LEDGER_SLOTS - passed) * sizeof(*least));
	for (size_t i = 0; i < passed; i++)
		least[i] = ledger->missing;
	least[0] = MIN(least[0], ledger->missing);
	for (size_t i = 0; i < RT_LEDGER_SLOTS; i++)
		all = MIN(all, least[i]);
	return all;
}

static void write_off(struct rt_cpu_ledger *ledger, int64_t time)
{
	ledger->missing -= time;
	for (size_t i = 0; i < RT_LEDGER_SLOTS; i++)
		ledger->least[i] -= time;
}

uint64_t rt_cpu_ledger_settle(struct rt_cpu_ledger *ledger, const struct rt_cpu_ledger_rules *rules,
			      uint64_t now, bool last)
{
	int64_t due = last ? ledger->missing : overdue(ledger, rules, now);
	int64_t shown = is_beyond_chance(ledger, rules, due) ? due - due % rules->period : 0;

	write_off(ledger, shown);
	ledger->shown += shown;
	if (ledger->used > MAX(MEMORY, 1000 * rules->grain)) {
		ledger->used /= 2;
		ledger->shown /= 2;
		write_off(ledger, MAX(due - shown, MIN(ledger->missing, 0)) / 2);
	}
	return shown / rules->period;
}
