// SPDX-License-Identifier: MIT
#include "user/session/header.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "user/base/log.h"
#include "user/session/flusher.h"
#include "user/session/outputs/path.h"

static __attribute__((format(printf, 3, 4))) void add(struct rt_header_keys *keys, const char *name,
						      const char *format, ...)
{
	char *value = keys->values[keys->count];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(value, sizeof(*keys->values), format, arguments);
	va_end(arguments);
	keys->keys[keys->count++] = (struct nt_key){ name, value };
}

/* Names a fast path, or the fallback and its cause. */
static void add_path(struct rt_header_keys *keys, const char *name, const char *fast,
		     const char *slow, const char *why)
{
	if (!why) {
		add(keys, name, "%s", fast);
		return;
	}
	add(keys, name, "%s: %s", slow, why);
	rt_log(RINGTRACE_INFO, "%s falls back to %s: %s", fast, slow, why);
}

static void name_stream(struct rt_header_keys *keys, pid_t pid)
{
	uint32_t chance = (uint32_t)rt_now();
	char time[RT_TIME_SIZE];

	rt_path_time(time);
	(void)!getrandom(&chance, sizeof(chance), GRND_NONBLOCK);
	snprintf(keys->stream, sizeof(keys->stream), "%s-%d-%08x", time, pid, chance);
}

void rt_header_describe(struct rt_session *session)
{
	const struct rt_session_config *config = &session->config;
	struct rt_header_keys *keys = &session->header;
	struct utsname host = { 0 };

	uname(&host);
	if (config->resume && *config->resume->stream)
		memcpy(keys->stream, config->resume->stream, sizeof(keys->stream));
	else
		name_stream(keys, rt_path_pid ?: getpid());
	/* A trace of many processes has no ProcessId. */
	if (config->scope < RT_SCOPE_CGROUP)
		add(keys, "ProcessId", "%d", config->pid);
	add(keys, "HardwareThreadCount", "%d", get_nprocs());
	add(keys, "SystemPageSize", "%d", getpagesize());
	add(keys, "ringtrace.Version", RINGTRACE_VERSION);
	add(keys, "ringtrace.Host", "%s", host.nodename);
	add(keys, "ringtrace.Program", "%s", session->program);
	add(keys, "ringtrace.Stream", "%s", keys->stream);
	add_path(keys, "ringtrace.Rings", "rseq", "atomic", session->why_no_rseq);
	add_path(keys, "ringtrace.Clock", RING_COUNTER_NAME, "monotonic", session->why_no_counter);
	for_each_source(source, session->sources)
		for (const struct nt_key *key = source->keys;
		     key && key->name && keys->count < RT_MAX_KEYS; key++)
			keys->keys[keys->count++] = *key;
	session->outputs.feed.keys = keys->keys;
	session->outputs.feed.key_count = keys->count;
}
