// SPDX-License-Identifier: MIT
/* Finds libringtrace-profile.so: near the file that holds this code, then on the library path. */
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ring/layout.h"
#include "user/base/unloading.h"
#include "user/protocol/profiler.h"

#ifdef __x86_64__
#define MULTIARCH "x86_64-linux-gnu"
#else
#define MULTIARCH "aarch64-linux-gnu"
#endif

static const struct rt_profiler_ops *loaded;
static const char *failure; /* of the first load that failed */
/* Loaders share it, since one of them may have the lock of dlopen() that another waits for. */
static pthread_rwlock_t loading = PTHREAD_RWLOCK_INITIALIZER;
static bool held_off;

static bool folder_of(const void *object, char folder[PATH_MAX])
{
	struct link_map *map;
	Dl_info info;

	/* A set-id program's folder may be one that its caller has linked it into. */
	if (getuid() != geteuid() || getgid() != getegid() ||
	    !dladdr1(object, &info, (void **)&map, RTLD_DL_LINKMAP) ||
	    !realpath(*map->l_name ? map->l_name : "/proc/self/exe", folder))
		return false;
	*strrchr(folder, '/') = '\0';
	return true;
}

/*
 * Whoever runs a program with file capabilities may have linked it into a folder of their own. So
 * only root and the program's owner may have a hand in @path, which becomes the real one.
 */
static bool is_trusted(char *path)
{
	struct stat program, part;
	char real[PATH_MAX];

	if (stat("/proc/self/exe", &program) || !realpath(path, real))
		return false;
	memcpy(path, real, strlen(real) + 1);
	for (int level = 0; *real; level++, *strrchr(real, '/') = '\0')
		if (lstat(real, &part) || (part.st_uid && part.st_uid != program.st_uid) ||
		    (part.st_mode & S_IWOTH && (level < 2 || !(part.st_mode & S_ISVTX))))
			return false;
	return true;
}

static void *open_library(void)
{
	static const char *const near[] = { ".", "../lib", ("../lib/" MULTIARCH), "../lib64" };
	char folder[PATH_MAX], path[PATH_MAX + 64];
	bool known = folder_of(&loaded, folder);

	for (size_t i = 0; known && i < sizeof(near) / sizeof(*near); i++) {
		snprintf(path, sizeof(path), "%s/%s/" RT_PROFILER_LIBRARY, folder, near[i]);
		if (getauxval(AT_SECURE) ? is_trusted(path) : !access(path, F_OK))
			return dlopen(path, RTLD_NOW | RTLD_LOCAL);
	}
	return dlopen(RT_PROFILER_LIBRARY, RTLD_NOW | RTLD_LOCAL);
}

const struct rt_profiler_ops *rt_profiler_loaded(void)
{
	return rt_atomic_load(&loaded, ACQUIRE);
}

static const struct rt_profiler_ops *try_to_load(char why[RT_WHY_SIZE])
{
	const struct rt_profiler_ops *ops;
	void *library;

	pthread_rwlock_rdlock(&loading);
	library = open_library();
	ops = library ? dlsym(library, "ringtrace_profiler") : NULL;
	pthread_rwlock_unlock(&loading);
	if (ops && !strcmp(ops->version, RINGTRACE_VERSION)) {
		rt_atomic_store(&loaded, ops, RELEASE);
		return ops;
	}
	if (library)
		snprintf(why, RT_WHY_SIZE,
			 RT_PROFILER_LIBRARY
			 " is of %s%.32s, and this is " RINGTRACE_VERSION
			 "; install the two from one release, and link a static program again",
			 ops ? "version " : "an earlier release", ops ? ops->version : "");
	else
		snprintf(why, RT_WHY_SIZE,
			 "%.400s; install it, or add its folder to LD_LIBRARY_PATH", dlerror());
	return NULL;
}

const char *rt_profiler_failure(void)
{
	return rt_atomic_load(&failure, ACQUIRE)
		       ?: RT_PROFILER_LIBRARY " is not loaded; install it";
}

/* Code that can be unloaded tries once, as it would be gone when it got the lock from dlclose(). */
const struct rt_profiler_ops *rt_profiler_load(char why[RT_WHY_SIZE])
{
	static char first_why[RT_WHY_SIZE];
	static bool failed;
	const struct rt_profiler_ops *ops = rt_profiler_loaded();

	if (!ops && rt_atomic_load(&failure, ACQUIRE) && rt_can_be_unloaded()) {
		memcpy(why, first_why, RT_WHY_SIZE);
		return NULL;
	}
	ops = ops ?: try_to_load(why);
	if (!ops && !__atomic_exchange_n(&failed, true, __ATOMIC_RELAXED))
		rt_atomic_store(&failure, memcpy(first_why, why, RT_WHY_SIZE), RELEASE);
	return ops;
}

/* Not for ever: a constructor that forks has the lock that the loading thread waits for. */
void rt_profiler_before_fork(void)
{
	struct timespec deadline;

	clock_gettime(CLOCK_MONOTONIC, &deadline);
	deadline.tv_sec++;
	held_off = !pthread_rwlock_clockwrlock(&loading, CLOCK_MONOTONIC, &deadline);
}

void rt_profiler_after_fork(bool in_child)
{
	if (in_child)
		pthread_rwlock_init(&loading, NULL);
	else if (held_off)
		pthread_rwlock_unlock(&loading);
}

bool rt_profiler_neighbour(const char *name, char path[PATH_MAX])
{
	char folder[PATH_MAX];

	return folder_of(rt_profiler_loaded(), folder) &&
	       snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}
