// SPDX-License-Identifier: MIT
/* A process's memory, as a walk of Python's frames reads it, and all that a recorder makes of that.
 */
#include "bpf/python.h"

#include "tests/fuzz/fuzz.h"
#include "user/profiler/runtimes/descriptions.h"
#include "user/profiler/runtimes/interpreter.h"
#include "user/unwind/interleave.h"
#include "user/unwind/python.h"

/* The seed's memory. The thread's descriptor is at 0. */
enum {
	STATE = 1400,
	FRAME = 1600,
	CODE = 1728,
	TYPE = 1960,
	NAME = 2000,
	PATH = 2100,
	TABLE = 2200,
	END = 2300,
};

static struct fuzz_input memory;
static struct rt_descriptions store;
static struct rt_sent sent;

RT_PYTHON_INLINE bool rt_python_read(struct rt_python_walk *walk, void *to, __u64 size,
				     __u64 address)
{
	(void)walk;
	return address <= memory.size && size <= memory.size - address &&
	       memcpy(to, memory.data + address, size);
}

RT_PYTHON_INLINE struct rt_sent *rt_python_sent(void)
{
	return &sent;
}

/* It is never marked as sent, so no input depends on an earlier one. */
RT_PYTHON_INLINE bool rt_python_send(struct rt_python_walk *walk)
{
	rt_descriptions_take(&store, 1, &walk->description,
			     rt_description_size(&walk->description));
	require(rt_descriptions_find(&store, 1, walk->function));
	return false;
}

static const struct rt_python_layout *layout_of(unsigned minor)
{
	return rt_python_layout(&(struct rt_python_build){
		.version = RT_PYTHON_3(9 + minor % 6) << 16 | 0xf0, .from_3_9 = true });
}

static void set(uint8_t *bytes, size_t at, uint64_t word)
{
	memcpy(bytes + at, &word, sizeof(word));
}

static void fill(uint8_t *bytes, const struct rt_python_layout *layout)
{
	set(bytes, GLIBC_KEYS_OFFSET + 8, STATE);
	set(bytes, STATE + layout->thread_frame, layout->has_cframe ? STATE : FRAME);
	set(bytes, STATE + layout->cframe_frame, FRAME);
	set(bytes, FRAME + layout->code, CODE);
	set(bytes, FRAME + layout->instruction,
	    layout->version < RT_PYTHON_3(11) ? 2 : CODE + layout->code_size + 2);
	set(bytes, CODE + PY_TYPE, TYPE);
	set(bytes, TYPE + PY_BASIC_SIZE, layout->code_size);
	set(bytes, CODE + layout->name, NAME);
	set(bytes, CODE + layout->file, PATH);
	set(bytes, CODE + layout->table, TABLE);
	for (size_t string = NAME; string <= PATH; string += PATH - NAME) {
		set(bytes, string + PY_SIZE, 8);
		set(bytes, string + PY_STRING_STATE, PY_STRING_COMPACT | PY_STRING_ASCII | 1 << 2);
		memcpy(bytes + string + layout->ascii_data, "a/__b.py", 9);
	}
	set(bytes, TABLE + PY_SIZE, 8);
	set(bytes, TABLE + PY_BYTES_DATA, 0x0102f10302e80180);
}

void fuzz_make_seeds(void)
{
	for (unsigned minor = 0; layout_of(minor) && minor < 6; minor++) {
		struct rt_buffer seed = { 0 };
		uint8_t bytes[END] = { 0 };

		fill(bytes, layout_of(minor));
		rt_put_uint(&seed, minor, 1);
		fuzz_put_part(&seed, "\0\1\2\0\1\0", 6);
		rt_put(&seed, bytes, sizeof(bytes));
		fuzz_seed(&seed);
	}
}

static void name(uint64_t address)
{
	const struct rt_description *description = rt_descriptions_find(&store, 1, address);
	struct rt_function_name names;

	if (!description)
		return;
	if (rt_python_interpreter.name_of(description, &names))
		require(!strncmp(names.function, "py::", 4) &&
			strlen(names.file) <= 2 * RT_MAX_TEXT);
	rt_python_interpreter.line_of(description, address % RT_PLACES);
}

static void interleave(const struct rt_python_walk *walk, struct fuzz_input native)
{
	__u64 frames[RT_USER_FRAMES], stack[RT_USER_FRAMES + 1];
	__u8 roles[RT_USER_FRAMES];
	struct rt_interleaving parts = { RT_PYTHON, frames, roles, 0, walk->saved, walk->count };
	size_t depth;

	for (; parts.depth < native.size && parts.depth < RT_USER_FRAMES; parts.depth++) {
		roles[parts.depth] = native.data[parts.depth] % 3;
		frames[parts.depth] = native.data[parts.depth] < 128 ? 0x1000 : RT_FRAME_BROKEN;
	}
	depth = rt_interleave(&parts, stack, COUNT(stack));
	require(depth < COUNT(stack) || rt_marker_name(stack[depth - 1]));
	for (size_t i = 0; i < depth; i++) {
		require(stack[i] < RT_FIRST_KERNEL);
		name(stack[i]);
	}
}

void fuzz_one(struct fuzz_input input)
{
	const struct rt_python_layout *layout = layout_of(fuzz_uint(&input, 1));
	struct fuzz_input native = fuzz_part(&input);
	struct rt_python_walk *walk = calloc(1, sizeof(*walk));

	memory = input;
	if (layout) {
		walk->layout = *layout;
		for (bool more = rt_python_begin(walk, 0); more;)
			more = rt_python_step(walk);
	}
	require(walk->count <= RT_MAX_SAVED);
	interleave(walk, native);
	rt_descriptions_take(&store, 1, native.data, native.size);
	rt_cold_part(input.data, 0, input.size);
	rt_descriptions_free(&store);
	free(walk);
}
