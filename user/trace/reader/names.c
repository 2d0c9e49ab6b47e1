// SPDX-License-Identifier: MIT
#include "user/trace/reader/names.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "user/base/cursor.h"
#include "user/base/ranges.h"

#define ENTRY_COST 160 /* of a process, mapping or symbol, apart from its text */

struct process {
	uint32_t name;	 /* a text's index + 1, or 0 */
	bool introduced; /* by a row that gives its name */
	uint64_t version;
	struct rt_ranges mappings;
};

struct mapping {
	uint64_t start, file_offset;
	uint64_t pid;
	int path;
	struct rt_ranges symbols; /* to texts */
};

void rt_names_init(struct rt_names *names)
{
	*names = (struct rt_names){ .processes.value_size = sizeof(struct process),
				    .mapping_ids.value_size = sizeof(int) };
}

static struct mapping *mapping_at(const struct rt_names *names, size_t index)
{
	return (struct mapping *)names->mappings.data + index;
}

void rt_names_free(struct rt_names *names)
{
	for (uint32_t i = 0; i < names->processes.count; i++)
		rt_ranges_free(&((struct process *)rt_dict_value(&names->processes, i))->mappings);
	for (size_t i = 0; i < names->mappings.size / sizeof(struct mapping); i++)
		rt_ranges_free(&mapping_at(names, i)->symbols);
	rt_dict_free(&names->texts);
	rt_dict_free(&names->processes);
	rt_dict_free(&names->mapping_ids);
	rt_buffer_free(&names->mappings);
	rt_managed_free(&names->managed);
}

static int intern_text(struct rt_names *names, struct rt_cursor text)
{
	char copy[UINT16_MAX + 1];

	memcpy(copy, text.at, rt_cursor_left(&text));
	copy[rt_cursor_left(&text)] = '\0';
	return rt_dict_intern(&names->texts, copy, strlen(copy) + 1);
}

static const char *text_at(const struct rt_names *names, uint32_t index)
{
	return rt_dict_key(&names->texts, index, NULL);
}

static struct process *find_process(const struct rt_names *names, uint64_t pid)
{
	int index = rt_dict_find(&names->processes, &pid, sizeof(pid));

	return index < 0 ? NULL : rt_dict_value(&names->processes, index);
}

static struct process *change_process(struct rt_names *names, uint64_t pid)
{
	int index = rt_dict_intern(&names->processes, &pid, sizeof(pid));
	struct process *process;

	if (index < 0)
		return NULL;
	process = rt_dict_value(&names->processes, index);
	process->version = ++names->changes;
	return process;
}

static int learn_process(struct rt_names *names, uint64_t pid, struct rt_cursor *in)
{
	struct process *process;
	int name;

	rt_take_varuint(in); /* its pid in its own namespace */
	name = intern_text(names, rt_take_sized(in));
	if (in->failed)
		return 0;
	process = change_process(names, pid);
	if (name < 0 || !process)
		return -ENOMEM;
	process->name = *text_at(names, name) ? name + 1 : 0;
	if (!process->introduced) {
		process->introduced = true;
		return 0; /* collect-linux may have given some of its mappings already */
	}
	/* A known pid has run exec, or was reused. Only the kernel is where it was. */
	return rt_ranges_set(&process->mappings, 0, RT_FIRST_KERNEL, -1);
}

static int learn_mapping(struct rt_names *names, uint64_t pid, struct rt_cursor *in)
{
	uint64_t id = rt_take_varuint(in), start = rt_take_varuint(in), end = rt_take_varuint(in);
	struct mapping mapping = { start, rt_take_varuint(in), .pid = pid };
	int index = (int)(names->mappings.size / sizeof(mapping)), slot;
	struct process *process;

	mapping.path = intern_text(names, rt_take_sized(in));
	if (in->failed)
		return 0;
	process = change_process(names, pid);
	slot = rt_dict_intern(&names->mapping_ids, &id, sizeof(id));
	rt_put(&names->mappings, &mapping, sizeof(mapping));
	if (mapping.path < 0 || !process || slot < 0 || names->mappings.failed)
		return -ENOMEM;
	*(int *)rt_dict_value(&names->mapping_ids, slot) = index;
	return rt_ranges_set(&process->mappings, start, end, index);
}

static int learn_symbol(struct rt_names *names, struct rt_cursor *in)
{
	uint64_t mapping_id, start, end;
	struct mapping *mapping;
	int name, slot;

	rt_take_varuint(in); /* its id */
	mapping_id = rt_take_varuint(in);
	start = rt_take_varuint(in);
	end = rt_take_varuint(in);
	name = intern_text(names, rt_take_sized(in));
	slot = rt_dict_find(&names->mapping_ids, &mapping_id, sizeof(mapping_id));
	if (in->failed || slot < 0)
		return 0;
	mapping = mapping_at(names, *(int *)rt_dict_value(&names->mapping_ids, slot));
	if (name < 0 || !change_process(names, mapping->pid))
		return -ENOMEM;
	return *text_at(names, name) ? rt_ranges_set(&mapping->symbols, start, end, name) : 0;
}

