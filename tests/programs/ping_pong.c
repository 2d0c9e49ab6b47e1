// SPDX-License-Identifier: MIT
/*
 * ping_pong CPU CPU ROUNDS: a thread on each CPU works for up to 20 µs, wakes the other and sleeps.
 * Prints the µs of work that were planned, and those that it took with interrupts.
 */
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "tests/programs/burn.h"
#include "user/base/system.h"

#define MOST_WORK 20000
#define PREEMPTED 200000 /* a longer round was not all on the CPU */

static struct player {
	int cpu, pipe[2];
	uint64_t planned, taken;
} players[2];

static long rounds;
static uint64_t deadline; /* on a busy machine each round may wait for a turn */

FRAME void work(struct player *player, uint64_t ns)
{
	uint64_t began = rt_now(), taken;

	while ((taken = rt_now() - began) < ns)
		continue;
	player->planned += taken < PREEMPTED ? ns : 0;
	player->taken += MIN(taken, PREEMPTED);
}

static void *play(void *context)
{
	struct player *player = context, *other = &players[player == players];
	unsigned seed = player->cpu;
	bool goes_on = true;
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(player->cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		exit(1);
	for (long round = 1; goes_on; round++) {
		if (read(player->pipe[0], &goes_on, 1) != 1)
			exit(1);
		work(player, rand_r(&seed) % MOST_WORK);
		goes_on &= round < rounds && rt_now() < deadline;
		if (write(other->pipe[1], &goes_on, 1) != 1)
			exit(1);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc != 4 || pipe(players[0].pipe) || pipe(players[1].pipe) ||
	    write(players[0].pipe[1], &(bool){ true }, 1) != 1)
		return 1;
	for (int i = 0; i < 2; i++)
		players[i].cpu = (int)strtol(argv[1 + i], NULL, 10);
	rounds = strtol(argv[3], NULL, 10);
	deadline = rt_now() + 5 * RT_SECOND;
	if (pthread_create(&thread, NULL, play, &players[1]))
		return 1;
	play(&players[0]);
	pthread_join(thread, NULL);
	printf("%lu %lu\n", (players[0].planned + players[1].planned) / 1000,
	       (players[0].taken + players[1].taken) / 1000);
	return 0;
}
