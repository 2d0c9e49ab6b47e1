// SPDX-License-Identifier: MIT
/* The kernel's BTF, which is cut down for libbpf. */
#include "tests/fuzz/fuzz.h"
#include "user/profiler/samplers/kernel_types.h"

static struct btf *make_types(void)
{
	struct btf *btf = btf__new_empty();
	int number = btf__add_int(btf, "int", 4, BTF_INT_SIGNED);
	int parts[] = {
		btf__add_typedef(btf, "pid_t", btf__add_const(btf, number)),
		btf__add_array(btf, number, btf__add_ptr(btf, number), 4),
		btf__add_enum(btf, "state", 4),
	};

	btf__add_enum_value(btf, "running", 0);
	btf__add_enum64(btf, "wide", 8, false);
	btf__add_enum64_value(btf, "far", 1ull << 40);
	btf__add_func_proto(btf, number);
	btf__add_func_param(btf, "argument", number);
	btf__add_struct(btf, "task", 192);
	for (size_t i = 0; i < COUNT(parts); i++)
		btf__add_field(btf, "part", parts[i], (int)i * 512, 0);
	return btf;
}

void fuzz_make_seeds(void)
{
	struct btf *btf = make_types();
	struct rt_buffer seed = { 0 };
	__u32 size;
	const void *data = btf__raw_data(btf, &size);

	rt_put(&seed, data, size);
	fuzz_seed(&seed);
	btf__free(btf);
}

void fuzz_one(struct fuzz_input input)
{
	struct btf *program = make_types();
	struct rt_buffer once = { 0 }, twice = { 0 };
	void *data = fuzz_copy(input);

	if (rt_btf_prune(&once, data, input.size, program))
		require(rt_btf_prune(&twice, once.data, once.size, program) &&
			twice.size == once.size);
	rt_buffer_free(&once);
	rt_buffer_free(&twice);
	free(data);
	btf__free(program);
}
