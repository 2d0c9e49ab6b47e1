// SPDX-License-Identifier: MIT
#include "user/trace/reader/managed.h"

#include <errno.h>

#include "nettrace/clr.h"
#include "nettrace/read/values.h"
#include "user/base/cursor.h"
#include "user/base/ranges.h"

#define RANGE_COST 80

static void free_ranges(struct rt_dict *by_pid)
{
	for (uint32_t i = 0; i < by_pid->count; i++)
		rt_ranges_free(rt_dict_value(by_pid, i));
	rt_dict_free(by_pid);
}

void rt_managed_free(struct rt_managed *managed)
{
	free_ranges(&managed->code);
	free_ranges(&managed->lines);
	rt_dict_free(&managed->places);
	rt_dict_free(&managed->methods);
	rt_dict_free(&managed->modules);
	rt_dict_free(&managed->files);
	rt_buffer_free(&managed->text);
}

size_t rt_managed_bytes(const struct rt_managed *managed)
{
	return managed->ranges * RANGE_COST +
	       2 * (managed->code.bytes.size + managed->methods.bytes.size +
		    managed->modules.bytes.size + managed->files.bytes.size +
		    managed->lines.bytes.size + managed->places.bytes.size);
}

static void put_text(struct rt_buffer *text, struct rt_cursor *in)
{
	struct rt_cursor units = rt_take_utf16(in);

	rt_put_utf8_from_utf16(text, units);
}

/* As Namespace.Class.Method: without its parameters, like a name from C++. */
static int intern_method(struct rt_managed *managed, uint64_t module, struct rt_cursor *in)
{
	struct rt_buffer *key = &managed->text;

	rt_buffer_clear(key);
	rt_put_uint(key, module, sizeof(module));
	put_text(key, in);
	if (key->size > sizeof(module))
		rt_put_uint(key, '.', 1);
	put_text(key, in);
	rt_put_uint(key, 0, 1);
	return key->failed ? -ENOMEM : rt_dict_intern(&managed->methods, key->data, key->size);
}

static struct rt_ranges *ranges_of(struct rt_dict *by_pid, uint64_t pid)
{
	int index;

	by_pid->value_size = sizeof(struct rt_ranges);
	index = rt_dict_intern(by_pid, &pid, sizeof(pid));
	return index < 0 ? NULL : rt_dict_value(by_pid, index);
}

static int find_value(const struct rt_dict *by_pid, uint64_t pid, uint64_t address)
{
	int index = rt_dict_find(by_pid, &pid, sizeof(pid));

	return index < 0 ? index : rt_ranges_find(rt_dict_value(by_pid, index), address);
}

static int set_range(struct rt_managed *managed, struct rt_ranges *ranges, uint64_t start,
		     uint64_t size, int value)
{
	int err;

	managed->ranges -= ranges->count;
	err = rt_ranges_set(ranges, start, start + size, value);
	managed->ranges += ranges->count;
	return err;
}

static int learn_line(struct rt_managed *managed, struct rt_ranges *lines, struct rt_cursor *in)
{
	uint64_t start = rt_take_uint(in, 8), size = rt_take_uint(in, 4);
	struct rt_buffer *key = &managed->text;
	int place;

	rt_buffer_clear(key);
	rt_put_uint(key, rt_take_uint(in, 4), 4);
	put_text(key, in);
	rt_put_uint(key, 0, 1);
	place = key->failed ? -ENOMEM : rt_dict_intern(&managed->places, key->data, key->size);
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
	struct rt_cursor in = rt_cursor(event->payload, event->size);
	struct rt_ranges *code = ranges_of(&managed->code, event->thread->pid);
	struct rt_ranges *lines = ranges_of(&managed->lines, event->thread->pid);
	uint64_t module, start, size, flags, known_start = 0, known_end = 0;
	int method, known;

	if (!code || !lines)
		return -ENOMEM;
	if (event->schema->id == NT_CODE_LINE)
		return ahead ? false : learn_line(managed, lines, &in);
	rt_take(&in, 8); /* its id */
	module = rt_take_uint(&in, 8);
	start = rt_take_uint(&in, 8);
	size = rt_take_uint(&in, 4);
	rt_take(&in, 4); /* its token */
	flags = rt_take_uint(&in, 4);
	method = intern_method(managed, module, &in);
	if (method < 0)
		return method;
	if (!ahead && is_gone(event->schema, flags))
		method = -1;
	known = rt_ranges_locate(code, start, &known_start, &known_end);
	if (in.failed || (ahead && known >= 0) || (known == method && known_end == start + size))
		return false;
	return set_range(managed, lines, start, size, -1) ?: set_range(managed, code, start, size, method) ?: true;
}

/* Takes a path, from Linux or Windows. */
static char *take_path(struct rt_managed *managed, struct rt_cursor *in)
{
	rt_buffer_clear(&managed->text);
	put_text(&managed->text, in);
	rt_put_uint(&managed->text, 0, 1);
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
	struct rt_cursor in = rt_cursor(event->payload, event->size);
	uint64_t key[] = { event->thread->pid, rt_take_uint(&in, 8) };
	const char *path;
	int module, file, *known;

	rt_take(&in, 16); /* its assembly and flags */
	path = take_path(managed, &in);
	if (!path || in.failed)
		return path ? false : -ENOMEM;
	path = base_name(path);
	file = rt_dict_intern(&managed->files, path, strlen(path) + 1);
	managed->modules.value_size = sizeof(int);
	module = file < 0 ? file : rt_dict_intern(&managed->modules, key, sizeof(key));
	if (module < 0)
		return -ENOMEM;
	known = rt_dict_value(&managed->modules, module);
	if (*known == file + 1)
		return false;
	*known = file + 1;
	return true;
}

const char *rt_managed_program(struct rt_managed *managed, const struct nt_read_event *event)
{
	struct rt_cursor in = rt_cursor(event->payload, event->size);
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
	method = rt_dict_key(&managed->methods, index, NULL);
	index = rt_dict_find(&managed->modules, (uint64_t[]){ pid, *method }, 16);
	if (index >= 0)
		*module = rt_dict_key(&managed->files,
				      *(int *)rt_dict_value(&managed->modules, index) - 1, NULL);
	return (const char *)(method + 1);
}

uint32_t rt_managed_line(const struct rt_managed *managed, uint64_t pid, uint64_t address,
			 const char **file)
{
	int index = find_value(&managed->lines, pid, address);
	const uint32_t *place = index < 0 ? NULL : rt_dict_key(&managed->places, index, NULL);

	if (!place)
		return 0;
	*file = (const char *)(place + 1);
	return *place;
}
