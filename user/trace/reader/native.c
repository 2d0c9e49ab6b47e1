// SPDX-License-Identifier: MIT
/* Names from Universal.System's events: processes, their mappings, and the functions in those. */
#include <errno.h>
#include <sys/param.h>

#include "user/trace/reader/name_provider.h"

static int learn_process(struct rt_names *names, struct rt_named_process *process,
			 struct rt_cursor *in)
{
	int name;

	rt_take_varuint(in); /* its pid in its own namespace */
	name = rt_names_take_text(names, in);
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

	mapping.path = rt_names_take_text(names, in);
	if (mapping.path < 0 || in->failed)
		return in->failed ? false : -ENOMEM;
	/* A memory file that has metadata is ELF. */
	mapping.metadata = rt_take_varuint(in);
	mapping.generated =
		!mapping.metadata && rt_is_memory_path(rt_names_text(names, mapping.path));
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
	symbol.name = name = rt_names_take_text(names, in);
	if (in->failed || !index)
		return false;
	if (name < 0)
		return name;
	mapping = &names->mappings.items[*index];
	rt_map_find(&names->processes, &mapping->pid, 8)->version = ++names->changes;
	return *rt_names_text(names, name) ? rt_symbols_set(&mapping->functions, symbol) : false;
}

/* What follows the opening quote of a string member in @json; or "". */
static const char *member(const char *json, const char *quoted_name)
{
	const char *at = strstr(json, quoted_name);

	at = at ? at + strlen(quoted_name) : "";
	at += strspn(at, ": ");
	return *at == '"' ? at + 1 : "";
}

static int learn_metadata(struct rt_names *names, struct rt_cursor *in)
{
	uint64_t id = rt_take_varuint(in);
	int text = rt_names_take_text(names, in);
	const char *json, *digits;
	struct rt_named_file file, *place;
	char build_id[129];

	if (text < 0 || in->failed || !id)
		return MIN(text, false);
	json = rt_names_text(names, text);
	digits = member(json, "\"build_id\"");
	*(char *)mempcpy(build_id, digits,
			 MIN(strspn(digits, "0123456789abcdef"), sizeof(build_id) - 1)) = '\0';
	file.bias = strtoull(member(json, "\"p_vaddr\""), NULL, 16) -
		    strtoull(member(json, "\"p_offset\""), NULL, 16);
	file.build_id = rt_dict_intern(&names->texts, build_id, strlen(build_id) + 1);
	place = file.build_id < 0 ? NULL : rt_map_put(&names->files, &id, sizeof(id));
	if (!place)
		return -ENOMEM;
	*place = file;
	return false;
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
	case NT_PROCESS_MAPPING_METADATA:
		return learn_metadata(names, &in);
	default:
		return false;
	}
}

static void describe(const struct rt_names *names, const struct rt_named_process *process,
		     uint64_t address, struct rt_frame *frame)
{
	const struct rt_symbol *found = rt_symbols_find(&process->mappings, address);
	const struct rt_named_mapping *mapping;
	const struct rt_named_file *file;

	if (!found)
		return;
	mapping = &names->mappings.items[found->name];
	file = rt_map_find(&names->files, &mapping->metadata, sizeof(mapping->metadata));
	frame->mapping = (struct rt_frame_mapping){
		.start = found->start,
		.end = found->end,
		.file_offset = found->start - mapping->start + mapping->file_offset,
		.path = rt_names_text(names, mapping->path),
		.build_id = file ? rt_names_text(names, file->build_id) : "",
		.bias = file ? file->bias : 0,
	};
	frame->module = basename(frame->mapping.path);
	frame->offset = address - mapping->start + mapping->file_offset;
	if (mapping->generated && frame->kind == RT_FRAME_NATIVE)
		frame->kind = RT_FRAME_GENERATED;
	found = rt_symbols_find(&mapping->functions, address);
	if (!found)
		return;
	rt_frame_name(frame, rt_names_text(names, (uint32_t)found->name));
	if (found->name >> 32)
		frame->locations->parameters = rt_names_text(names, (found->name >> 32) - 1);
}

const struct rt_name_provider rt_native_names = { learn, describe };
