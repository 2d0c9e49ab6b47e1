// SPDX-License-Identifier: MIT
#include "user/library/messages.h"

#include <pthread.h>
#include <stdio.h>

#include "user/base/caller.h"
#include "user/base/log.h"
#include "user/base/system.h"

#define CAPACITY 32

struct message {
	int level;
	char text[RT_LOG_SIZE];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ringtrace_log_fn *callback;
static void *callback_context;
static uint32_t *courier;
static struct message queue[CAPACITY];
static unsigned first, count, in_callback;
static bool early = true; /* constructors can fail before the program has set its callback */

void rt_messages_lock(void)
{
	pthread_mutex_lock(&lock);
}

void rt_messages_unlock(void)
{
	pthread_mutex_unlock(&lock);
}

void rt_messages_drop(void)
{
	count = in_callback = 0;
}

void ringtrace_set_log(ringtrace_log_fn *log, void *context)
{
	struct rt_caller caller;

	rt_caller_enter(&caller, &lock);
	callback = log;
	callback_context = context;
	rt_caller_leave(&caller, &lock);
}

static void enqueue(int level, const char *text)
{
	rt_messages_lock();
	/* The last places are kept for errors. */
	if ((callback || (early && level <= RINGTRACE_ERROR)) &&
	    count < (level <= RINGTRACE_ERROR ? CAPACITY : CAPACITY / 2)) {
		struct message *message = &queue[(first + count++) % CAPACITY];

		message->level = level;
		snprintf(message->text, sizeof(message->text), "%s", text);
		rt_bell_ring(courier);
	}
	rt_messages_unlock();
}

void rt_messages_open(uint32_t *bell)
{
	courier = bell;
	rt_log_handler = enqueue;
}

bool rt_messages_waiting(void)
{
	bool waiting;

	rt_messages_lock();
	waiting = count;
	rt_messages_unlock();
	return waiting;
}

bool rt_messages_all_heard(void)
{
	bool heard;

	rt_messages_lock();
	heard = !count && !in_callback;
	rt_messages_unlock();
	return heard;
}

bool rt_messages_are_heard(void)
{
	bool heard;

	rt_messages_lock();
	heard = callback;
	rt_messages_unlock();
	return heard;
}

void rt_messages_deliver(void)
{
	struct rt_caller caller;

	rt_caller_enter(&caller, &lock);
	early = false;
	while (count) {
		struct message message = queue[first++ % CAPACITY];
		ringtrace_log_fn *log = callback;
		void *context = callback_context;

		count--;
		in_callback++;
		rt_caller_leave(&caller, &lock);
		if (log)
			log(context, message.level, message.text);
		rt_caller_enter(&caller, &lock);
		in_callback -= !!in_callback; /* the callback may have forked */
	}
	rt_caller_leave(&caller, &lock);
}
