// SPDX-License-Identifier: MIT
/* A passive profiler, fed with samples by hand. */
#include <string.h>
#include <unistd.h>

#include "bpf/sample.h"
#include "tests/unit/suite.h"
#include "user/base/system.h"
#include "user/protocol/profiler.h"

#define SUITE "drain"
#define PERIOD RT_MS

static const struct rt_profiler_ops *const ops = &ringtrace_profiler;

static struct rt_profiler *profiler;
static uint64_t start, latest;
static uint32_t schema_count, thread_sample;
static uint64_t ends[4]; /* of bursts, from the start */
static size_t end_count;

static int take_schema(struct rt_profiler_output *output, struct nt_schema *schema)
{
	(void)output;
	schema_count++;
	if (!strcmp(schema->name, "ThreadSample"))
		thread_sample = schema_count;
	return (int)schema_count;
}

static void take_name(struct rt_profiler_output *output, uint32_t pid, uint32_t tid,
		      const char *name)
{
	(void)output, (void)pid, (void)tid, (void)name;
}

static void take_event(struct rt_profiler_output *output, const struct nt_event *event)
{
	(void)output;
	ck_assert_uint_ge(event->time, latest);
	latest = event->time;
	if (event->schema == thread_sample && *(const uint8_t *)event->payload == NT_SAMPLE_OFF_CPU)
		ends[end_count++ % 4] = event->time - start;
}

static struct rt_profiler_output output = { .schema = take_schema,
					    .name_thread = take_name,
					    .event = take_event };

static void open_profiler(void)
{
	struct rt_profiler_config config = { .hz = RT_SECOND / PERIOD, .passive = true };
	char why[RT_WHY_SIZE];

	ck_assert_msg(!ops->open(&profiler, &config, why), "%s", why);
	/* The process's own rows may wait for something to be loaded. */
	do
		start = rt_now();
	while (ops->drain(profiler, &output, start, false) < start);
}

static void submit(uint64_t after, enum rt_sample_kind kind, uint64_t weight)
{
	struct rt_sample sample = { .time = start + after,
				    .pid = getpid(),
				    .tid = gettid(),
				    .kind = kind,
				    .weight = weight };

	ops->submit(profiler, &sample, sizeof(sample));
}

/* Otherwise the flusher would write no sequence point, and its table of stacks would only grow. */
static void drain_to(uint64_t after)
{
	ck_assert_uint_eq(ops->drain(profiler, &output, start + after, false), start + after);
}

TEST(a_drain_reaches_its_time_and_puts_off_only_the_marker)
{
	open_profiler();
	submit(1, RT_SAMPLE_CPU, 0);
	drain_to(PERIOD + 10);
	submit(PERIOD + 20, RT_SAMPLE_CPU, 0); /* a little late, and in the same burst */
	drain_to(2 * PERIOD + 30);
	ck_assert_uint_eq(output.samples, 2);
	ck_assert_uint_eq(end_count, 0);
	drain_to(3 * PERIOD);
	ck_assert_uint_eq(end_count, 1);
	ck_assert_uint_eq(ends[0], 2 * PERIOD + 30);
	ops->close(profiler);
}

/* Reads by the offsets that 0.1.0 was compiled with. */
TEST(a_weight_stretches_a_burst_and_a_stack_to_be_named_has_none)
{
	open_profiler();
	submit(1, RT_SAMPLE_CPU, 4 * PERIOD);
	submit(4 * PERIOD + 2, RT_SAMPLE_NAMES, 0);
	drain_to(10 * PERIOD);
	ck_assert_uint_eq(output.samples, 1);
	ck_assert_uint_eq(end_count, 1);
	ck_assert_uint_eq(ends[0], 4 * PERIOD + 1);
	ops->close(profiler);
}
