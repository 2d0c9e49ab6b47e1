// SPDX-License-Identifier: MIT
/* CPU time against samples, on made-up runs. */
#include "user/profiler/samplers/ledger.h"

#include <stdlib.h>

#include "tests/unit/suite.h"
#include "user/base/system.h"

#define SUITE "ledger"
#define STEP (100 * (int64_t)RT_MS)
#define PARTS 1000

static const struct rt_cpu_ledger_rules rules = { 10 * RT_MS, 10 * RT_MS, 2 * RT_SECOND };

struct run {
	struct rt_cpu_ledger ledger;
	unsigned short seed[3];
	uint64_t now, shown;
};

/* Samples hit independently, and @share of them are taken. */
static void spend(struct run *run, int seconds, double share)
{
	for (int step = 0; step < seconds * 10; step++) {
		run->ledger.used += STEP;
		run->ledger.missing += STEP;
		for (int i = 0; i < PARTS; i++)
			if (erand48(run->seed) * PARTS < share * STEP / (double)rules.period)
				run->ledger.missing -= rules.period;
		run->now += STEP;
		run->shown += rt_cpu_ledger_settle(&run->ledger, &rules, run->now, false);
	}
}

static uint64_t finish(struct run *run)
{
	return run->shown + rt_cpu_ledger_settle(&run->ledger, &rules, run->now, true);
}

TEST(chance_shows_as_nothing_that_matters)
{
	struct run hour = { .seed = { 1 } };

	for (int i = 0; i < 200; i++) {
		struct run brief = { .seed = { i, i } };

		spend(&brief, 1 + i % 3, 1);
		ck_assert_uint_eq(finish(&brief), 0);
	}
	spend(&hour, 3600, 1);
	ck_assert_uint_lt(finish(&hour), 3600 * 100 / 500);
}

TEST(a_miss_is_shown_whole_also_after_a_long_run)
{
	struct run steady = { .seed = { 2 } }, late = { .seed = { 3 } };

	spend(&steady, 200, 0.7);
	ck_assert_double_eq_tol((double)finish(&steady), 6000, 450);
	spend(&late, 1000, 1.01);
	spend(&late, 10, 0);
	ck_assert_double_eq_tol((double)finish(&late), 1000, 200);
}

TEST(samples_that_come_late_are_waited_for)
{
	struct run run = { .seed = { 4 } };

	for (int call = 0; call < 20; call++) {
		spend(&run, 1, 0);
		run.ledger.missing -= RT_SECOND;
		rt_cpu_ledger_settle(&run.ledger, &rules, run.now, false);
	}
	ck_assert_uint_eq(finish(&run), 0);
}
