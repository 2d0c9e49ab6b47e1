// SPDX-License-Identifier: MIT
/* The line on a terminal that shows how far a long reading has come. */
#include "user/tools/cli/input/input.h"

#define FIRST_NS (300 * RT_MS)
#define EVERY_NS (100 * RT_MS)
/* A pipe that has given less is likely a live recording, which has a line of its own. */
#define PIPE_BYTES (64 << 20)

static bool forbidden;

void cli_progress_forbid(void)
{
	forbidden = true;
}

static bool is_due(void)
{
	static uint64_t due;
	uint64_t now = rt_now();

	due = due ?: now + FIRST_NS;
	if (now < due)
		return false;
	due = now + EVERY_NS;
	return true;
}

void cli_progress_show(const struct rt_trace *trace)
{
	uint64_t done = 0, total = 0;
	bool piped = false;
	char line[64];

	if (forbidden || !is_due() || !cli_may_draw())
		return;
	for (size_t i = 0; i < trace->input_count; i++) {
		const struct rt_input *input = trace->inputs[i];

		if (input->source)
			done += rt_source_progress(input->source).done;
		else if (i < trace->opened)
			done += input->size;
		total += input->size;
		piped |= !input->size;
	}
	if (piped && done < PIPE_BYTES)
		return;
	if (piped || done > total)
		snprintf(line, sizeof(line), "reading: %s", cli_size(done));
	else
		snprintf(line, sizeof(line), "reading: %.0f%% of %s",
			 100 * (double)done / (double)total, cli_size(total));
	cli_line_show(line);
}
