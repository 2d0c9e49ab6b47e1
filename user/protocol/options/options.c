// SPDX-License-Identifier: MIT
#include "user/protocol/options/options.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "ring/overflow.h"
#include "user/base/address.h"
#include "user/base/log.h"
#include "user/base/sized.h"
#include "user/base/strview.h"
#include "user/protocol/options/hooks.h"
#include "user/protocol/options/providers.h"
#include "user/protocol/options/trigger.h"

#define MAX_HZ 100000
#define DEFAULT_WAIT_MS 1000
#define MIN_SEGMENT_MS 100
#define MIN_FLIGHT_BYTES (256 << 10)
#define MAX_FLIGHT_BYTES (64ull << 30)

#define ROTATE_FORM \
	"a time from 100 ms, a size from 16 KB, or both, with units, such as 30s, 1h30min, 1w, 1.5GB or 1h,100MB"
#define KEEP_FORM \
	"a count of files, a size in all, or both, such as 24, 500MB, 1.5GB or 2GB,24; it takes no time"
#define KEEP_COMMA_FORM \
	"one number without a comma, such as 1.5GB or 1500MB, or else the size before the count, as in 5GB,1"
#define FLIGHT_FORM \
	"a time from 100 ms, a size from 256 KB to 64 GB, or both, with units, such as 30s, 1.5GB or 30s,64MB"

static const char *parse_output(struct ringtrace_options *options, const char *text)
{
	options->output = text;
	if (rt_is_stream(text))
		return rt_remote_parse(&(struct rt_remote){ 0 }, text);
	if (!rt_strview(text).length || (strstr(text, "://") && !rt_is_upload(text)))
		return "the path of a file, - for standard output, unix:PATH or tcp://HOST:PORT; `ringtrace record` also takes http(s)://, s3://, pyroscope+http(s):// and otlp+http(s)://";
	return NULL;
}

static const char *parse_providers(struct ringtrace_options *options, const char *text)
{
	options->providers = text;
	return rt_providers_check(text);
}

static const char *parse_hz(struct ringtrace_options *options, const char *text)
{
	static const struct rt_unit units[] = { { ",hz", 1 }, { "k,khz", 1000 }, { 0 } };
	uint64_t hz = 0;

	if (!rt_strview_in(rt_strview(text), "off") &&
	    (!rt_strview_quantity(rt_strview(text), units, &hz) || hz > MAX_HZ ||
	     rt_strview_may_be_thousands(rt_strview(text))))
		return "samples a second, from 1 to 100000, or 0 for none";
	options->sample_hz = hz;
	return NULL;
}

static const char *parse_buffer(struct ringtrace_options *options, const char *text)
{
	static const struct rt_unit units[] = { { ",m,mb,mib", 1 }, { "g,gb,gib", 1024 }, { 0 } };
	uint64_t mb;

	if (!rt_strview_quantity(rt_strview(text), units, &mb) || !mb || mb > RT_MAX_BUFFER_MB ||
	    rt_strview_may_be_thousands(rt_strview(text)))
		return "a size from 1 MB to 64 GB, such as 16, " RT_SIZE_FORMS;
	options->buffer_mb = mb;
	return NULL;
}

static const char *parse_on_full(struct ringtrace_options *options, const char *text)
{
	struct rt_strview rest = rt_strview(text), mode = rt_strview_split(&rest, ":=");
	bool wait = rt_strview_in(mode, "wait");
	uint64_t ms = 0;

	if (wait ? rest.length && (!rt_strview_ms(rest, &ms) || ms > UINT32_MAX)
		 : rest.length || !rt_strview_in(mode, "drop"))
		return "drop, wait, or wait with a deadline, such as wait:200ms";
	options->on_full = wait ? RINGTRACE_ON_FULL_WAIT : RINGTRACE_ON_FULL_DROP;
	options->wait_ms = ms;
	return NULL;
}

static const char *parse_duration(struct ringtrace_options *options, const char *text)
{
	return rt_strview_ms(rt_strview(text), &options->duration_ms)
		       ? NULL
		       : "a time from 1 ms to 10 years, such as " RT_TIME_FORMS;
}

static const char *parse_unwind(struct ringtrace_options *options, const char *text)
{
	static const char *const names[] = {
		[RINGTRACE_UNWIND_KERNEL] = "kernel",
		[RINGTRACE_UNWIND_COPY] = "copy",
		[RINGTRACE_UNWIND_FP] = "fp",
	};

	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++) {
		if (rt_strview_in(rt_strview(text), names[i])) {
			options->unwind = i;
			return NULL;
		}
	}
	return "kernel, copy or fp";
}

