// SPDX-License-Identifier: MIT
/* The lines and inlined calls of native code, from the events of nettrace/lines.h. */
#include <errno.h>
#include <sys/param.h>

#include "nettrace/lines.h"
#include "user/trace/reader/name_provider.h"

#define KEY_SIZE sizeof(uint64_t[2]) /* a table, and an id or an offset in it */

static int learn_table(struct rt_names *names, const struct rt_named_process *process,
		       uint64_t table, struct rt_cursor *in)
{
	struct rt_named_mapping *mapping = rt_names_mapping(names, process, rt_take_uint(in, 8));

	if (!mapping || in->failed)
		return false;
	mapping->table = table;
	return rt_names_look_for_late(names) ?: true;
}

static int learn_parameters(struct rt_names *names, const struct rt_named_process *process,
			    uint64_t address, struct rt_cursor *in)
{
	struct rt_named_mapping *mapping = rt_names_mapping(names, process, address);
	const struct rt_symbol *known =
		mapping ? rt_symbols_find(&mapping->functions, address) : NULL;
	int text = rt_names_take_text(names, in);
	struct rt_symbol function;

	if (!known || text < 0 || in->failed)
		return MIN(text, false);
	function = *known;
	function.name = (uint64_t)(text + 1) << 32 | (uint32_t)function.name;
	return rt_symbols_set(&mapping->functions, function) ?: true;
}

static int learn_entry(struct rt_names *names, enum nt_lines_event kind, const uint64_t *key,
		       struct rt_cursor *in)
{
	struct rt_line_entry entry = { .text = rt_names_take_text(names, in) }, *place;

	if (kind == NT_LINES_FUNCTION) {
		entry.parameters = rt_names_take_text(names, in);
		entry.line = rt_take_varuint(in);
	} else {
		struct rt_cursor md5 = rt_take_sized(in);

		if (rt_cursor_left(&md5) == sizeof(entry.stamp.md5))
			memcpy(entry.stamp.md5, md5.at, sizeof(entry.stamp.md5));
		entry.stamp.size = rt_take_varuint(in);
		entry.stamp.built = rt_take_varuint(in);
		entry.parameters = entry.text;
	}
	if (in->failed)
		return false;
	place = rt_map_put(&names->lines.entries, key, KEY_SIZE);
	if (!place || entry.text < 0 || entry.parameters < 0)
		return -ENOMEM;
	names->cost += RT_NAME_COST;
	*place = entry;
	return false;
}

static int take_entry(const struct rt_line_tables *lines, uint64_t table, struct rt_cursor *in)
{
	return rt_dict_find(&lines->entries.dict, (uint64_t[]){ table, rt_take_varuint(in) },
			    KEY_SIZE);
}

static int learn_frame(struct rt_names *names, const uint64_t *key, struct rt_cursor *in)
{
	struct rt_line_tables *lines = &names->lines;
	struct rt_line_frame frame = { rt_count(&lines->locations), rt_take_uint(in, 2) / 3 },
			     *place;

	if (frame.count > RT_MAX_LOCATIONS || rt_map_find(&lines->frames, key, KEY_SIZE))
		return false;
	for (uint32_t i = 0; i < frame.count; i++) {
		int function = take_entry(lines, *key, in), file = take_entry(lines, *key, in);

		if (!rt_push(&lines->locations, { function, file, rt_take_varuint(in) }))
			return -ENOMEM;
	}
	names->cost += RT_NAME_COST + frame.count * sizeof(struct rt_line_location);
	if (in->failed)
		return false;
	place = rt_map_put(&lines->frames, key, KEY_SIZE);
	if (!place)
		return -ENOMEM;
	*place = frame;
	return false;
}

static int learn(struct rt_names *names, struct rt_named_process *process,
		 const struct nt_read_event *event, bool ahead)
{
	struct rt_cursor in = rt_cursor(event->payload, event->size);
	uint64_t key[2] = { rt_take_uint(&in, 8) };

	if (event->schema->naming != NT_NAMES_LINES)
		return false;
	switch (event->schema->id) {
	case NT_LINES_TABLE:
		return ahead ? false : learn_table(names, process, *key, &in);
	case NT_LINES_PARAMETERS:
		return ahead ? false : learn_parameters(names, process, *key, &in);
	case NT_LINES_FUNCTION:
	case NT_LINES_FILE:
		key[1] = rt_take_varuint(&in);
		return rt_map_find(&names->lines.entries, key, KEY_SIZE)
			       ? false
			       : learn_entry(names, event->schema->id, key, &in);
	case NT_LINES_FRAME:
		key[1] = rt_take_varuint(&in);
		return learn_frame(names, key, &in);
	default:
		return false;
	}
}

static struct rt_location location_of(const struct rt_names *names, struct rt_line_location from)
{
	const struct rt_line_entry *function = rt_map_at(&names->lines.entries, from.function);
	const struct rt_line_entry *file = rt_map_at(&names->lines.entries, from.file);

	return (struct rt_location){
		.function = function ? rt_names_text(names, function->text) : "",
		.parameters = function ? rt_names_text(names, function->parameters) : "",
		.function_line = function ? function->line : 0,
		.file = file ? rt_names_text(names, file->text) : "",
		.stamp = file ? &file->stamp : NULL,
		.line = from.line,
	};
}

/* Not one without a name, nor one of our headers': an event's leaf is where it was emitted. */
static bool is_shown(const char *inlined)
{
	const char *ours = strstr(inlined, "ringtrace_");

	return *inlined && !(ours && (ours == inlined || ours[-1] == ':'));
}

/* The function that was called keeps its symbol's name, which stock tools show too. */
static void describe(const struct rt_names *names, const struct rt_named_process *process,
		     uint64_t address, struct rt_frame *frame)
{
	const struct rt_named_mapping *mapping = rt_names_mapping(names, process, address);
	struct rt_location symbol = *frame->locations, *at = frame->locations;
	const struct rt_line_frame *found;

	if (!mapping || !mapping->table)
		return;
	found = rt_map_find(&names->lines.frames, (uint64_t[]){ mapping->table, frame->offset },
			    KEY_SIZE);
	frame->unresolved = !found && frame->kind == RT_FRAME_NATIVE;
	if (!found || !found->count)
		return;
	for (uint32_t i = 0; i < found->count; i++) {
		const struct rt_line_location *all = names->lines.locations.items + found->first;

		*at = location_of(names, all[i]);
		/* GCC inlines a function's body into its own entry, and DWARF may name an alias. */
		if (frame->named && *at->function &&
		    all[i].function == all[found->count - 1].function)
			at->function = symbol.function;
		at += i + 1 < found->count && is_shown(at->function);
	}
	frame->count = at - frame->locations + 1;
	if (frame->named || !*at->function) {
		at->function = symbol.function;
		at->parameters = symbol.parameters;
	} else {
		frame->named = true;
	}
}

const struct rt_name_provider rt_line_names = { learn, describe };
