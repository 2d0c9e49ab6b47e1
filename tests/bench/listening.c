// SPDX-License-Identifier: MIT
/* listening BURST ROUNDS: emits so many events, reads them back, and does so again. */
#include <ringtrace.h>
#include <ringtrace_reader.h>
#include <stdlib.h>

#include "tests/bench/timing.h"

RINGTRACE_PROVIDER(bench, "Bench");
RINGTRACE_EVENT(bench, pair, 1, RINGTRACE_INFO, 0x1, (u64, id), (u32, value));

static struct ringtrace_reader *listen_to_bench(void)
{
	struct ringtrace_options options = { sizeof(options), .providers = "Bench" };
	struct ringtrace_listener *listener;
	struct ringtrace_reader *reader;

	CHECK(ringtrace_listener_start(&options, &listener, NULL));
	CHECK(ringtrace_reader_open_listener(&reader, listener, NULL));
	return reader;
}

static void turn_around(struct ringtrace_reader *reader, long burst)
{
	const struct ringtrace_reader_event *event;

	for (long i = 0; i < burst; i++)
		ringtrace_emit(bench, pair, i, (uint32_t)i);
	CHECK(ringtrace_flush());
	for (long i = 0; i < burst; i++)
		CHECK(ringtrace_reader_wait(reader, &event, 5000) != 1 ||
		      event->payload_size != 12);
}

int main(int argc, char **argv)
{
	long burst = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
	long rounds = burst ? strtol(argv[2], NULL, 10) : 0;
	struct ringtrace_reader *reader = listen_to_bench();
	double cpu, wall;

	CHECK(!rounds);
	turn_around(reader, burst);
	cpu = cpu_ns(CLOCK_PROCESS_CPUTIME_ID);
	wall = cpu_ns(CLOCK_MONOTONIC);
	for (long i = 0; i < rounds; i++)
		turn_around(reader, burst);
	tell("cpu", (cpu_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu) / (double)(rounds * burst));
	tell("wall", (cpu_ns(CLOCK_MONOTONIC) - wall) / (double)rounds);
	ringtrace_reader_close(reader);
	return 0;
}
