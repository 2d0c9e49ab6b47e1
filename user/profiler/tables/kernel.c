// SPDX-License-Identifier: MIT
#include "user/profiler/tables/kernel.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "user/base/system.h"

struct rt_unwind_row *rt_kernel_tables_add(struct rt_kernel_tables *kernel,
					   struct rt_table_handle table,
					   const struct rt_unwind_row *rows)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE | BPF_F_INNER_MAP);
	int map = bpf_map_create(BPF_MAP_TYPE_ARRAY, "ringtrace_rows", sizeof(__u32), sizeof(*rows),
				 table.count, &options);
	size_t size = table.count * sizeof(*rows);
	void *copy;

	if (map < 0)
		return NULL;
	copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, map, 0);
	if (copy == MAP_FAILED) {
		close(map);
		return NULL;
	}
	/* A child of the program must not keep the map alive. */
	madvise(copy, size, MADV_DONTFORK);
	memcpy(copy, rows, size);
	if (kernel->waiting == RT_TABLES_PER_COMMIT)
		rt_kernel_tables_commit(kernel);
	kernel->ids[kernel->waiting] = table.id;
	kernel->maps[kernel->waiting++] = map;
	return copy;
}

void rt_kernel_tables_commit(struct rt_kernel_tables *kernel)
{
	__u32 count = kernel->waiting;

	/* A table that the kernel does not take costs copies, and no more. */
	if (count)
		bpf_map_update_batch(kernel->tables, kernel->ids, kernel->maps, &count, NULL);
	while (kernel->waiting)
		close(kernel->maps[--kernel->waiting]);
}

void rt_kernel_tables_remove(struct rt_kernel_tables *kernel, struct rt_table_handle table)
{
	rt_kernel_tables_commit(kernel);
	bpf_map_delete_elem(kernel->tables, &table.id);
}

static int run_binder(const struct rt_kernel_tables *kernel, struct rt_table_binding binding)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &binding, .ctx_size_in = sizeof(binding));

	return bpf_prog_test_run_opts(kernel->binder, &run) ?: (int)run.retval;
}

/* The program looks at our mapping as it will at any other, whatever a file system pretends. */
int rt_kernel_tables_bind(const struct rt_kernel_tables *kernel, struct rt_table_handle table,
			  const struct rt_elf_summary *summary, int fd)
{
	struct rt_table_binding binding = {
		getauxval(AT_SYSINFO_EHDR),
		.code = { table, .start = summary->code_offset,
			  .end = summary->code_end ?: UINT64_MAX },
	};
	void *page;
	int err;

	if (fd < 0)
		return run_binder(kernel, binding);
	page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
	if (page == MAP_FAILED)
		return -errno;
	binding.address = (uintptr_t)page;
	err = run_binder(kernel, binding);
	munmap(page, 1);
	return err;
}

int rt_kernel_tables_bind_area(const struct rt_kernel_tables *kernel, struct rt_table_handle table,
			       const struct rt_mapping *mapping, const struct rt_image *image)
{
	struct rt_table_binding binding = {
		.area = mapping->area,
		.image = *image,
		.code = { table, .bias = mapping->start - mapping->offset },
	};

	return run_binder(kernel, binding);
}

bool rt_kernel_tables_work(const struct rt_kernel_tables *kernel)
{
	struct rt_table_binding none = { .address = (uintptr_t)&none };

	/* It must find our stack, and no file there. The tree may be changing as it looks. */
	for (int tries = 0; tries < 3; tries++)
		if (run_binder(kernel, none) == -ENOENT)
			return true;
	return false;
}

uint64_t rt_kernel_tables_used(const struct rt_kernel_tables *kernel, struct rt_table_handle table)
{
	__u32 second = __atomic_load_n(&kernel->used[table.id % RT_MAX_TABLES], __ATOMIC_RELAXED);

	return (second + 1) * RT_SECOND + kernel->time_offset;
}
