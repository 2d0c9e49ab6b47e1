// SPDX-License-Identifier: MIT
/*
 * Names from .NET's events: the methods that its runtime compiled or loaded. Other JITs report
 * theirs in the same events, and add lines. A symbol's name holds two numbers: below, a text's
 * index, and above, the index of a method's assembly or the number of a line.
 */
#include <errno.h>
#include <sys/param.h>

#include "nettrace/clr.h"
#include "user/base/utf16.h"
#include "user/trace/reader/name_provider.h"

#define RANGE_COST 80
#define GONE UINT64_MAX /* in place of a name */

/* Appends a string to the scratch text, which it returns; NULL if memory ran out. */
static char *take_text(struct rt_names *names, struct rt_cursor *in)
{
	struct rt_buffer *text = &names->scratch;

	rt_put_utf8_from_utf16(text, rt_take_utf16(in));
	rt_put_uint(text, 0, 1);
	return text->failed ? NULL : (char *)text->data;
}

static int intern(struct rt_names *names, const char *text)
{
	return text ? rt_dict_intern(&names->texts, text, strlen(text) + 1) : -ENOMEM;
}

/* As Namespace.Class.Method: without its parameters, like a name from C++. */
static int intern_method(struct rt_names *names, struct rt_cursor *in)
{
	rt_put_utf8_from_utf16(&names->scratch, rt_take_utf16(in));
	rt_put(&names->scratch, ".", names->scratch.size > 0);
	return intern(names, take_text(names, in));
}

static int find_assembly(struct rt_names *names, uint64_t pid, struct rt_cursor *in)
{
	uint64_t key[] = { pid, rt_take_uint(in, 8) };

	return rt_dict_intern(rt_map_dict(&names->assemblies), key, sizeof(key));
}

static int set(struct rt_names *names, struct rt_symbols *symbols, struct rt_symbol symbol)
{
	int err;

	names->cost -= symbols->count * RANGE_COST;
	err = symbol.name == GONE ? rt_symbols_clear(symbols, symbol.start, symbol.end)
				  : rt_symbols_set(symbols, symbol);
	names->cost += symbols->count * RANGE_COST;
	return err;
}

static int learn_line(struct rt_names *names, struct rt_named_process *process,
		      struct rt_cursor *in)
{
	uint64_t start = rt_take_uint(in, 8), end = start + rt_take_uint(in, 4);
	uint64_t line = rt_take_uint(in, 4);
	int file = intern(names, take_text(names, in));

	if (file < 0 || in->failed)
		return MIN(file, false);
	return set(names, &process->lines, (struct rt_symbol){ start, end, { line << 32 | file } })
		       ?: true;
}

/* .NET unloads its other methods only to name them, while they may still run. */
static bool is_gone(const struct nt_read_schema *schema, uint32_t flags)
{
	return schema->id == NT_CLR_METHOD_UNLOAD && flags & NT_CLR_METHOD_DYNAMIC &&
	       !strcmp(schema->provider, NT_PROVIDER_CLR);
}

/* Looking @ahead, the first method at an address keeps it: later ones come in their time. */
static int learn_method(struct rt_names *names, struct rt_named_process *process,
			const struct nt_read_event *event, struct rt_cursor *in, bool ahead)
{
	const struct rt_symbol *known;
	struct rt_symbol method;
	int assembly, text;
	uint32_t flags;

	rt_take(in, 8); /* its id */
	assembly = find_assembly(names, event->thread->pid, in);
	method.start = rt_take_uint(in, 8);
	method.end = method.start + rt_take_uint(in, 4);
	rt_take(in, 4); /* its token */
	flags = rt_take_uint(in, 4);
	text = intern_method(names, in);
	if (assembly < 0 || text < 0)
		return -ENOMEM;
	method.name =
		!ahead && is_gone(event->schema, flags) ? GONE : (uint64_t)assembly << 32 | text;
	known = rt_symbols_find(&process->methods, method.start);
	if (in->failed ||
	    (known && (ahead || (known->name == method.name && known->end == method.end))))
		return false;
	return set(names, &process->lines, (struct rt_symbol){ method.start, method.end, { GONE } })
		       ?: set(names, &process->methods, method) ?: true;
}

/* Of a path from Linux or Windows. */
static char *base_name(char *path)
{
	for (char *slash; path && (slash = strpbrk(path, "/\\"));)
		path = slash + 1;
	return path;
}

static int learn_assembly(struct rt_names *names, uint64_t pid, struct rt_cursor *in)
{
	uint32_t *known = rt_map_at(&names->assemblies, find_assembly(names, pid, in));
	int file;

	rt_take(in, 16); /* more ids, and flags */
	file = intern(names, base_name(take_text(names, in)));
	if (!known || file < 0)
		return -ENOMEM;
	if (in->failed || *known == file + 1u)
		return false;
	*known = file + 1;
	return true;
}

/* A process is named for the first word of its command line. */
static int learn_program(struct rt_names *names, struct rt_named_process *process,
			 struct rt_cursor *in)
{
	char *command = take_text(names, in);
	int name;

	if (!command)
		return -ENOMEM;
	if (*command == '"')
		*strchrnul(++command, '"') = '\0';
	else
		*strchrnul(command, ' ') = '\0';
	command = base_name(command);
	command[strnlen(command, NAME_MAX)] = '\0';
	name = intern(names, command);
	process->name = *command && name >= 0 ? name + 1 : 0;
	return name < 0 ? name : true;
}

static int learn(struct rt_names *names, struct rt_named_process *process,
		 const struct nt_read_event *event, bool ahead)
{
	struct rt_cursor in = rt_cursor(event->payload, event->size);

	rt_buffer_clear(&names->scratch);
	switch (event->schema->naming) {
	case NT_NAMES_PROCESS:
		return learn_program(names, process, &in);
	case NT_NAMES_MODULE:
		return learn_assembly(names, event->thread->pid, &in);
	case NT_NAMES_METHOD:
		if (event->schema->id == NT_CODE_LINE)
			return ahead ? false : learn_line(names, process, &in);
		return learn_method(names, process, event, &in, ahead);
	default:
		return false;
	}
}

static void describe(const struct rt_names *names, const struct rt_named_process *process,
		     uint64_t address, struct rt_frame *frame)
{
	const struct rt_symbol *line = rt_symbols_find(&process->lines, address);
	const struct rt_symbol *method =
		frame->named ? NULL : rt_symbols_find(&process->methods, address);

	if (method) {
		uint32_t file = *rt_map_at(&names->assemblies, method->name >> 32);

		/* A copy in version 4 names the kernel's functions as methods too. */
		if (frame->kind == RT_FRAME_NATIVE)
			frame->kind = RT_FRAME_GENERATED;
		frame->module = file ? rt_names_text(names, file - 1) : frame->module;
		frame->locations->function = rt_names_text(names, (uint32_t)method->name);
		frame->named = true;
	}
	if (line) {
		frame->locations->file = rt_names_text(names, (uint32_t)line->name);
		frame->locations->line = line->name >> 32;
	}
}

const struct rt_name_provider rt_managed_names = { learn, describe };
