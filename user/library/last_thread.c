// SPDX-License-Identifier: MIT
#include "user/library/last_thread.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "user/base/files.h"
#include "user/base/proc_stat.h"
#include "user/library/events/helper.h"

static pthread_key_t key;
static bool has_key;
static unsigned watched; /* threads of the program that will tell us when they end */

static void watched_thread_ends(void *unused)
{
	(void)unused;
	if (!__atomic_sub_fetch(&watched, 1, __ATOMIC_RELAXED))
		rt_bell_ring(&rt_supervisor.bell);
}

void rt_last_thread_watch(void)
{
	if (has_key && !pthread_getspecific(key) && !pthread_setspecific(key, &key))
		__atomic_add_fetch(&watched, 1, __ATOMIC_RELAXED);
}

void rt_last_thread_open(void)
{
	has_key = !pthread_key_create(&key, watched_thread_ends);
	rt_last_thread_watch();
}

void rt_last_thread_forked(void)
{
	watched = has_key && pthread_getspecific(key);
	rt_last_thread_watch();
}

void rt_last_thread_close(void)
{
	if (has_key)
		pthread_key_delete(key);
	has_key = false;
}

bool rt_last_thread_may_have_ended(void)
{
	return !__atomic_load_n(&watched, __ATOMIC_RELAXED);
}

bool rt_last_thread_cannot_be_seen(void)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/task/%d", getpid());
	return rt_last_thread_may_have_ended() && access(path, F_OK);
}

/* The program's threads take its name, which may well start as ours do. */
static bool is_ours(const char *name, const char *leader)
{
	return !strncmp(name, "iou-wrk-", 8) ||
	       (!strncmp(name, "ringtrace-", 10) && strcmp(name, leader) != 0);
}

/* Whether every thread but the first, which is named @leader, is ours or dead. */
static bool are_others_ours(DIR *opened, const char *leader)
{
	struct rt_stat stat;

	rt_each_entry(task, tasks, opened) {
		pid_t tid = (pid_t)strtol(task->d_name, NULL, 10);

		/* A thread that has just gone may have started another that we do not see. */
		if (tid && tid != getpid() &&
		    (rt_stat_read(&stat, 0, tid) ||
		     (stat.state != 'Z' && !is_ours(stat.name, leader))))
			return false;
	}
	return true;
}

bool rt_last_thread_has_ended(void)
{
	struct rt_stat leader;
	DIR *tasks;

	/* This link goes with the first thread. */
	if (readlink("/proc/self/exe", leader.name, sizeof(leader.name)) > 0)
		return false;
	rt_stat_read(&leader, 0, getpid());
	tasks = leader.state == 'Z' ? opendir("/proc/self/task") : NULL;
	return tasks && are_others_ours(tasks, leader.name);
}

bool rt_last_thread_is_caller(void)
{
	struct rt_stat leader;

	return gettid() == getpid() && (rt_stat_read(&leader, 0, getpid()) ||
					are_others_ours(opendir("/proc/self/task"), leader.name));
}
