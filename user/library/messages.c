// SPDX-License-Identifier: MIT
#include "user/library/messages.h"

#include <stdio.h>

#include "user/base/log.h"
#include "user/library/events/helper.h"

#define CAPACITY 32

struct message {
	int level;
	char text[RT_LOG_SIZE];
};

struct rt_lock rt_messages = { .mutex = PTHREAD_MUTEX_INITIALIZER };
static ringtrace_log_fn *callback;
static void *callback_context;
static struct message queue[CAPACITY];
static unsigned first, count, in_callback;
static bool early = true; /* constructors can fail before the program has set its callback */

void rt_messages_drop(void)
{
	count = in_callback = 0;
}

void ringtrace_set_log(ringtrace_log_fn *log, void *context)
{
	RT_GUARD(caller, &rt_messages);

	callback = log;
	callback_context = context;
}

void rt_messages_add(int level, const char *text)
{
	pthread_mutex_lock(&rt_messages.mutex);
	/* The last places are kept for errors. */
	if ((callback || (early && level <= RINGTRACE_ERROR)) &&
	    count < (level <= RINGTRACE_ERROR ? CAPACITY : CAPACITY / 2)) {
		struct message *message = &queue[(first + count++) % CAPACITY];

		message->level = level;
		snprintf(message->text, sizeof(message->text), "%s", text);
		rt_bell_ring(&rt_supervisor.bell);
	}
	pthread_mutex_unlock(&rt_messages.mutex);
}

bool rt_messages_waiting(void)
{
	RT_GUARD(caller, &rt_messages);

	return count;
}

bool rt_messages_all_delivered(void)
{
	RT_GUARD(caller, &rt_messages);

	return !count && !in_callback;
}

bool rt_messages_have_callback(void)
{
	RT_GUARD(caller, &rt_messages);

	return callback;
}

void rt_messages_deliver(void)
{
	RT_GUARD(caller, &rt_messages);

	early = false;
	while (count) {
		struct message message = queue[first++ % CAPACITY];
		ringtrace_log_fn *log = callback;
		void *context = callback_context;

		count--;
		in_callback++;
		rt_caller_leave(&caller);
		if (log)
			log(context, message.level, message.text);
		rt_caller_return(&caller);
		in_callback -= !!in_callback; /* the callback may have forked */
	}
}
