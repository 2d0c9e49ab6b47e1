// SPDX-License-Identifier: MIT
#include "user/trace/reader/managed.h"

#include <errno.h>

#include "nettrace/clr.h"
#include "nettrace/read/values.h"
#include "user/base/cursor.h"
#include "user/base/ranges.h"

#define RANGE_COST 80

static void free_ranges(struct nt_table *by_pid)
{
	for (uint32_t i = 0; i < by_pid->count; i++)
		nt_ranges_free(nt_table_value(by_pid, i));
	nt_table_free(by_pid);
}

void rt_managed_free(struct rt_managed *managed)
{
	free_ranges(&managed->code);
	free_ranges(&managed->lines);
	nt_table_free(&managed->places);
	nt_table_free(&managed->methods);
	nt_table_free(&managed->modules);
	nt_table_free(&managed->files);
	nt_buffer_free(&managed->text);
}

size_t rt_managed_bytes(const struct rt_managed *managed)
{
	return managed->ranges * RANGE_COST +
	       2 * (managed->code.bytes.size + managed->methods.bytes.size +
		    managed->modules.bytes.size + managed->files.bytes.size +
		    managed->lines.bytes.size + managed->places.bytes.size);
}

static void put_text(struct nt_buffer *text, struct nt_cursor *in)
{
	struct nt_cursor units = nt_take_utf16(in);

	nt_put_utf16_as_utf8(text, units.at, nt_left(&units));
}

/* As Namespace.Class.Method: without its parameters, like a name from C++. */
static int intern_method(struct rt_managed *managed, uint64_t module, struct nt_cursor *in)
{
	struct nt_buffer *key = &managed->text;

	nt_buffer_clear(key);
	nt_put_uint(key, module, sizeof(module));
	put_text(key, in);
	if (key->size > sizeof(module))
		nt_put_uint(key, '.', 1);
	put_text(key, in);
	nt_put_uint(key, 0, 1);
	return key->failed ? -ENOMEM : nt_table_intern(&managed->methods, key->data, key->size);
}

static struct nt_ranges *ranges_of(struct nt_table *by_pid, uint64_t pid)
{
	int index;

	by_pid->value_size = sizeof(struct nt_ranges);
	index = nt_table_intern(by_pid, &pid, sizeof(pid));
	return index < 0 ? NULL : nt_table_value(by_pid, index);
}

static int find_value(const struct nt_table *by_pid, uint64_t pid, uint64_t address)
{
	int index = nt_table_find(by_pid, &pid, sizeof(pid));

	return index < 0 ? index : nt_ranges_find(nt_table_value(by_pid, index), address);
}

static int set_range(struct rt_managed *managed, struct nt_ranges *ranges, uint64_t start,
		     uint64_t size, int value)
{
	int err;

	managed->ranges -= ranges->count;
	err = nt_ranges_set(ranges, start, start + size, value);
	managed->ranges += ranges->count;
	return err;
}

static int learn_line(struct rt_managed *managed, struct nt_ranges *lines, struct nt_cursor *in)
{
	uint64_t start = nt_take_uint(in, 8), size = nt_take_uint(in, 4);
	struct nt_buffer *key = &managed->text;
	int place;

	nt_buffer_clear(key);
	nt_put_uint(key, nt_take_uint(in, 4), 4);
	put_text(key, in);
	nt_put_uint(key, 0, 1);
	place = key->failed ? -ENOMEM : nt_table_intern(&managed->places, key->data, key->size);
	if (place < 0 || in->failed)
		return place < 0 ? place : false;
	return set_range(managed, lines, start, size, place) ?: true;
}

/* .NET unloads its other methods only to name them, while they may still run. */
static bool is_gone(const struct nt_read_schema *schema, uint32_t flags)
{
	return schema->id == NT_CLR_METHOD_UNLOAD && flags & NT_CLR_METHOD_DYNAMIC &&
	       !strcmp(schema->provider, NT_PROVIDER_CLR);
}

