// SPDX-License-Identifier: MIT
#include "user/trace/model/functions.h"

#include <stdio.h>
#include <sys/param.h>

#include "user/trace/model/conventions.h"

/* Code that one file calls native and another generated is one function, of the first kind. */
struct name_key {
	uint32_t module_at, kernel; /* the first is never 0 */
	char texts[];		    /* its name and its module, each with a NUL */
};

struct place_key {
	uint32_t zero, overload, outer;
	uint32_t file; /* from 1 */
	uint32_t line, function_line, mapping, unresolved;
	uint64_t address;
};

struct file_key {
	struct rt_file_stamp stamp;
	char path[];
};

struct mapping_key {
	uint64_t start, end, file_offset, bias;
	char texts[]; /* its path and its build id */
};

void rt_functions_free(struct rt_functions *functions)
{
	rt_dict_free(&functions->keys);
	rt_dict_free(&functions->files);
	rt_dict_free(&functions->mappings);
	rt_vector_free(&functions->notes);
	rt_buffer_free(&functions->key);
}

static void begin_key(struct rt_buffer *key, const void *head, size_t size)
{
	rt_buffer_clear(key);
	rt_put(key, head, size);
}

/* Ends the key with @text, and returns its index in @table or -errno. Whole words hash faster. */
static int end_key(struct rt_buffer *key, const char *text, struct rt_dict *table)
{
	rt_put(key, text, strlen(text));
	rt_put_uint(key, 0, 8 - key->size % 8);
	return key->failed ? -ENOMEM : rt_trace_intern(table, key->data, key->size);
}

/* Gives a @number that is new its @note. Returns it, or -errno. */
static int add_note(struct rt_functions *functions, int number, struct rt_function_note note)
{
	if (number < 0 || (size_t)number < rt_count(&functions->notes))
		return number;
	return rt_push(&functions->notes, note) ? number : -ENOMEM;
}

static int add_name(struct rt_functions *functions, const char *name, size_t length,
		    const char *parameters, const char *module, enum rt_frame_kind kind)
{
	struct name_key head = { length + strlen(parameters) + 1, kind == RT_FRAME_KERNEL };
	int number;

	begin_key(&functions->key, &head, sizeof(head));
	rt_put(&functions->key, name, length);
	rt_put(&functions->key, parameters, strlen(parameters) + 1);
	number = end_key(&functions->key, module, &functions->keys);
	return add_note(functions, number,
			(struct rt_function_note){ 0, number, .plain = number, .kind = kind });
}

int rt_functions_add_name(struct rt_functions *functions, const char *name, const char *module,
			  enum rt_frame_kind kind)
{
	return add_name(functions, name, strlen(name), "", module, kind);
}

/* The number of the function @plain with @suffix after its name, or -errno. */
static int add_suffixed(struct rt_functions *functions, uint32_t plain, const char *suffix)
{
	const struct name_key *key = rt_dict_key(&functions->keys, plain, NULL);
	int number = add_name(functions, key->texts, key->module_at - 1, suffix,
			      key->texts + key->module_at, functions->notes.items[plain].kind);

	if (number >= 0)
		functions->notes.items[number].plain = plain;
	return number;
}

/*
 * Which overload of @plain @at lies in, or -errno. GCC gives no parameters for a static function
 * that it inlined, so there the line of its declaration tells, but only within one build.
 */
static int add_overload(struct rt_functions *functions, int plain, const struct rt_frame *frame,
			const struct rt_location *at)
{
	const char *id = *frame->mapping.build_id ? frame->mapping.build_id : frame->mapping.path;
	int by_parameters =
		    *at->parameters ? add_suffixed(functions, plain, at->parameters) : plain,
	    by_line = plain;
	struct rt_function_note *note;
	char line[32];

	if (at->function_line && rt_file_is_cplusplus(at->file)) {
		snprintf(line, sizeof(line), " (line %u)", at->function_line);
		by_line = add_suffixed(functions, plain, line);
	}
	if (by_parameters < 0 || by_line < 0)
		return MIN(by_parameters, by_line);
	note = &functions->notes.items[plain];
	if (by_line != plain) {
		uint32_t build = rt_hash(id, strlen(id), 0);

		note->overloaded |= note->last_line && note->last_line != at->function_line &&
				    note->last_build == build;
		note->last_line = at->function_line;
		note->last_build = build;
	}
	if (by_parameters == plain)
		return by_line;
	if (by_line != plain)
		functions->notes.items[by_line].same_as = by_parameters + 1;
	note->overloaded |= note->last_overload && note->last_overload != by_parameters + 1u;
	note->last_overload = by_parameters + 1;
	return by_parameters;
}

/* The function that @at lies in, or -errno. */
static int add_function(struct rt_functions *functions, const struct rt_frame *frame,
			const struct rt_location *at, bool whole_name)
{
	bool compiled = frame->kind == RT_FRAME_NATIVE || frame->kind == RT_FRAME_KERNEL;
	size_t length = compiled && !whole_name ? rt_name_stem(at->function) : strlen(at->function);
	int plain = add_name(functions, at->function, length, "", frame->module, frame->kind);
	int overload = plain < 0 ? plain : add_overload(functions, plain, frame, at);
	struct rt_function_note *note;

	if (overload < 0)
		return overload;
	note = &functions->notes.items[plain];
	note->unnamed = !frame->named && at == &frame->locations[frame->count - 1];
	note->standard_name =
		compiled &&
		rt_name_is_standard(at->function, note->last_overload || note->last_line);
	if (at->line && rt_file_is_installed(at->file))
		note->in_installed_file = true;
	else if (at->line)
		note->in_own_file = true;
	functions->any_line |= at->line;
	return overload;
}

/* These two count from 1, and may give -errno. */

