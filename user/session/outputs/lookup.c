// SPDX-License-Identifier: MIT
#include "user/session/outputs/lookup.h"

#include <pthread.h>
#include <stdlib.h>

#include "user/base/atomic.h"

struct rt_lookup {
	struct rt_remote remote;
	bool done;
	int users;
};

void rt_lookup_release(struct rt_lookup *lookup)
{
	if (lookup && !__atomic_sub_fetch(&lookup->users, 1, __ATOMIC_ACQ_REL))
		free(lookup);
}

bool (*rt_lookup_elsewhere)(struct rt_remote *remote);

static void *look_up(void *context)
{
	bool (*elsewhere)(struct rt_remote *) = rt_atomic_load(&rt_lookup_elsewhere, RELAXED);
	struct rt_lookup *lookup = context;

	if (!elsewhere || !elsewhere(&lookup->remote))
		rt_remote_resolve(&lookup->remote);
	rt_atomic_store(&lookup->done, true, RELEASE);
	rt_lookup_release(lookup);
	return NULL;
}

/* The thread inherits the flusher's name, blocked signals and descriptors. */
struct rt_lookup *rt_lookup_start(const struct rt_remote *remote)
{
	struct rt_lookup *lookup = malloc(sizeof(*lookup));
	pthread_t thread;

	if (!lookup)
		return NULL;
	*lookup = (struct rt_lookup){ .remote = *remote, .users = 2 };
	if (pthread_create(&thread, NULL, look_up, lookup)) {
		free(lookup);
		return NULL;
	}
	pthread_detach(thread);
	return lookup;
}

bool rt_lookup_done(const struct rt_lookup *lookup, struct rt_remote *remote)
{
	if (!rt_atomic_load(&lookup->done, ACQUIRE))
		return false;
	*remote = lookup->remote;
	return true;
}
