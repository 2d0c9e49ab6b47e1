// SPDX-License-Identifier: MIT
#include "user/profiler/symbols/symtab.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "user/base/numbers.h"

#define IN_FILE (1ull << 63)
#define USUAL_NAME 256

static void add(struct rt_symtab *symtab, uint64_t start, uint64_t size, uint64_t name)
{
	rt_push(&symtab->added, (struct rt_symbol){ start, start + MIN(size, ~start), { name } });
}

void rt_symtab_add(struct rt_symtab *symtab, uint64_t start, uint64_t size, const char *name)
{
	size_t place = symtab->names.size;

	rt_put(&symtab->names, name, strnlen(name, RT_SYMBOL_NAME_SIZE - 1));
	rt_put_uint(&symtab->names, 0, 1);
	if (!symtab->names.failed)
		add(symtab, start, size, place);
}

bool rt_symtab_use_file(struct rt_symtab *symtab, int fd, uint64_t offset, uint64_t size)
{
	struct stat status;

	if (symtab->file.size || !size || fstat(fd, &status))
		return false;
	symtab->file.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (symtab->file.fd < 0)
		return false;
	symtab->file.offset = offset;
	symtab->file.size = size;
	symtab->file.modified = status.st_mtim;
	/* Names are read on the flusher's thread, which should not wait for the disk. */
	posix_fadvise(fd, (off_t)offset, (off_t)size, POSIX_FADV_WILLNEED);
	return true;
}

void rt_symtab_add_in_file(struct rt_symtab *symtab, uint64_t start, uint64_t size, uint32_t name)
{
	if (name && name < symtab->file.size)
		add(symtab, start, size, IN_FILE | name);
}

/* The result may lie in @spare. It is empty if the file has changed. */
static const char *text_of(const struct rt_symtab *symtab, uint64_t name,
			   char spare[RT_SYMBOL_NAME_SIZE])
{
	off_t offset = (off_t)(symtab->file.offset + (name - IN_FILE));
	struct stat status;
	ssize_t length;

	if (name < IN_FILE)
		return (const char *)symtab->names.data + name;
	length = pread(symtab->file.fd, spare, USUAL_NAME, offset);
	if (length == USUAL_NAME && !memchr(spare, '\0', USUAL_NAME))
		length = pread(symtab->file.fd, spare, RT_SYMBOL_NAME_SIZE - 1, offset);
	if (length < 0 || fstat(symtab->file.fd, &status) ||
	    memcmp(&status.st_mtim, &symtab->file.modified, sizeof(status.st_mtim)) != 0)
		return "";
	spare[length] = '\0';
	spare[strcspn(spare, "@")] = '\0';
	return spare;
}

/* Of the aliases __libc_malloc and malloc, the second is the one that people know. */
static int compare_aliases(const char *a, const char *b)
{
	int order = (int)strspn(a, "_") - (int)strspn(b, "_");

	if (!order)
		order = (int)strlen(a) - (int)strlen(b);
	return order ? order : strcmp(a, b);
}

static int compare_symbols(const void *left, const void *right)
{
	const struct rt_symbol *a = left, *b = right;

	return RT_ORDER(a->start, b->start);
}

/* qsort() takes as much memory again, and the kernel's are in order up to its modules. */
static void sort(struct rt_symbol *all, size_t count)
{
	size_t first = 0;

	while (first + 1 < count && all[first].start <= all[first + 1].start)
		first++;
	for (size_t i = first + 1; i < count; i++)
		while (first && all[first - 1].start > all[i].start)
			first--;
	if (count)
		qsort(all + first, count - first, sizeof(*all), compare_symbols);
}

static bool is_plainer(const struct rt_symtab *symtab, const struct rt_symbol *a,
		       const struct rt_symbol *b)
{
	char spares[2][RT_SYMBOL_NAME_SIZE];

	return a->end > a->start && compare_aliases(text_of(symtab, a->name, spares[0]),
						    text_of(symtab, b->name, spares[1])) < 0;
}

void rt_symtab_finish(struct rt_symtab *symtab)
{
	struct rt_symbol *all = symtab->added.items, *kept = all;
	size_t count = rt_count(&symtab->added);

	sort(all, count);
	for (size_t i = 0; i < count;) {
		*kept = all[i];
		while (++i < count && all[i].start == kept->start)
			if (kept->end == kept->start || is_plainer(symtab, &all[i], kept))
				*kept = all[i];
		if (i < count)
			kept->end = MIN(kept->end, all[i].start);
		kept += kept->end > kept->start;
	}
	rt_truncate(&symtab->added, kept - all);
	rt_symbols_adopt(&symtab->set.symbols, &symtab->added);
}

bool rt_symtab_describe(const struct rt_symbol_set *set, uint64_t name, uint64_t address,
			struct rt_frame *frame)
{
	(void)address;
	return rt_frame_name(frame, text_of((const struct rt_symtab *)set, name, frame->spare));
}

void rt_symtab_free(struct rt_symbol_set *set)
{
	struct rt_symtab *symtab = (struct rt_symtab *)set;

	rt_vector_free(&symtab->added);
	rt_buffer_free(&symtab->names);
	if (symtab->file.size)
		close(symtab->file.fd);
}
