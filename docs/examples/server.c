// SPDX-License-Identifier: MIT
/*
 * A price server with a fault: now and then its table of prices is stale, and the request that
 * finds it so rebuilds it. That is little of the server's time, and all of its worst latency.
 * docs/profiling.md hunts it down. The main thread is the client, over a socket to each worker.
 *
 *	cc -O2 -pthread server.c $(pkg-config --cflags --libs ringtrace) -o server
 *	ringtrace record --flight 10s --trigger 'request>50ms' -- ./server [REQUESTS]
 */
#include <pthread.h>
#include <ringtrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

RINGTRACE_PROVIDER(prices, "Acme-Prices");
RINGTRACE_SPAN(prices, request, 1, RINGTRACE_INFO, 0x1, (u32, product));
RINGTRACE_SPAN(prices, lookup, 3, RINGTRACE_INFO, 0x1);
RINGTRACE_SPAN(prices, render, 5, RINGTRACE_INFO, 0x1);

#define WORKERS 2
#define STALE_EVERY 500

/* So that each stage keeps its own name in the profile. */
#define STAGE static __attribute__((noinline))

struct request {
	uint32_t product;
	char traceparent[RINGTRACE_TRACEPARENT_SIZE];
};

static long cpu_microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Stands for real work, and takes as long on any machine. */
static inline __attribute__((always_inline)) uint64_t work(uint64_t state, long microseconds)
{
	for (long end = cpu_microseconds() + microseconds; cpu_microseconds() < end;)
		for (int i = 0; i < 20000; i++)
			state = (state ^ state >> 31) * 0x9e3779b97f4a7c15 + 1;
	return state;
}

STAGE uint64_t rebuild_price_table(uint64_t seed)
{
	return work(seed, 80000);
}

STAGE uint64_t find_price(uint32_t product)
{
	ringtrace_scope(prices, lookup);

	return work(product % STALE_EVERY ? product : rebuild_price_table(product), 200);
}

STAGE uint64_t render_page(uint64_t price)
{
	ringtrace_scope(prices, render);

	return work(price, 800);
}

STAGE uint64_t handle(const struct request *request)
{
	struct ringtrace_context caller;

	ringtrace_context_parse(&caller, request->traceparent);
	ringtrace_scope_from(&caller, prices, request, request->product);
	return render_page(find_price(request->product));
}

static void *serve(void *connection)
{
	int fd = *(int *)connection;
	struct request request;

	while (recv(fd, &request, sizeof(request), 0) > 0)
		send(fd, &(uint64_t){ handle(&request) }, sizeof(uint64_t), 0);
	return NULL;
}

/* The trace id is the product's number, so that it is easy to tell. */
static void ask(int fd, uint32_t product)
{
	struct request request = { .product = product };
	uint64_t page;

	snprintf(request.traceparent, sizeof(request.traceparent), "00-%032u-%016u-01", product,
		 1u);
	send(fd, &request, sizeof(request), 0);
	recv(fd, &page, sizeof(page), 0);
}

int main(int argc, char **argv)
{
	long requests = argc > 1 ? strtol(argv[1], NULL, 10) : 1400;
	pthread_t workers[WORKERS];
	int ends[WORKERS][2];

	ringtrace_init(NULL);
	for (int i = 0; i < WORKERS; i++)
		if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends[i]) ||
		    pthread_create(&workers[i], NULL, serve, &ends[i][1]))
			return 1;
	for (long i = 1; i <= requests; i++)
		ask(ends[i % WORKERS][0], i);
	for (int i = 0; i < WORKERS; i++) {
		close(ends[i][0]);
		pthread_join(workers[i], NULL);
	}
	return 0;
}
