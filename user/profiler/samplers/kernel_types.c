// SPDX-License-Identifier: MIT
#include "user/profiler/samplers/kernel_types.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/base/dict.h"
#include "user/base/files.h"
#include "user/base/system.h"
#include "user/base/vector.h"

struct pruning {
	const char *types, *strings; /* the kernel's */
	struct btf_header header;
	struct rt_dict wanted;	  /* names */
	rt_vector(__u32) offsets; /* of the kernel's types, from id 1 on */
	rt_vector(__u32) named;	  /* the ids of those that could be wanted */
	struct rt_dict kept;	  /* the kernel's ids, in the order of ours */
	struct rt_buffer out_strings;
	bool failed;
};

/* Of what follows a type's first part, or -1 for a kind that is newer than this code. */
static ssize_t size_of_rest(const struct btf_type *type)
{
	static const struct {
		__u8 once, each;
	} sizes[BTF_KIND_ENUM64 + 1] = {
		[BTF_KIND_INT] = { .once = sizeof(__u32) },
		[BTF_KIND_ARRAY] = { .once = sizeof(struct btf_array) },
		[BTF_KIND_STRUCT] = { .each = sizeof(struct btf_member) },
		[BTF_KIND_UNION] = { .each = sizeof(struct btf_member) },
		[BTF_KIND_ENUM] = { .each = sizeof(struct btf_enum) },
		[BTF_KIND_FUNC_PROTO] = { .each = sizeof(struct btf_param) },
		[BTF_KIND_VAR] = { .once = sizeof(struct btf_var) },
		[BTF_KIND_DATASEC] = { .each = sizeof(struct btf_var_secinfo) },
		[BTF_KIND_DECL_TAG] = { .once = sizeof(struct btf_decl_tag) },
		[BTF_KIND_ENUM64] = { .each = sizeof(struct btf_enum64) },
	};
	unsigned kind = btf_kind(type);

	return kind > BTF_KIND_ENUM64 ? -1 : sizes[kind].once + sizes[kind].each * btf_vlen(type);
}

/* Whether a relocation can start from it. */
static bool is_root(const struct btf_type *type)
{
	return type->name_off && (btf_is_composite(type) || btf_is_any_enum(type));
}

static void want_namesakes(struct pruning *pruning, const struct btf *program)
{
	for (__u32 id = 1; id < btf__type_cnt(program); id++) {
		const struct btf_type *type = btf__type_by_id(program, id);
		const char *name = btf__name_by_offset(program, type->name_off);
		const char *variant = strstr(name, "___");

		if (is_root(type))
			pruning->failed |= rt_dict_intern(&pruning->wanted, name,
							  variant ? (size_t)(variant - name)
								  : strlen(name)) < 0;
	}
}

static const char *name_at(struct pruning *pruning, __u32 offset)
{
	pruning->failed |= offset >= pruning->header.str_len;
	return pruning->failed ? "" : pruning->strings + offset;
}

/* Returns our id for the kernel's @id. */
static __u32 keep_type(struct pruning *pruning, __u32 id)
{
	int index = id ? rt_dict_intern(&pruning->kept, &id, sizeof(id)) : -1;

	pruning->failed |= id && (index < 0 || id > rt_count(&pruning->offsets));
	return index + 1;
}

/* Returns our offset for the kernel's. */
static __u32 keep_name(struct pruning *pruning, __u32 offset)
{
	const char *name = name_at(pruning, offset);
	__u32 ours = pruning->out_strings.size;

	if (*name)
		rt_put(&pruning->out_strings, name, strlen(name) + 1);
	return *name ? ours : 0;
}

static const struct btf_type *type_of(const struct pruning *pruning, __u32 id)
{
	return (const void *)(pruning->types + pruning->offsets.items[id - 1]);
}

/* The names lie far apart, so each is fetched well before find_roots() needs it. */
static void index_types(struct pruning *pruning)
{
	for (size_t at = 0, end = pruning->header.type_len; at < end && !pruning->failed;) {
		const struct btf_type *type = (const void *)(pruning->types + at);
		ssize_t rest = at + sizeof(*type) <= end ? size_of_rest(type) : -1;

		pruning->failed = rest < 0 || !rt_push(&pruning->offsets, at);
		at += sizeof(*type) + rest;
		pruning->failed |= at > end;
		if (pruning->failed || !is_root(type))
			continue;
		__builtin_prefetch(name_at(pruning, type->name_off), 0, 2);
		pruning->failed |= !rt_push(&pruning->named, rt_count(&pruning->offsets));
	}
}

static void find_roots(struct pruning *pruning)
{
	rt_each(id, &pruning->named) {
		const char *name = name_at(pruning, type_of(pruning, *id)->name_off);

		if (rt_dict_find(&pruning->wanted, name, strlen(name)) >= 0)
			keep_type(pruning, *id);
	}
}