#define SWITCH(field)                                                                         \
	static const char *parse_##field(struct ringtrace_options *options, const char *text) \
	{                                                                                     \
		bool on, known = rt_strview_switch(rt_strview(text), &on);                    \
                                                                                              \
		options->field = on;                                                          \
		return known ? NULL : "1 or 0";                                               \
	}

SWITCH(off_cpu)
SWITCH(exceptions)
SWITCH(arguments)

static const char *parse_alloc(struct ringtrace_options *options, const char *text)
{
	bool on;

	if (rt_strview_switch(rt_strview(text), &on))
		options->alloc_bytes = on ? RINGTRACE_ALLOC_BYTES : 0;
	else if (!rt_providers_parse_every(rt_strview(text), &options->alloc_bytes))
		return "the bytes between samples, from 1B to 1TB, such as 64KB; or 1 for 512KB, or 0";
	return NULL;
}

/* One of each at most. "5m" is minutes, "5M" megabytes, and "5" could be either. */
static bool parse_time_and_size(const char *text, uint64_t *ms, uint64_t *bytes)
{
	*ms = *bytes = 0;
	for (struct rt_strview rest = rt_strview(text); rest.length;) {
		struct rt_strview word = rt_strview_split(&rest, ",");
		uint64_t value, *into = ms;

		if (rt_strview_is_bare(word) || !rt_strview_ms(word, &value))
			into = rt_strview_bytes(word, &value) ? bytes : NULL;
		if (!into || *into)
			return false;
		*into = value;
	}
	return *ms || *bytes;
}

static bool in_range(uint64_t value, uint64_t least, uint64_t most)
{
	return !value || (value >= least && value <= most);
}

static const char *check_rotate(const struct ringtrace_options *options)
{
	return in_range(options->rotate_ms, MIN_SEGMENT_MS, RT_MAX_MS) &&
			       in_range(options->rotate_bytes, RT_MIN_SEGMENT_BYTES, INT64_MAX)
		       ? NULL
		       : ROTATE_FORM;
}

static const char *parse_rotate(struct ringtrace_options *options, const char *text)
{
	return parse_time_and_size(text, &options->rotate_ms, &options->rotate_bytes)
		       ? check_rotate(options)
		       : ROTATE_FORM;
}

/* 1,5GB, 10,5GB and 12,500MB may each be one number. Nobody means 24.2 GB by 24,2GB. */
static bool may_be_one_number(struct rt_strview word)
{
	size_t before = rt_strview_digits(word), after;
	struct rt_strview rest;

	if (!before || before == word.length || word.text[before] != ',')
		return false;
	rest = (struct rt_strview){ word.text + before + 1, word.length - before - 1 };
	after = rt_strview_digits(rest);
	if (!after || after >= 3)
		return after == 3;
	return rest.text[after] != '.' &&
	       (before == 1 || *rest.text == '0' ||
		rt_strview_in((struct rt_strview){ rest.text, after }, "5,25,75"));
}

/* 30m may be minutes and 6M months, but 500M is a size. */
static bool may_be_a_time(struct rt_strview word)
{
	return rt_strview_is_in_m(word) &&
	       (word.text[word.length - 1] == 'm' || rt_strview_digits(word) < 3);
}

static const char *parse_keep(struct ringtrace_options *options, const char *text)
{
	static const struct rt_unit files[] = { { ",file,files,segment,segments", 1 }, { 0 } };

	options->keep_count = options->keep_bytes = 0;
	if (may_be_one_number(rt_strview(text)))
		return KEEP_COMMA_FORM;
	for (struct rt_strview rest = rt_strview(text); rest.length;) {
		struct rt_strview word = rt_strview_split(&rest, ",");
		uint64_t value, *into = &options->keep_count;

		if (!rt_strview_quantity(word, files, &value) ||
		    memchr(word.text, '.', word.length))
			into = rt_strview_bytes(word, &value) ? &options->keep_bytes : NULL;
		if (!into || *into || !value || may_be_a_time(word))
			return KEEP_FORM;
		*into = value;
	}
	return options->keep_count || options->keep_bytes ? NULL : KEEP_FORM;
}

static const char *check_flight(const struct ringtrace_options *options)
{
	return in_range(options->flight_ms, MIN_SEGMENT_MS, RT_MAX_MS) &&
			       in_range(options->flight_bytes, MIN_FLIGHT_BYTES, MAX_FLIGHT_BYTES)
		       ? NULL
		       : FLIGHT_FORM;
}

static const char *parse_flight(struct ringtrace_options *options, const char *text)
{
	return parse_time_and_size(text, &options->flight_ms, &options->flight_bytes)
		       ? check_flight(options)
		       : FLIGHT_FORM;
}

