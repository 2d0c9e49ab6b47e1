// SPDX-License-Identifier: MIT
#include "user/library/last_thread.h"

#include <dirent.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "user/base/system.h"

static pthread_key_t key;
static bool has_key;
static unsigned witnesses; /* threads of the program that will tell us when they end */
static uint32_t *news;

static void witness_ends(void *unused)
{
	(void)unused;
	if (!__atomic_sub_fetch(&witnesses, 1, __ATOMIC_RELAXED))
		rt_bell_ring(news);
}

void rt_last_thread_watch(void)
{
	if (has_key && !pthread_getspecific(key) && !pthread_setspecific(key, &key))
		__atomic_add_fetch(&witnesses, 1, __ATOMIC_RELAXED);
}

void rt_last_thread_open(uint32_t *bell)
{
	news = bell;
	has_key = !pthread_key_create(&key, witness_ends);
	rt_last_thread_watch();
}

void rt_last_thread_forked(void)
{
	witnesses = has_key && pthread_getspecific(key);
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
	return !__atomic_load_n(&witnesses, __ATOMIC_RELAXED);
}

bool rt_last_thread_cannot_be_seen(void)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/task/%d", getpid());
	return rt_last_thread_may_have_ended() && access(path, F_OK);
}

/* Takes the start of a stat file: "tid (name) state". */
static bool is_zombie(const char *stat)
{
	const char *end = strrchr(stat, ')');

	return end && !strncmp(end, ") Z", 3);
}

/* The program's threads take its name, which may well start as ours do. */
static bool is_ours(const char *stat, const char *leader)
{
	const char *name = strchrnul(stat, '(');

	return !strncmp(name, "(iou-wrk-", 9) ||
	       (!strncmp(name, "(ringtrace-", 11) &&
		strncmp(name, strchrnul(leader, '('), strcspn(name, ")") + 1) != 0);
}

/* Whether every thread is ours, dead, or @spared. @leader is the start of that one's stat file. */
static bool are_all_ours(DIR *tasks, const char *leader, pid_t spared)
{
	const struct dirent *task;
	char path[300], stat[64];
	bool alone = true;

	while (alone && (task = readdir(tasks))) {
		snprintf(path, sizeof(path), "/proc/self/task/%s/stat", task->d_name);
		/* A thread that has just gone may have started another that we do not see. */
		rt_read_line(path, stat, sizeof(stat));
		alone = task->d_name[0] == '.' || is_zombie(stat) || is_ours(stat, leader) ||
			strtol(task->d_name, NULL, 10) == spared;
	}
	closedir(tasks);
	return alone;
}

static void read_leader(char *leader, size_t size)
{
	char path[64];

	/* Not /proc/self/stat, which adds up every thread's times. */
	snprintf(path, sizeof(path), "/proc/self/task/%d/stat", getpid());
	rt_read_line(path, leader, size);
}

bool rt_last_thread_has_ended(void)
{
	char leader[64];
	DIR *tasks;

	/* This link goes with the first thread. */
	if (readlink("/proc/self/exe", leader, sizeof(leader)) > 0)
		return false;
	read_leader(leader, sizeof(leader));
	tasks = is_zombie(leader) ? opendir("/proc/self/task") : NULL;
	return tasks && are_all_ours(tasks, leader, -1);
}

bool rt_last_thread_is_caller(void)
{
	char leader[64];
	DIR *tasks;

	if (gettid() != getpid())
		return false;
	read_leader(leader, sizeof(leader));
	tasks = *leader ? opendir("/proc/self/task") : NULL;
	return !tasks || are_all_ours(tasks, leader, getpid());
}
