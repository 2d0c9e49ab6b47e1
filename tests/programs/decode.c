// SPDX-License-Identifier: MIT
/*
 * Reads a trace through libringtrace-reader, and prints JSON.
 *
 * decode counts FILE: its events by provider and id, and the lost count.
 * decode time FILE: its events, and the CPU seconds of the best pass over them: without a look at
 * their fields, and with.
 */
#include <inttypes.h>
#include <ringtrace_reader.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

static struct ringtrace_reader *open_trace(const char *path)
{
	struct ringtrace_reader_options options = { .size = sizeof(options),
						    .flags = RINGTRACE_READER_NO_NAMES };
	struct ringtrace_reader *reader;

	if (ringtrace_reader_open(&reader, path, &options))
		exit(1);
	return reader;
}

static void close_trace(struct ringtrace_reader *reader)
{
	const struct ringtrace_reader_status *status = ringtrace_reader_get_status(reader);

	if (!status->complete || status->disordered)
		exit(1);
	ringtrace_reader_close(reader);
}

static void print_counts(const char *path)
{
	struct ringtrace_reader *reader = open_trace(path);
	const struct ringtrace_reader_event *event;
	static struct {
		const char *provider;
		uint32_t id, count;
	} kinds[4096];
	size_t known = 0, i;

	while (ringtrace_reader_next(reader, &event) > 0 && known < 4096) {
		for (i = 0; i < known; i++)
			if (kinds[i].id == event->id && !strcmp(kinds[i].provider, event->provider))
				break;
		known += i == known;
		kinds[i].provider = event->provider;
		kinds[i].id = event->id;
		kinds[i].count++;
	}
	printf("{\"counts\": {");
	for (i = 0; i < known; i++)
		printf("%s\"%s/%u\": %u", i ? ", " : "", kinds[i].provider, kinds[i].id,
		       kinds[i].count);
	printf("}, \"lost\": %" PRIu64 "}\n", ringtrace_reader_get_status(reader)->lost);
	close_trace(reader);
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void take_value(void *context, const struct ringtrace_reader_value *value)
{
	*(uint64_t *)context += value->kind;
}

static double pass(const char *path, bool fields, uint64_t *events)
{
	double began = now();
	struct ringtrace_reader *reader = open_trace(path);
	const struct ringtrace_reader_event *event;
	uint64_t count = 0, sum = 0;

	for (; ringtrace_reader_next(reader, &event) > 0; count++)
		if (fields)
			ringtrace_reader_fields(reader, take_value, &sum);
	*events = count;
	close_trace(reader);
	return now() - began;
}

static double best_pass(const char *path, bool fields, uint64_t *events)
{
	double best = pass(path, fields, events);

	for (int round = 0; round < 3; round++) {
		double seconds = pass(path, fields, events);

		best = MIN(best, seconds);
	}
	return best;
}

static void print_time(const char *path)
{
	uint64_t events;
	double bare = best_pass(path, false, &events), fields = best_pass(path, true, &events);

	printf("{\"events\": %" PRIu64 ", \"seconds\": [%f, %f]}\n", events, bare, fields);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	(strcmp(argv[1], "time") != 0 ? print_counts : print_time)(argv[2]);
	return 0;
}