static int learn_native(struct rt_names *names, const struct nt_read_event *event)
{
	struct rt_cursor in = rt_cursor(event->payload, event->size);

	names->cost += ENTRY_COST;
	switch (event->schema->id) {
	case NT_EXISTING_PROCESS:
	case NT_PROCESS_CREATE:
		return learn_process(names, event->thread->pid, &in);
	case NT_PROCESS_MAPPING:
		return learn_mapping(names, event->thread->pid, &in);
	case NT_PROCESS_SYMBOL:
		return learn_symbol(names, &in);
	default:
		return 0;
	}
}

static int learn_program(struct rt_names *names, const struct nt_read_event *event)
{
	const char *text = rt_managed_program(&names->managed, event);
	struct process *process = change_process(names, event->thread->pid);
	int name =
		text ? intern_text(names, rt_cursor(text, MIN(strlen(text), NAME_MAX))) : -ENOMEM;

	if (name < 0 || !process)
		return -ENOMEM;
	process->name = *text ? name + 1 : 0;
	return 0;
}

static int learn(struct rt_names *names, const struct nt_read_event *event, bool ahead)
{
	int changed = false;

	if (names->cost + names->texts.bytes.size + rt_managed_bytes(&names->managed) +
		    (size_t)names->processes.count * ENTRY_COST >
	    RT_NAMES_MAX_BYTES)
		return -E2BIG;
	switch (event->schema->naming) {
	case NT_NAMES_NATIVE:
		return ahead ? 0 : learn_native(names, event);
	case NT_NAMES_PROCESS:
		return learn_program(names, event);
	case NT_NAMES_METHOD:
		changed = rt_managed_method(&names->managed, event, ahead);
		break;
	case NT_NAMES_MODULE:
		changed = rt_managed_module(&names->managed, event);
		break;
	case NT_NAMES_NOTHING:
		break;
	}
	if (changed <= 0)
		return changed;
	return change_process(names, event->thread->pid) ? 0 : -ENOMEM;
}

int rt_names_learn(struct rt_names *names, const struct nt_read_event *event)
{
	return learn(names, event, false);
}

static int learn_all(struct rt_names *names, struct rt_source *source)
{
	struct nt_range none = { INT64_MAX, INT64_MAX };
	struct nt_reader *reader = nt_reader_open(
		&(struct nt_source){ .read = rt_source_read, .context = source, .range = &none });
	const struct nt_read_event *event;
	int err = reader ? 0 : -ENOMEM;

	while (!err && (event = nt_reader_next(reader)))
		err = learn(names, event, true);
	nt_reader_close(reader);
	return err;
}

/* Any other writer may too, but that is no reason to hold up its pipe. */
static bool may_name_late(const struct rt_source *source, const struct nt_read_header *header)
{
	return header->late_names ||
	       (rt_source_progress(source).total && !nt_header_key(header, "ringtrace.Version"));
}

int rt_names_look_ahead(struct rt_names *names, struct rt_source *source,
			const struct nt_read_header *header)
{
	struct rt_source *again;
	int err;

	if (!may_name_late(source, header))
		return 0;
	err = rt_source_reopen(source, &again);
	if (err)
		return err;
	err = learn_all(names, again);
	rt_source_close(again);
	return err;
}

const char *rt_names_process(const struct rt_names *names, uint64_t pid)
{
	const struct process *process = find_process(names, pid);

	return process && process->name ? text_at(names, process->name - 1) : NULL;
}

uint64_t rt_names_version(const struct rt_names *names, uint64_t pid)
{
	const struct process *process = find_process(names, pid);

	return process ? process->version : 0;
}

void rt_names_frame(const struct rt_names *names, uint64_t pid, uint64_t address,
		    struct rt_frame *frame)
{
	const struct process *process = find_process(names, pid);
	int index = process ? rt_ranges_find(&process->mappings, address) : -ENOENT;
	const struct mapping *mapping = index < 0 ? NULL : mapping_at(names, index);
	int symbol = mapping ? rt_ranges_find(&mapping->symbols, address) : -ENOENT;
	const char *method;

	frame->kind = rt_address_kind(address);
	frame->kernel = frame->kind == RT_FRAME_KERNEL;
	frame->module = mapping ? basename(text_at(names, mapping->path)) : "";
	frame->function = frame->spare;
	frame->file = "";
	frame->line = rt_managed_line(&names->managed, pid, address, &frame->file);
	if (symbol >= 0)
		frame->function = text_at(names, symbol);
	else if ((method = rt_managed_find(&names->managed, pid, address, &frame->module))) {
		frame->function = method;
		frame->kind = RT_FRAME_GENERATED;
	} else if (frame->kind == RT_FRAME_MARKER)
		frame->function = rt_marker_name(address);
	else if (mapping && *frame->module)
		snprintf(frame->spare, sizeof(frame->spare), "%.*s+0x%" PRIx64, NAME_MAX,
			 frame->module, address - mapping->start + mapping->file_offset);
	else
		snprintf(frame->spare, sizeof(frame->spare), "0x%" PRIx64, address);
	frame->named = frame->function != frame->spare;
	frame->count = 1;
	frame->locations[0] = (struct rt_location){ frame->function, frame->file, frame->line };
}
