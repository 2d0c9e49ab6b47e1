// SPDX-License-Identifier: MIT
/* What the user is told about segments that are missing or repeated. */
#include <inttypes.h>

#include "user/tools/cli/input/input.h"
#include "user/trace/model/segments.h"

#define MAX_GAPS_TOLD 10

static void tell_gap(const struct rt_input *input)
{
	const struct rt_input_segment *segment = &input->segment;
	const char *count = segment->missing_events || input->size
				    ? cli_count(segment->missing_events)
				    : "an unknown number of";

	if (!segment->missing)
		cli_warn("%s: its end is missing, so %s events count as lost", input->name, count);
	else if (segment->missing == 1)
		cli_warn("%s: segment %" PRIu64 " is missing after it, so %s events count as lost",
			 input->name, segment->number + 1, count);
	else
		cli_warn("%s: segments %" PRIu64 " to %" PRIu64
			 " are missing after it, so %s events count as lost",
			 input->name, segment->number + 1, segment->number + segment->missing,
			 count);
}

uint64_t cli_input_tell_segments(const struct rt_trace *trace)
{
	struct rt_segments sum = rt_segments_sum(trace);
	size_t gaps = 0;

	if (sum.earlier && trace->input_count > 1)
		cli_note(
			"%s earlier segment%s, with %s events, %s not here: not given, deleted, or lost on the way",
			cli_count(sum.earlier), sum.earlier == 1 ? "" : "s",
			cli_count(sum.earlier_events), sum.earlier == 1 ? "is" : "are");
	if (sum.repeated)
		cli_note("%s file%s left out, as another has the same segment",
			 cli_count(sum.repeated), sum.repeated == 1 ? " is" : "s are");
	for (size_t i = 0; i < trace->input_count; i++) {
		const struct rt_input *input = trace->inputs[i];

		if (input->segment.lost_before && gaps++ < MAX_GAPS_TOLD)
			cli_warn(
				"%s: the collector got nothing before it, so %s events count as lost",
				input->name, cli_count(input->segment.lost_before));
		if ((input->segment.missing || input->segment.missing_events) &&
		    gaps++ < MAX_GAPS_TOLD)
			tell_gap(input);
	}
	if (gaps > MAX_GAPS_TOLD)
		cli_warn("%s gaps in all, of %s segments and %s events", cli_count(gaps),
			 cli_count(sum.missing), cli_count(sum.missing_events));
	return sum.missing_events;
}
