// SPDX-License-Identifier: MIT
#include "user/trace/reader/names.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "user/trace/reader/name_provider.h"

static const struct rt_name_provider *const providers[] = { &rt_native_names, &rt_line_names,
							    &rt_managed_names, NULL };

void rt_names_free(struct rt_names *names)
{
	rt_map_each(process, &names->processes) {
		rt_symbols_free(&process->mappings);
		rt_symbols_free(&process->methods);
		rt_symbols_free(&process->lines);
	}
	rt_each(mapping, &names->mappings)
		rt_symbols_free(&mapping->functions);
	rt_dict_free(&names->texts);
	rt_dict_free(&names->processes.dict);
	rt_vector_free(&names->mappings);
	rt_dict_free(&names->mapping_ids.dict);
	rt_dict_free(&names->assemblies.dict);
	rt_dict_free(&names->files.dict);
	rt_dict_free(&names->lines.entries.dict);
	rt_dict_free(&names->lines.frames.dict);
	rt_vector_free(&names->lines.locations);
	rt_buffer_free(&names->scratch);
}

int rt_names_take_text(struct rt_names *names, struct rt_cursor *in)
{
	struct rt_cursor text = rt_take_sized(in);
	char copy[UINT16_MAX + 1];

	*(char *)mempcpy(copy, text.at, rt_cursor_left(&text)) = '\0';
	return rt_dict_intern(&names->texts, copy, strlen(copy) + 1);
}

static int learn(struct rt_names *names, const struct nt_read_event *event, bool ahead)
{
	size_t entries = (size_t)names->processes.dict.count + names->assemblies.dict.count;
	struct rt_named_process *process;
	int changed = false;

	if (names->cost + names->texts.bytes.size + entries * RT_NAME_COST > RT_NAMES_MAX_BYTES)
		return -E2BIG;
	process = rt_map_put(&names->processes, &event->thread->pid, sizeof(uint64_t));
	if (!process)
		return -ENOMEM;
	for (size_t i = 0; providers[i] && !changed; i++)
		changed = providers[i]->learn(names, process, event, ahead);
	/* A look ahead may have moved it. */
	if (changed)
		rt_map_find(&names->processes, &event->thread->pid, sizeof(uint64_t))->version =
			++names->changes;
	return MIN(changed, 0);
}

int rt_names_learn(struct rt_names *names, const struct nt_read_event *event)
{
	return learn(names, event, false);
}

/* Reads @source again from its start, for its naming events, or for those of @only one kind. */
static int learn_all(struct rt_names *names, struct rt_source *source, enum nt_naming only)
{
	struct nt_range none = { INT64_MAX, INT64_MAX };
	const struct nt_read_event *event;
	struct nt_reader *reader;
	int err = rt_source_reopen(source, &source);

	if (err)
		return err;
	reader = nt_reader_open(
		&(struct nt_source){ .read = rt_source_read, .context = source, .range = &none });
	err = reader ? 0 : -ENOMEM;
	while (!err && (event = nt_reader_next(reader)))
		if (!only || event->schema->naming == only)
			err = learn(names, event, true);
	nt_reader_close(reader);
	rt_source_close(source);
	return err;
}

/* Other writers may name code after its use. Only .NET surely does, so only its pipe waits. */
static bool may_name_late(const struct rt_source *source, const struct nt_read_header *header)
{
	return header->late_names ||
	       (rt_source_progress(source).total && !nt_header_key(header, "ringtrace.Version"));
}

int rt_names_look_ahead(struct rt_names *names, struct rt_source *source,
			const struct nt_read_header *header)
{
	if (may_name_late(source, header))
		return learn_all(names, source, NT_NAMES_NOTHING);
	names->source = source;
	return 0;
}

/* Without it, frames get their lines from where those are in the trace. */
int rt_names_look_for_late(struct rt_names *names)
{
	struct rt_source *source = names->source;
	int err;

	names->source = NULL;
	if (!source || !(names->may_spool || rt_source_progress(source).total))
		return 0;
	err = learn_all(names, source, NT_NAMES_LINES);
	return err == -ESPIPE ? 0 : err;
}

const char *rt_names_process(const struct rt_names *names, uint64_t pid)
{
	const struct rt_named_process *process = rt_map_find(&names->processes, &pid, sizeof(pid));

	return process && process->name ? rt_names_text(names, process->name - 1) : NULL;
}

uint64_t rt_names_version(const struct rt_names *names, uint64_t pid)
{
	const struct rt_named_process *process = rt_map_find(&names->processes, &pid, sizeof(pid));

	return process ? process->version + names->lines.frames.dict.count : 0;
}

void rt_names_frame(const struct rt_names *names, uint64_t pid, uint64_t address,
		    struct rt_frame *frame)
{
	const struct rt_named_process *process = rt_map_find(&names->processes, &pid, sizeof(pid));

	frame->kind = rt_address_kind(address);
	frame->module = "";
	frame->offset = 0;
	frame->unresolved = false;
	frame->mapping = (struct rt_frame_mapping){ .path = "", .build_id = "" };
	if (!rt_frame_name(frame, rt_marker_name(address) ?: ""))
		frame->locations->function = frame->spare;
	for (size_t i = 0; process && providers[i]; i++)
		providers[i]->describe(names, process, address, frame);
	if (rt_frame_function(frame) != frame->spare)
		return;
	if (*frame->module)
		snprintf(frame->spare, sizeof(frame->spare), "%.*s+0x%llx", NAME_MAX, frame->module,
			 frame->offset);
	else
		snprintf(frame->spare, sizeof(frame->spare), "0x%" PRIx64, address);
}