/* A relocation starts anew behind every pointer, so what one points to is not needed. */
static void renumber(struct pruning *pruning, struct btf_type *type)
{
	type->name_off = keep_name(pruning, type->name_off);
	if (btf_is_ptr(type))
		type->type = 0;
	if (btf_is_mod(type) || btf_is_typedef(type))
		type->type = keep_type(pruning, type->type);
	if (btf_is_array(type)) {
		btf_array(type)->type = keep_type(pruning, btf_array(type)->type);
		btf_array(type)->index_type = keep_type(pruning, btf_array(type)->index_type);
	}
	for (int i = 0; i < btf_vlen(type) && btf_is_composite(type); i++) {
		struct btf_member *member = btf_members(type) + i;

		member->name_off = keep_name(pruning, member->name_off);
		member->type = keep_type(pruning, member->type);
	}
	for (int i = 0; i < btf_vlen(type) && btf_is_any_enum(type); i++) {
		__u32 *name = btf_is_enum(type) ? &btf_enum(type)[i].name_off
						: &btf_enum64(type)[i].name_off;

		*name = keep_name(pruning, *name);
	}
}

static void write_kept(struct pruning *pruning, struct rt_buffer *out)
{
	struct btf_header header = { BTF_MAGIC, BTF_VERSION, .hdr_len = sizeof(header) };

	rt_put(out, &header, sizeof(header));
	rt_put(&pruning->out_strings, "", 1);
	for (uint32_t i = 0; i < pruning->kept.count && !pruning->failed && !out->failed; i++) {
		const struct btf_type *type =
			type_of(pruning, *(const __u32 *)rt_dict_key(&pruning->kept, i, NULL));
		size_t size = sizeof(*type) + size_of_rest(type);
		void *copy = rt_buffer_extend(out, size);

		if (copy)
			renumber(pruning, memcpy(copy, type, size));
	}
	header.type_len = header.str_off = out->size - sizeof(header);
	header.str_len = pruning->out_strings.size;
	rt_put(out, pruning->out_strings.data, header.str_len);
	pruning->failed |= out->failed || pruning->out_strings.failed;
	if (!pruning->failed)
		memcpy(out->data, &header, sizeof(header));
}

static bool find_sections(struct pruning *pruning, const char *data, size_t size)
{
	const struct btf_header *header = &pruning->header;
	size_t types, strings;

	if (size < sizeof(*header))
		return false;
	memcpy(&pruning->header, data, sizeof(*header));
	types = (size_t)header->hdr_len + header->type_off;
	strings = (size_t)header->hdr_len + header->str_off;
	if (header->magic != BTF_MAGIC || types % sizeof(__u32) ||
	    types + header->type_len > size || !header->str_len || strings + header->str_len > size)
		return false;
	pruning->types = data + types;
	pruning->strings = data + strings;
	return !pruning->strings[header->str_len - 1];
}

bool rt_btf_prune(struct rt_buffer *out, const void *data, size_t size, const struct btf *program)
{
	struct pruning pruning = { 0 };

	if (!find_sections(&pruning, data, size))
		return false;
	want_namesakes(&pruning, program);
	index_types(&pruning);
	find_roots(&pruning);
	write_kept(&pruning, out);
	rt_dict_free(&pruning.wanted);
	rt_dict_free(&pruning.kept);
	rt_vector_free(&pruning.offsets);
	rt_vector_free(&pruning.named);
	rt_buffer_free(&pruning.out_strings);
	return !pruning.failed;
}

/* Before Linux 6.16 it cannot be mapped, and is read a page at a time. */
static char *map_file(int fd, size_t size)
{
	char *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	ssize_t got = 1;

	if (data != MAP_FAILED)
		return data;
	data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
		    -1, 0);
	for (size_t done = 0; data != MAP_FAILED && done < size && got > 0; done += got)
		got = read(fd, data + done, size - done);
	if (got > 0)
		return data;
	munmap(data, size);
	return MAP_FAILED;
}

void rt_kernel_types_prune(int fd, const struct btf *program)
{
	struct rt_buffer pruned = { 0 };
	struct stat file;
	char *data = fstat(fd, &file) ? MAP_FAILED : map_file(fd, file.st_size);
	int copy = -1;

	if (data == MAP_FAILED)
		return;
	if (rt_btf_prune(&pruned, data, file.st_size, program))
		copy = rt_memory_file(pruned.size);
	if (copy >= 0 && !rt_write_all(copy, pruned.data, pruned.size))
		dup3(copy, fd, O_CLOEXEC);
	if (copy >= 0)
		close(copy);
	rt_buffer_free(&pruned);
	munmap(data, file.st_size);
}
