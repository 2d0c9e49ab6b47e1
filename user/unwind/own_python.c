// SPDX-License-Identifier: MIT
#include "user/unwind/own_python.h"

#include <string.h>
#include <unistd.h>

#include "bpf/python.h"
#include "user/base/system.h"
#include "user/unwind/interleave.h"
#include "user/unwind/loaded.h"
#include "user/unwind/python.h"
#include "user/unwind/readable.h"
#include "user/unwind/spare.h"

#define PROBED_PAGES 64

/* The dynamic linker finds these or leaves them null, so another program pays nothing. */
#define PYTHON_SYMBOL(name) __asm__(name) __attribute__((weak, visibility("default")))
extern const uint8_t python_loop[] PYTHON_SYMBOL("_PyEval_EvalFrameDefault");
extern const uint64_t python_version PYTHON_SYMBOL("Py_Version");
extern const char python_3_9[] PYTHON_SYMBOL("PyCMethod_New");
extern const char python_3_10[] PYTHON_SYMBOL("Py_NewRef");
extern const char python_free_threaded[] PYTHON_SYMBOL("_Py_DecRefShared");

struct own_walk {
	struct rt_python_walk walk;
	const struct rt_describer *describer;
	uint64_t readable[PROBED_PAGES]; /* their numbers, plus 1 */
	__u64 native[RT_USER_FRAMES + 1];
	__u8 roles[RT_USER_FRAMES + 1];
};

_Static_assert(sizeof(struct own_walk) <= RT_SPARE_SIZE, "a walk fits in spare memory");

static struct rt_sent sent;
/* The loop's usual and rare paths. Threads that race to find them store the same values. */
static volatile struct rt_range loop_parts[2];
static bool has_parts;

/* The memory may be freed or change, which a sanitizer's memcpy() would report. */
static __attribute__((no_sanitize("address", "thread"))) void copy(uint8_t *to, uint64_t from,
								   size_t size)
{
	size_t i = 0;

	for (; i + sizeof(uint64_t) <= size; i += sizeof(uint64_t))
		*(rt_python_word *)(to + i) = *(const volatile rt_python_word *)(from + i);
	for (; i < size; i++)
		to[i] = *(const volatile uint8_t *)(from + i);
}

RT_PYTHON_INLINE bool rt_python_read(struct rt_python_walk *walk, void *to, __u64 size,
				     __u64 address)
{
	struct own_walk *own = (struct own_walk *)walk;

	if (address < RT_PROBED_SIZE || address + size < address)
		return false;
	for (uint64_t page = address / RT_PROBED_SIZE; page * RT_PROBED_SIZE < address + size;
	     page++) {
		uint64_t *known = &own->readable[page % PROBED_PAGES];

		if (*known != page + 1 && !rt_readable(page * RT_PROBED_SIZE))
			return false;
		*known = page + 1;
	}
	copy(to, address, size);
	return true;
}

RT_PYTHON_INLINE struct rt_sent *rt_python_sent(void)
{
	return &sent;
}

RT_PYTHON_INLINE bool rt_python_send(struct rt_python_walk *walk)
{
	((struct own_walk *)walk)->describer->send(&walk->description);
	return true;
}

static void find_parts(void *unused)
{
	struct rt_range usual = { 0 }, rare = { 0 };
	struct rt_object object;

	(void)unused;
	if (rt_object_find(&object, (uintptr_t)python_loop))
		usual = rt_object_function(&object, (uintptr_t)python_loop);
	if (usual.size)
		rare = rt_object_function(
			&object, rt_cold_part((void *)usual.start, usual.start, usual.size));
	loop_parts[0] = usual;
	loop_parts[1] = rare;
	__atomic_store_n(&has_parts, true, __ATOMIC_RELEASE);
}

static bool is_in_loop(uint64_t address)
{
	return address - loop_parts[0].start < loop_parts[0].size ||
	       address - loop_parts[1].start < loop_parts[1].size;
}

static void find_roles(struct own_walk *own, size_t depth)
{
	struct rt_object object;

	for (size_t i = 0; i < depth; i++) {
		own->roles[i] = is_in_loop(own->native[i]) ? RT_ROLE_LOOP : RT_ROLE_PLAIN;
		if (i && own->roles[i - 1] == RT_ROLE_LOOP &&
		    !rt_object_find(&object, own->native[i]))
			own->roles[i] = RT_ROLE_GENERATED;
	}
}

static void save_frames(struct own_walk *own)
{
	const struct rt_python_layout *layout = rt_python_layout(
		&(struct rt_python_build){ &python_version ? python_version : 0, python_3_9,
					   python_3_10, python_free_threaded });
	struct rt_python_walk *walk = &own->walk;

	walk->count = 0;
	if (!layout)
		return;
	memset(own->readable, 0, sizeof(own->readable));
	walk->layout = *layout;
	/* Our own address differs after an exec. */
	walk->salt = rt_mix(rt_mix((uintptr_t)&sent, getpid()), own->describer->run);
	walk->time = rt_now();
	for (bool more = rt_python_begin(walk, (uintptr_t)__builtin_thread_pointer()); more;)
		more = rt_python_step(walk);
}

size_t rt_unwind_python(__u64 *frames, size_t depth, size_t capacity,
			const struct rt_describer *describer)
{
	struct own_walk *own;
	struct rt_loan loan;

	if (!python_loop || (!__atomic_load_n(&has_parts, __ATOMIC_ACQUIRE) &&
			     !rt_call_on_spare_stack(find_parts, NULL)))
		return depth;
	own = rt_spare_take(&loan);
	if (own) {
		own->describer = describer;
		memcpy(own->native, frames, depth * sizeof(*frames));
		find_roles(own, depth);
		save_frames(own);
		depth = rt_interleave(&(struct rt_interleaving){ RT_PYTHON, own->native, own->roles,
								 depth, own->walk.saved,
								 own->walk.count },
				      frames, capacity);
	}
	rt_spare_give(&loan);
	return depth;
}

bool rt_is_python_trampoline(__u64 pc)
{
	uint64_t code = 0;

	if (python_loop && rt_readable(pc) && rt_readable(pc + RT_PYTHON_TRAMPOLINE_END_SIZE - 1))
		copy((uint8_t *)&code, pc, RT_PYTHON_TRAMPOLINE_END_SIZE);
	return code == RT_PYTHON_TRAMPOLINE_END;
}
