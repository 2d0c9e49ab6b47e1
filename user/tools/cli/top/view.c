// SPDX-License-Identifier: MIT
/* The text of one screen of `top`. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "user/protocol/profiler.h"
#include "user/tools/cli/top/top.h"

struct rate {
	struct rt_event_kind kind;
	uint64_t count;
};

static int faster_first(const void *left, const void *right)
{
	const struct rate *a = left, *b = right;

	return RT_ORDER(b->count, a->count) ?: RT_ORDER(b->kind.count, a->kind.count) ?: strcmp(a->kind.name, b->kind.name);
}

static struct rate *find_rates(const struct cli_top *top, const struct cli_top_span *span,
			       size_t *count, uint64_t *events)
{
	struct rate *rates = cli_allocated(calloc(top->trace.kinds.count + 1, sizeof(*rates)));

	*count = *events = 0;
	for (uint32_t i = 0; i < top->trace.kinds.count; i++) {
		struct rate rate = { .kind = rt_trace_kind(&top->trace, i) };

		if (i < rt_count(&span->counts))
			rate.count = span->counts.items[i];
		if (rate.kind.machinery || !strcmp(rate.kind.provider, RT_PROVIDER_PROCESS))
			continue;
		rates[(*count)++] = rate;
		*events += rate.count;
	}
	qsort(rates, *count, sizeof(*rates), faster_first);
	return rates;
}

static double seconds_of(const struct cli_top_span *span)
{
	return (double)MAX(span->end - span->start, 1) / 1e9;
}

static uint64_t per_second(const struct cli_top_span *span, uint64_t count)
{
	return (uint64_t)((double)count / seconds_of(span) + 0.5);
}

static void print_summary(FILE *out, const struct cli_top *top, const struct cli_top_span *span,
			  uint64_t events)
{
	const struct rt_input *input = top->trace.inputs[0];
	const struct rt_profile *profile = &span->profile;

	rt_put_line(out, "%s (pid %s), from %.1f s to %.1f s",
		    rt_input_key(input, "ringtrace.Program") ?: "",
		    rt_input_key(input, "ProcessId") ?: "?",
		    (double)(span->start - top->all.start) / 1e9,
		    (double)(span->end - top->all.start) / 1e9);
	fprintf(out, "CPU %.0f%%, %s samples, %s events/s, %s lost",
		(double)profile->weight / 1e7 / seconds_of(span), cli_count(profile->samples),
		cli_count(per_second(span, events)), cli_count(span->lost));
	if (profile->truncated + profile->broken)
		fprintf(out, ", %s stacks cut short",
			cli_figure(profile, profile->truncated + profile->broken));
	fputs("\n\n", out);
}

static void print_rates(FILE *out, const struct cli_top_span *span, const struct rate *rates,
			size_t count)
{
	fprintf(out, "%15s %15s  Event\n", "Events/s", "In all");
	for (size_t i = 0; i < count; i++)
		rt_put_line(out, "%15s %15s  %s/%s", cli_count(per_second(span, rates[i].count)),
			    cli_count(rates[i].kind.count), rates[i].kind.provider,
			    rates[i].kind.name);
	putc('\n', out);
}

/* Events get a third of the lines at most, unless there are no samples to show. */
void cli_top_print(FILE *out, const struct cli_top *top, const struct cli_top_span *span, int lines)
{
	const struct rt_profile *profile = &span->profile;
	size_t count, left = MAX(lines - 4, 3);
	uint64_t events;
	struct rate *rates = find_rates(top, span, &count, &events);
	size_t shown = MIN(count, top->trace.samples ? left / 3 : left - 2);

	print_summary(out, top, span, events);
	if (shown)
		print_rates(out, span, rates, shown);
	if (profile->weight)
		cli_print_hottest(out, profile, RT_BY_FUNCTION, shown ? left - shown - 2 : left,
				  top->by_total);
	else
		fputs("No CPU samples in this time.\n", out);
	free(rates);
}