static const char *parse_trigger(struct ringtrace_options *options, const char *text)
{
	options->trigger = text;
	return rt_trigger_parse(&(struct rt_trigger){ 0 }, text);
}

static const char *parse_ring_dir(struct ringtrace_options *options, const char *text)
{
	options->ring_dir = text;
	return rt_strview(text).length ? NULL : "a folder";
}

const struct rt_option rt_options[] = {
	{ "output", 'o', "RINGTRACE_OUTPUT", "PATH",
	  "a file ({pid} and {time} expand), - for standard output, unix:PATH or a URL",
	  parse_output },
	{ "providers", 0, "RINGTRACE_PROVIDERS", "LIST",
	  "events to take, as Name:keywords:level,... with * (default all)", parse_providers },
	{ "sample-hz", 'F', "RINGTRACE_SAMPLE_HZ", "HZ", "samples a second of CPU time; 0 for none",
	  parse_hz },
	{ "buffer-mb", 0, "RINGTRACE_BUFFER_MB", "MB",
	  "ceiling on a process's rings (default: a 16th of memory, up to 1 GB)", parse_buffer },
	{ "on-full", 0, "RINGTRACE_ON_FULL", "MODE",
	  "drop and count (default), or wait[:TIME] for room, 1s at most by default",
	  parse_on_full },
	{ "duration", 'd', "RINGTRACE_DURATION", "TIME", "stop after this long, such as 30s or 5m",
	  parse_duration },
	{ "unwind", 0, "RINGTRACE_UNWIND", "METHOD",
	  "kernel (tables; default), copy (stack copies) or fp (frame pointers)", parse_unwind },
	{ "off-cpu", 0, "RINGTRACE_OFF_CPU", NULL,
	  "also record the time that threads are blocked, and where", parse_off_cpu },
	{ "alloc", 0, "RINGTRACE_ALLOC", NULL,
	  "also sample allocations, one per 512KB on average, or per --alloc=SIZE", parse_alloc },
	{ "exceptions", 0, "RINGTRACE_EXCEPTIONS", NULL, "also record each C++ throw and catch",
	  parse_exceptions },
	{ "arguments", 0, "RINGTRACE_ARGUMENTS", NULL,
	  "leave command-line arguments in uploads and TCP streams", parse_arguments },
	{ "rotate", 0, "RINGTRACE_ROTATE", "EVERY",
	  "begin a new segment by time or size, such as 1h or 100MB", parse_rotate },
	{ "keep", 0, "RINGTRACE_KEEP", "MOST",
	  "delete the oldest segments past a count or a size, such as 24 or 2GB", parse_keep },
	{ "flight", 0, "RINGTRACE_FLIGHT", "LAST",
	  "keep only the last 30s or 64MB, in memory, until a snapshot", parse_flight },
	{ "trigger", 0, "RINGTRACE_TRIGGER", "RULE",
	  "with --flight, save a snapshot after a slow span: 'request>50ms'", parse_trigger },
	{ "ring-dir", 0, "RINGTRACE_RING_DIR", "DIR",
	  "not needed: the recorder has the rings, and outlives a crash", parse_ring_dir },
	{ 0 },
};

static int check(const char *name, const char *text, const char *wanted)
{
	if (strstr(text, "://") && strpbrk(text, "@?"))
		text = "that URL"; /* which may hold a secret */
	return wanted ? rt_fail(-EINVAL, "%s: cannot use \"%.200s\"; give %s", name, text, wanted)
		      : 0;
}

int rt_option_set(struct ringtrace_options *options, const struct rt_option *option,
		  const char *name, const char *text)
{
	return check(name, text, option->parse(options, text));
}

int rt_options_from_environment(struct ringtrace_options *options, const struct rt_option *table)
{
	int err = 0;

	for (const struct rt_option *option = table; option->flag && !err; option++) {
		const char *text = option->variable ? secure_getenv(option->variable) : NULL;

		if (text && rt_strview(text).length)
			err = rt_option_set(options, option, option->variable, text);
	}
	return err;
}

static int check_range(const char *name, uint64_t value, uint64_t most)
{
	return value <= most
		       ? 0
		       : rt_fail(-EINVAL, "options.%s is %lu; the most is %lu", name, value, most);
}

