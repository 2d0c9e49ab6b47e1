// SPDX-License-Identifier: MIT
/* This kernel's BTF once it is cut down, against libbpf's reading of the whole. */
#include "user/profiler/samplers/kernel_types.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/unit/suite.h"

#define SUITE "kernel_types"

static void assert_alike(const struct btf *whole, __u32 id, const struct btf *cut, __u32 cut_id)
{
	const struct btf_type *a = btf__type_by_id(whole, id), *b = btf__type_by_id(cut, cut_id);

	ck_assert_uint_eq(a->info, b->info);
	ck_assert_str_eq(btf__name_by_offset(whole, a->name_off),
			 btf__name_by_offset(cut, b->name_off));
	ck_assert_int_eq(btf__resolve_size(whole, id), btf__resolve_size(cut, cut_id));
	if (btf_is_mod(a) || btf_is_typedef(a))
		assert_alike(whole, a->type, cut, b->type);
	for (int i = 0; btf_is_composite(a) && i < btf_vlen(a); i++) {
		const struct btf_member *m = btf_members(a) + i, *n = btf_members(b) + i;

		ck_assert_uint_eq(m->offset, n->offset);
		ck_assert_str_eq(btf__name_by_offset(whole, m->name_off),
				 btf__name_by_offset(cut, n->name_off));
		assert_alike(whole, m->type, cut, n->type);
	}
}

TEST(a_wanted_struct_keeps_its_layout_and_little_else_stays)
{
	struct btf *whole = btf__parse_raw(RT_KERNEL_BTF), *program = btf__new_empty(), *cut;
	int fd = open(RT_KERNEL_BTF, O_RDONLY);
	char path[64];

	ck_assert_ptr_nonnull(whole);
	btf__add_struct(program, "mm_struct___variant", 0);
	rt_kernel_types_prune(fd, program);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	cut = btf__parse_raw(path);
	ck_assert_uint_lt(btf__type_cnt(cut), btf__type_cnt(whole) / 20);
	assert_alike(whole, btf__find_by_name_kind(whole, "mm_struct", BTF_KIND_STRUCT), cut,
		     btf__find_by_name_kind(cut, "mm_struct", BTF_KIND_STRUCT));
	close(fd);
	btf__free(whole);
	btf__free(program);
	btf__free(cut);
}
