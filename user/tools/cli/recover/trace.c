// SPDX-License-Identifier: MIT
/* How far a trace is sound, and how to end it there. */
#include <sys/param.h>

#include "nettrace/write/cut.h"
#include "user/tools/cli/recover/recover.h"

#define OLD_END_TAG 1

struct tap {
	struct rt_source *source;
	uint64_t left;
	FILE *copy;
	struct nt_cut cut;
};

static ssize_t read_and_copy(void *context, void *data, size_t size)
{
	struct tap *tap = context;
	ssize_t got = tap->left ? rt_source_read(tap->source, data, MIN(size, tap->left)) : 0;

	if (got <= 0)
		return got;
	tap->left -= got;
	nt_cut_follow(&tap->cut, data, got);
	if (tap->copy)
		fwrite(data, 1, got, tap->copy);
	return got;
}

static void take_header(struct cli_survey *survey, const struct nt_read_header *header)
{
	survey->version = header->version;
	survey->start = header->start;
	survey->pid = nt_header_number(header, "ProcessId");
	survey->segment = nt_header_number(header, "ringtrace.Segment");
	snprintf(survey->stream, sizeof(survey->stream), "%s",
		 nt_header_key(header, "ringtrace.Stream") ?: "");
}

static void note_name(struct cli_survey *survey, const struct nt_read_thread *thread)
{
	struct cli_thread_name *known =
		rt_map_put(&survey->thread_names, &thread->tid, sizeof(thread->tid));

	if (known) {
		known->tid = thread->tid;
		snprintf(known->name, sizeof(known->name), "%s", thread->name);
	}
}

void cli_survey(struct cli_survey *survey, struct rt_source *source, uint64_t size, FILE *copy)
{
	struct tap tap = { .source = source, .left = size, .copy = copy };
	struct nt_reader *reader = cli_allocated(
		nt_reader_open(&(struct nt_source){ .read = read_and_copy, .context = &tap }));
	const struct nt_read_thread *last = NULL;

	*survey = (struct cli_survey){ 0 };
	if (nt_reader_status(reader)->ending != NT_REFUSED)
		take_header(survey, nt_reader_header(reader));
	survey->header_size = nt_reader_status(reader)->whole;
	for (const struct nt_read_event *event; survey->version && (event = nt_reader_next(reader));
	     last = event->thread) {
		survey->events++;
		if (copy && event->thread != last && *event->thread->name)
			note_name(survey, event->thread);
	}
	survey->status = *nt_reader_status(reader);
	survey->last_tick = tap.cut.time;
	nt_reader_close(reader);
}

void cli_put_ending(FILE *out, const struct cli_survey *survey, uint64_t lost, const char *cause)
{
	uint8_t trailer[NT_MAX_TRAILER];

	if (survey->version < NT_FORMAT_VERSION)
		putc(OLD_END_TAG, out);
	else
		fwrite(trailer, 1, nt_cut_trailer(trailer, survey->last_tick, lost, cause), out);
}
