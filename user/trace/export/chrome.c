// SPDX-License-Identifier: MIT
/* Chrome's Trace Event Format, for Perfetto, written as the events come. */
#include "user/trace/export/chrome.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#define MAX_NAMED_THREADS (1 << 20) /* past this, names are written again */

struct rt_chrome_use {
	bool known, hidden, counter;
};

void rt_chrome_time(struct rt_chrome *chrome, const char *key, int64_t ns)
{
	char text[32], *end = text + sizeof(text), *point = rt_digits(end, 1000 + ns % 1000);
	char *start = rt_digits(point, ns / 1000);

	*point = '.';
	rt_json_raw(chrome->json, key, start, end - start);
}

static bool is_plain(const char *text)
{
	while (*text >= ' ' && *text <= '~' && *text != '"' && *text != '\\')
		text++;
	return !*text;
}

/* The generator is slow and holds nothing back, so members that need no escapes go past it. */
void rt_chrome_row(struct rt_chrome *chrome, char phase, struct rt_chrome_place place,
		   const char *category, const char *name)
{
	FILE *out = chrome->out;

	rt_json_object(chrome->json, NULL);
	rt_chrome_time(chrome, "ts", place.time);
	fputs_unlocked(",\"pid\":", out);
	rt_put_number(out, place.pid);
	fputs_unlocked(",\"tid\":", out);
	rt_put_number(out, place.tid);
	fputs_unlocked(",\"ph\":\"", out);
	putc_unlocked(phase, out);
	if (!is_plain(category) || !is_plain(name)) {
		putc_unlocked('"', out);
		rt_json_string(chrome->json, "cat", category);
		rt_json_string(chrome->json, "name", name);
		return;
	}
	fputs_unlocked("\",\"cat\":\"", out);
	fputs_unlocked(category, out);
	fputs_unlocked("\",\"name\":\"", out);
	fputs_unlocked(name, out);
	putc_unlocked('"', out);
}

void rt_chrome_instant(struct rt_chrome *chrome, struct rt_chrome_place place, uint32_t kind)
{
	struct rt_event_kind named = rt_trace_kind(chrome->trace, kind);

	rt_chrome_row(chrome, 'I', place, named.provider, named.name);
	fputs_unlocked(",\"s\":\"t\"", chrome->out);
}

void rt_chrome_end_row(struct rt_chrome *chrome, bool in_args)
{
	if (in_args)
		yajl_gen_map_close(chrome->json);
	yajl_gen_map_close(chrome->json);
	putc_unlocked('\n', chrome->out);
}

void rt_chrome_name(struct rt_chrome *chrome, const char *what, struct rt_chrome_place place,
		    const char *name)
{
	rt_chrome_row(chrome, 'M', place, "__metadata", what);
	rt_json_object(chrome->json, "args");
	rt_json_string(chrome->json, "name", name);
	rt_chrome_end_row(chrome, true);
}

/* Without the sampler, only the header names the program. */
static const char *process_name(const struct rt_input *input, uint64_t pid)
{
	return rt_names_process(&input->names, pid) ?: rt_input_key(input, "ringtrace.Program") ?: "";
}

static int name_thread(struct rt_chrome *chrome, const struct nt_read_thread *thread,
		       struct rt_chrome_place place)
{
	const char *process = process_name(chrome->trace->input, thread->pid);
	uint64_t hash = rt_hash(process, strlen(process), 0), *known;

	if (chrome->names.dict.count > MAX_NAMED_THREADS)
		rt_dict_free(&chrome->names.dict);
	known = rt_map_put(&chrome->names, (uint64_t[]){ place.pid, place.tid }, 16);
	if (!known)
		return -ENOMEM;
	hash = rt_hash(thread->name, strlen(thread->name), hash);
	if (*known != hash && *process)
		rt_chrome_name(chrome, "process_name", place, process);
	if (*known != hash && *thread->name)
		rt_chrome_name(chrome, "thread_name", place, thread->name);
	*known = hash;
	return 0;
}

/* Decided once for each kind of event. NULL if memory ran out. */
static const struct rt_chrome_use *use_of(struct rt_chrome *chrome,
					  const struct nt_read_schema *schema)
{
	struct rt_chrome_use *use = rt_grow_to(&chrome->uses, chrome->trace->kind);

	if (use && !use->known)
		*use = (struct rt_chrome_use){ true, rt_event_is_machinery(schema),
					       rt_chrome_is_counter(schema) };
	return use;
}

static int put_event(struct rt_chrome *chrome, const struct nt_read_event *event)
{
	struct rt_chrome_place place = { rt_trace_pid(chrome->trace, event->thread->pid),
					 event->thread->tid, MAX(event->time, 0) };
	const struct rt_chrome_use *use = use_of(chrome, event->schema);
	struct rt_profile_sample sample;
	int taken;

	if (rt_profile_take(chrome->profile, chrome->trace, event, &sample))
		return name_thread(chrome, event->thread, place)
			       ?: rt_chrome_sample(chrome, &sample);
	if (!use || use->hidden)
		return use ? 0 : -ENOMEM;
	taken = name_thread(chrome, event->thread, place);
	if (!taken && use->counter)
		taken = rt_chrome_counter(chrome, event, place);
	taken = taken ?: rt_chrome_slice(chrome, event, place);
	if (taken)
		return taken < 0 ? taken : 0;
	rt_chrome_instant(chrome, place, chrome->trace->kind);
	rt_json_fields(chrome->json, "args", event, &chrome->scratch, chrome->arguments);
	rt_chrome_end_row(chrome, false);
	return 0;
}

static int put_events(struct rt_chrome *chrome)
{
	struct rt_trace *trace = chrome->trace;
	const struct nt_read_event *event;
	uint64_t lost;
	int err = 0;

	do {
		event = rt_trace_next(trace);
		lost = rt_trace_take_loss(trace);
		if (lost) {
			rt_chrome_row(chrome, 'I', (struct rt_chrome_place){ .time = trace->end },
				      "ringtrace", "events lost");
			rt_json_string(chrome->json, "s", "g");
			rt_json_object(chrome->json, "args");
			rt_json_unsigned(chrome->json, "count", lost);
			rt_chrome_end_row(chrome, true);
		}
	} while (event && !(err = put_event(chrome, event)) && !ferror_unlocked(chrome->out));
	for (struct rt_profile_sample sample;
	     !err && rt_profile_take_held(chrome->profile, trace, &sample);)
		err = rt_chrome_sample(chrome, &sample);
	return err;
}

int rt_export_chrome(FILE *out, const struct rt_conversion *conversion)
{
	struct rt_chrome chrome = { out, conversion->trace, conversion->profile, rt_json_open(out),
				    .arguments = conversion->arguments };
	int err;

	if (!chrome.json)
		return -ENOMEM;
	chrome.profile->stacks.by_line = true;
	rt_json_object(chrome.json, NULL);
	rt_json_string(chrome.json, "displayTimeUnit", "ns");
	rt_json_list(chrome.json, "traceEvents");
	err = put_events(&chrome);
	rt_chrome_end_slices(&chrome);
	err = rt_chrome_end_samples(&chrome) ?: err;
	yajl_gen_array_close(chrome.json);
	yajl_gen_map_close(chrome.json);
	fputc('\n', out);
	yajl_gen_free(chrome.json);
	rt_buffer_free(&chrome.scratch);
	rt_dict_free(&chrome.names.dict);
	rt_vector_free(&chrome.uses);
	return err;
}