static int add_file(struct rt_functions *functions, const struct rt_location *at)
{
	int index;

	begin_key(&functions->key, at->stamp ?: &(struct rt_file_stamp){ 0 }, sizeof(*at->stamp));
	index = end_key(&functions->key, at->file, &functions->files);
	return index + (index >= 0);
}

static int add_mapping(struct rt_functions *functions, const struct rt_frame_mapping *mapping)
{
	struct mapping_key head = { mapping->start, mapping->end, mapping->file_offset,
				    mapping->bias };
	int index;

	begin_key(&functions->key, &head, sizeof(head));
	rt_put(&functions->key, mapping->path, strlen(mapping->path) + 1);
	index = end_key(&functions->key, mapping->build_id, &functions->mappings);
	return index + (index >= 0);
}

/* A place that nothing tells from its function is that function. */
static int add_place(struct rt_functions *functions, const struct place_key *place)
{
	struct rt_function_note note = { place->outer, place->overload,
					 .plain = functions->notes.items[place->overload].plain };

	if (!place->outer && !place->line && !place->address && !place->unresolved)
		return (int)place->overload;
	return add_note(functions, rt_trace_intern(&functions->keys, place, sizeof(*place)), note);
}

int rt_functions_add_frame(struct rt_functions *functions, const struct rt_frame *frame,
			   struct rt_frame_detail detail)
{
	int mapping = detail.address && *frame->mapping.path
			      ? add_mapping(functions, &frame->mapping)
			      : 0;
	int number = -1;

	if (mapping < 0)
		return mapping;
	for (size_t i = frame->count; i-- > (detail.no_inline ? frame->count - 1 : 0);) {
		const struct rt_location *at = &frame->locations[i];
		int overload = add_function(functions, frame, at, detail.whole_name);
		int file = detail.lines && at->line ? add_file(functions, at) : 0;

		if (overload < 0 || file < 0)
			return overload < 0 ? overload : file;
		number = add_place(functions,
				   &(struct place_key){ 0, overload, number + 1, file,
							file ? at->line : 0,
							file ? at->function_line : 0, mapping,
							frame->unresolved, detail.address });
		if (number < 0)
			break;
	}
	return number;
}

static void describe_place(const struct rt_functions *functions, const struct place_key *place,
			   struct rt_function *function)
{
	if (place->file) {
		const struct file_key *file = rt_dict_key(&functions->files, place->file - 1, NULL);

		function->file = file->path;
		function->stamp = &file->stamp;
	}
	function->line = place->line;
	function->function_line = place->function_line;
	function->inlined = place->outer;
	function->unresolved = place->unresolved;
	function->address = place->address;
	function->mapping = place->mapping;
}

/* One line decides nothing, as GCC gives some code the line of what was inlined next to it. */
static bool is_standard(const struct rt_function_note *plain)
{
	return plain->standard_name || (plain->in_installed_file && !plain->in_own_file);
}

const char *rt_functions_name(const struct rt_functions *functions, uint32_t number)
{
	uint32_t plain = functions->notes.items[number].plain;

	return ((const struct name_key *)rt_dict_key(&functions->keys, plain, NULL))->texts;
}

struct rt_function rt_functions_at(const struct rt_functions *functions, uint32_t number)
{
	const struct rt_function_note *note = &functions->notes.items[number];
	const struct rt_function_note *plain = &functions->notes.items[note->plain];
	uint32_t base =
		plain->overloaded
			? (functions->notes.items[note->overload].same_as ?: note->overload + 1) - 1
			: note->plain;
	const struct name_key *key = rt_dict_key(&functions->keys, base, NULL);
	struct rt_function function = {
		key->texts,
		key->texts + key->module_at,
		"",
		.kind = plain->kind,
		.unnamed = plain->unnamed,
		.standard = is_standard(plain),
		.base = base,
		.has_lines = plain->in_own_file || plain->in_installed_file,
	};

	if (number != note->overload)
		describe_place(functions, rt_dict_key(&functions->keys, number, NULL), &function);
	return function;
}

struct rt_frame_mapping rt_functions_mapping(const struct rt_functions *functions, uint32_t number)
{
	const struct mapping_key *key = rt_dict_key(&functions->mappings, number - 1, NULL);

	return (struct rt_frame_mapping){ key->start,
					  key->end,
					  key->file_offset,
					  key->texts,
					  key->texts + strlen(key->texts) + 1,
					  key->bias };
}

struct name_use {
	bool overloaded, lacks_parameters;
};

typedef rt_map(struct name_use) name_uses;

/* Adds what @functions has of each name to @uses. If @adopt, it then follows them. */
static int share_names(struct rt_functions *functions, name_uses *uses, bool adopt)
{
	for (uint32_t i = 0; i < rt_count(&functions->notes); i++) {
		struct rt_function_note *note = &functions->notes.items[i];
		const struct name_key *key = rt_dict_key(&functions->keys, i, NULL);
		struct name_use *use;

		if (note->plain != i || !key->texts[key->module_at])
			continue;
		use = rt_map_put(uses, key->texts, key->module_at);
		if (!use)
			return -ENOMEM;
		use->overloaded |= note->overloaded;
		use->lacks_parameters |= !note->last_overload;
		if (adopt)
			note->overloaded = use->overloaded && !use->lacks_parameters;
	}
	return 0;
}

/* An older trace has no parameters, so what is compared with it counts its overloads as one. */
int rt_functions_share_overloads(struct rt_functions *one, struct rt_functions *other)
{
	name_uses uses = { 0 };
	int err = share_names(one, &uses, false) ?: share_names(other, &uses, false) ?:
		  share_names(one, &uses, true) ?: share_names(other, &uses, true);

	rt_dict_free(&uses.dict);
	return err;
}
