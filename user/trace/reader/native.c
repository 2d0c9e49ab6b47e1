// SPDX-License-Identifier: MIT
/* Names from Universal.System's events: processes, their mappings, and the functions in those. */
#include <errno.h>

#include "user/trace/reader/name_provider.h"

/* Returns the text's index, or -ENOMEM. */
static int take_text(struct rt_names *names, struct rt_cursor *in)
{
	struct rt_cursor text = rt_take_sized(in);
	char copy[UINT16_MAX + 1];

	*(char *)mempcpy(copy, text.at, rt_cursor_left(&text)) = '\0';
	return rt_dict_intern(&names->texts, copy, strlen(copy) + 1);
}

static int learn_process(struct rt_names *names, struct rt_named_process *process,
			 struct rt_cursor *in)
{
	int name;

	rt_take_varuint(in); /* its pid in its own namespace */
	name = take_text(names, in);
	if (name < 0 || in->failed)
		return in->failed ? false : name;
	process->name = *rt_names_text(names, name) ? name + 1 : 0;
	if (!process->introduced) {
		process->introduced = true;
		return true; /* collect-linux may have given some of its mappings already */
	}
	/* A known pid has run exec, or was reused. Only the kernel is where it was. */
	return rt_symbols_clear(&process->mappings, 0, RT_FIRST_KERNEL) ?: true;
}

static int learn_mapping(struct rt_names *names, struct rt_named_process *process, uint64_t pid,
			 struct rt_cursor *in)
{
	uint64_t id = rt_take_varuint(in), start = rt_take_varuint(in), end = rt_take_varuint(in);
	struct rt_named_mapping mapping = { start, rt_take_varuint(in), .pid = pid };
	uint32_t index = rt_count(&names->mappings), *latest;

	mapping.path = take_text(names, in);
	if (mapping.path < 0 || in->failed)
		return in->failed ? false : -ENOMEM;
	/* A memory file that has metadata is ELF. */
	mapping.generated =
		!rt_take_varuint(in) && rt_is_memory_path(rt_names_text(names, mapping.path));
	latest = rt_map_put(&names->mapping_ids, &id, sizeof(id));
	if (!latest || !rt_push(&names->mappings, mapping))
		return -ENOMEM;
	*latest = index;
	return rt_symbols_set(&process->mappings, (struct rt_symbol){ start, end, { index } })
		       ?: true;
}

/* It belongs to its mapping's process, whichever has written it. */
static int learn_function(struct rt_names *names, struct rt_cursor *in)
{
	struct rt_named_mapping *mapping;
	struct rt_symbol symbol;
	uint32_t *index;
	int name;

	rt_take_varuint(in); /* its id */
	index = rt_map_find(&names->mapping_ids, &(uint64_t){ rt_take_varuint(in) }, 8);
	symbol.start = rt_take_varuint(in);
	symbol.end = rt_take_varuint(in);
	symbol.name = name = take_text(names, in);
	if (in->failed || !index)
		return false;
	if (name < 0)
		return name;
	mapping = &names->mappings.items[*index];
	rt_map_find(&names->processes, &mapping->pid, 8)->version = ++names->changes;
	return *rt_names_text(names, name) ? rt_symbols_set(&mapping->functions, symbol) : false;
}

static int learn(struct rt_names *names, struct rt_named_process *process,
		 const struct nt_read_event *event, bool ahead)
{
	struct rt_cursor in = rt_cursor(event->payload, event->size);

	if (ahead || event->schema->naming != NT_NAMES_NATIVE)
		return false;
	names->cost += RT_NAME_COST;
	switch (event->schema->id) {
	case NT_EXISTING_PROCESS:
	case NT_PROCESS_CREATE:
		return learn_process(names, process, &in);
	case NT_PROCESS_MAPPING:
		return learn_mapping(names, process, event->thread->pid, &in);
	case NT_PROCESS_SYMBOL:
		return learn_function(names, &in);
	default:
		return false;
	}
}

static void describe(const struct rt_names *names, const struct rt_named_process *process,
		     uint64_t address, struct rt_frame *frame)
{
	const struct rt_symbol *found = rt_symbols_find(&process->mappings, address);
	const struct rt_named_mapping *mapping;

	if (!found)
		return;
	mapping = &names->mappings.items[found->name];
	frame->module = basename(rt_names_text(names, mapping->path));
	frame->offset = address - mapping->start + mapping->file_offset;
	if (mapping->generated && frame->kind == RT_FRAME_NATIVE)
		frame->kind = RT_FRAME_GENERATED;
	found = rt_symbols_find(&mapping->functions, address);
	if (found)
		rt_frame_name(frame, rt_names_text(names, found->name));
}

const struct rt_name_provider rt_native_names = { learn, describe };
