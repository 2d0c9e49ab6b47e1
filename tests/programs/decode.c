// SPDX-License-Identifier: MIT
/*
 * Reads a trace through libringtrace-reader, and prints JSON.
 *
 * decode counts FILE: its events by provider and id, and the lost count.
 * decode time FILE: its events and their values, and the CPU seconds of the best pass over them
 * once warm: without a look at their fields, and with.
 */
#include <inttypes.h>
#include <math.h>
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

struct tally {
	uint64_t events, values;
};

static void take_value(void *context, const struct ringtrace_reader_value *value)
{
	*(uint64_t *)context += value->name != NULL;
}

static double pass(const char *path, bool fields, struct tally *tally)
{
	double began = now();
	struct ringtrace_reader *reader = open_trace(path);
	const struct ringtrace_reader_event *event;

	for (*tally = (struct tally){ 0 }; ringtrace_reader_next(reader, &event) > 0;
	     tally->events++)
		if (fields)
			ringtrace_reader_fields(reader, take_value, &tally->values);
	close_trace(reader);
	return now() - began;
}

static double best_pass(const char *path, bool fields, struct tally *tally)
{
	double best = INFINITY;

	pass(path, fields, tally);
	for (int round = 0; round < 3; round++) {
		double seconds = pass(path, fields, tally);

		best = MIN(best, seconds);
	}
	return best;
}

static void print_time(const char *path)
{
	struct tally tally;
	double bare = best_pass(path, false, &tally), fields = best_pass(path, true, &tally);

	printf("{\"events\": %" PRIu64 ", \"values\": %" PRIu64 ", \"seconds\": [%f, %f]}\n",
	       tally.events, tally.values, bare, fields);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	(strcmp(argv[1], "time") != 0 ? print_counts : print_time)(argv[2]);
	return 0;
}