int rt_options_import(struct ringtrace_options *options, const struct ringtrace_options *given)
{
	int err = rt_sized_import(options, given, 0, sizeof(*options), "ringtrace_options");
	const char *output, *providers;

	if (err)
		return err;
	options->size = sizeof(*options);
	output = options->output ?: "-";
	providers = options->providers ?: "";
	if (check("options.output", output,
		  parse_output(&(struct ringtrace_options){ 0 }, output)) ||
	    check("options.providers", providers, rt_providers_check(providers)) ||
	    check("options.trigger", options->trigger ?: "",
		  rt_trigger_parse(&(struct rt_trigger){ 0 }, options->trigger)) ||
	    check_range("sample_hz", options->sample_hz, MAX_HZ) ||
	    check_range("buffer_mb", options->buffer_mb, RT_MAX_BUFFER_MB) ||
	    check_range("on_full", options->on_full, RINGTRACE_ON_FULL_WAIT) ||
	    check_range("duration_ms", options->duration_ms, RT_MAX_MS) ||
	    check_range("unwind", options->unwind, RINGTRACE_UNWIND_FP) ||
	    check_range("off_cpu", options->off_cpu, 1) ||
	    check_range("alloc_bytes", options->alloc_bytes, RT_MAX_ALLOC_BYTES) ||
	    check_range("exceptions", options->exceptions, 1) ||
	    check_range("arguments", options->arguments, 1) ||
	    check("options.rotate_ms or rotate_bytes", "that", check_rotate(options)) ||
	    check("options.flight_ms or flight_bytes", "that", check_flight(options)))
		return -EINVAL;
	return 0;
}

const char *rt_options_conflict(const struct ringtrace_options *options, const char *output)
{
	bool rotates = options->rotate_ms || options->rotate_bytes;

	if ((options->keep_count || options->keep_bytes) && !rotates && !rt_options_flight(options))
		return "--keep (RINGTRACE_KEEP) deletes old segments, so it needs --rotate (RINGTRACE_ROTATE), such as 1h or 100MB";
	if (options->trigger && *options->trigger && !rt_options_flight(options))
		return "--trigger (RINGTRACE_TRIGGER) saves the flight recorder, so it needs --flight (RINGTRACE_FLIGHT), such as 30s";
	if ((options->alloc_bytes || options->exceptions) &&
	    strlen(options->providers ?: "") >= RT_MAX_PROVIDERS_SIZE - RT_HOOKS_ENTRIES_SIZE)
		return "--alloc and --exceptions add to the providers, so give a list under 31 KB; * matches many names";
	if (rotates && rt_options_flight(options))
		return "a flight recorder writes nothing to rotate; give --flight (RINGTRACE_FLIGHT) or --rotate (RINGTRACE_ROTATE), not both";
	if (rotates && !strcmp(output, "-"))
		return "standard output cannot be rotated; give a file, or leave out --rotate (RINGTRACE_ROTATE)";
	return NULL;
}

int rt_options_shape(const struct ringtrace_options *options, struct ring_shape *shape)
{
	uint32_t cpus = ring_possible_cpus();

	/* A ring file takes all its disk space at once, so it cannot have room for bursts. */
	if (options->buffer_mb || options->ring_dir
		    ? ring_shape_for(shape, cpus, (uint64_t)options->buffer_mb << 20)
		    : ring_shape_default(shape, cpus))
		return rt_fail(-EINVAL,
			       "a buffer of %u MB is too small for %u CPUs; give %u or more",
			       options->buffer_mb, cpus, (cpus * RING_MIN_SIZE >> 20) + 2);
	return 0;
}

uint32_t rt_options_wait_ms(const struct ringtrace_options *options)
{
	return options->on_full == RINGTRACE_ON_FULL_WAIT ? options->wait_ms ?: DEFAULT_WAIT_MS : 0;
}

static int parse_disabled(void)
{
	static const char *const names[] = { "rseq",  "tsc",  "io_uring,io-uring,iouring",
					     "bpf",   "perf", "timers",
					     "lines", "," };
	struct rt_strview rest = rt_strview(secure_getenv("RINGTRACE_DISABLE") ?: "");
	int disabled = 0;

	while (rest.length) {
		struct rt_strview word = rt_strview_split(&rest, ", ");
		size_t i = 0;

		while (!rt_strview_in(word, names[i]))
			if (++i == sizeof(names) / sizeof(*names))
				return rt_fail(
					-EINVAL,
					"RINGTRACE_DISABLE: cannot use \"%.*s\"; give any of rseq,tsc,io_uring,bpf,perf,timers,lines",
					RT_STRVIEW(word));
		disabled |= word.length ? 1 << i : 0;
	}
	return disabled;
}

static int remembered = INT_MAX;

void rt_disabled_remember(void)
{
	rt_atomic_store(&remembered, parse_disabled(), RELAXED);
}

int rt_disabled(void)
{
	int paths = rt_atomic_load(&remembered, RELAXED);

	return paths == INT_MAX ? parse_disabled() : paths;
}