int rt_managed_method(struct rt_managed *managed, const struct nt_read_event *event, bool ahead)
{
	struct nt_cursor in = nt_cursor(event->payload, event->size);
	struct nt_ranges *code = ranges_of(&managed->code, event->thread->pid);
	struct nt_ranges *lines = ranges_of(&managed->lines, event->thread->pid);
	uint64_t module, start, size, flags, known_start = 0, known_end = 0;
	int method, known;

	if (!code || !lines)
		return -ENOMEM;
	if (event->schema->id == NT_CODE_LINE)
		return ahead ? false : learn_line(managed, lines, &in);
	nt_take(&in, 8); /* its id */
	module = nt_take_uint(&in, 8);
	start = nt_take_uint(&in, 8);
	size = nt_take_uint(&in, 4);
	nt_take(&in, 4); /* its token */
	flags = nt_take_uint(&in, 4);
	method = intern_method(managed, module, &in);
	if (method < 0)
		return method;
	if (!ahead && is_gone(event->schema, flags))
		method = -1;
	known = nt_ranges_locate(code, start, &known_start, &known_end);
	if (in.failed || (ahead && known >= 0) || (known == method && known_end == start + size))
		return false;
	return set_range(managed, lines, start, size, -1) ?: set_range(managed, code, start, size, method) ?: true;
}

/* Takes a path, from Linux or Windows. */
static char *take_path(struct rt_managed *managed, struct nt_cursor *in)
{
	nt_buffer_clear(&managed->text);
	put_text(&managed->text, in);
	nt_put_uint(&managed->text, 0, 1);
	return managed->text.failed ? NULL : (char *)managed->text.data;
}

static const char *base_name(const char *path)
{
	for (const char *slash; (slash = strpbrk(path, "/\\"));)
		path = slash + 1;
	return path;
}

int rt_managed_module(struct rt_managed *managed, const struct nt_read_event *event)
{
	struct nt_cursor in = nt_cursor(event->payload, event->size);
	uint64_t key[] = { event->thread->pid, nt_take_uint(&in, 8) };
	const char *path;
	int module, file, *known;

	nt_take(&in, 16); /* its assembly and flags */
	path = take_path(managed, &in);
	if (!path || in.failed)
		return path ? false : -ENOMEM;
	path = base_name(path);
	file = nt_table_intern(&managed->files, path, strlen(path) + 1);
	managed->modules.value_size = sizeof(int);
	module = file < 0 ? file : nt_table_intern(&managed->modules, key, sizeof(key));
	if (module < 0)
		return -ENOMEM;
	known = nt_table_value(&managed->modules, module);
	if (*known == file + 1)
		return false;
	*known = file + 1;
	return true;
}

const char *rt_managed_program(struct rt_managed *managed, const struct nt_read_event *event)
{
	struct nt_cursor in = nt_cursor(event->payload, event->size);
	char *command = take_path(managed, &in);

	if (!command)
		return NULL;
	if (*command == '"')
		*strchrnul(++command, '"') = '\0';
	else
		*strchrnul(command, ' ') = '\0';
	return base_name(command);
}

const char *rt_managed_find(const struct rt_managed *managed, uint64_t pid, uint64_t address,
			    const char **module)
{
	int index = find_value(&managed->code, pid, address);
	const uint64_t *method;

	if (index < 0)
		return NULL;
	method = nt_table_key(&managed->methods, index, NULL);
	index = nt_table_find(&managed->modules, (uint64_t[]){ pid, *method }, 16);
	if (index >= 0)
		*module = nt_table_key(&managed->files,
				       *(int *)nt_table_value(&managed->modules, index) - 1, NULL);
	return (const char *)(method + 1);
}

uint32_t rt_managed_line(const struct rt_managed *managed, uint64_t pid, uint64_t address,
			 const char **file)
{
	int index = find_value(&managed->lines, pid, address);
	const uint32_t *place = index < 0 ? NULL : nt_table_key(&managed->places, index, NULL);

	if (!place)
		return 0;
	*file = (const char *)(place + 1);
	return *place;
}
