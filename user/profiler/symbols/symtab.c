// SPDX-License-Identifier: MIT
#include "user/profiler/symbols/symtab.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "user/base/numbers.h"

/* The upper bits of a name say what the rest is. Without these, it is a place in @names. */
#define IN_FILE (1ull << 63)
#define STUB (1ull << 62)     /* the start of its target */
#define NAMELESS (1ull << 61) /* its own start */
#define PLACE (RT_SIZE_GUESSED - 1)

#define USUAL_NAME 256

static struct rt_symbol *add(struct rt_symtab *symtab, uint64_t start, uint64_t size, uint64_t name)
{
	struct rt_symbol symbol = { start, start + MIN(size, ~start), { name } };

	return rt_push(&symtab->added, symbol) ? rt_last(&symtab->added) : NULL;
}

struct rt_symbol *rt_symtab_add(struct rt_symtab *symtab, uint64_t start, uint64_t size,
				const char *name)
{
	size_t place = symtab->names.size;

	rt_put(&symtab->names, name, strnlen(name, RT_SYMBOL_NAME_SIZE - 1));
	rt_put_uint(&symtab->names, 0, 1);
	return symtab->names.failed ? NULL : add(symtab, start, size, place);
}

void rt_symtab_add_nameless(struct rt_symtab *symtab, uint64_t start, uint64_t size)
{
	add(symtab, start, size, NAMELESS | (start & PLACE));
}

void rt_symtab_add_stub(struct rt_symtab *symtab, uint64_t start, uint64_t size, uint64_t target)
{
	add(symtab, start, size, STUB | (target & PLACE));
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

struct rt_symbol *rt_symtab_add_in_file(struct rt_symtab *symtab, uint64_t start, uint64_t size,
					uint32_t name)
{
	return name && name < symtab->file.size ? add(symtab, start, size, IN_FILE | name) : NULL;
}

/* The result may lie in @spare. */
static const char *text_of(const struct rt_symtab *symtab, uint64_t name,
			   char spare[RT_SYMBOL_NAME_SIZE])
{
	off_t offset = (off_t)(symtab->file.offset + (name & PLACE));
	ssize_t length;

	if (name & (NAMELESS | STUB)) {
		snprintf(spare, RT_SYMBOL_NAME_SIZE, "%s+0x%" PRIx64, symtab->module,
			 (uint64_t)(name & PLACE));
		return spare;
	}
	if (!(name & IN_FILE))
		return (const char *)symtab->names.data + (name & PLACE);
	length = pread(symtab->file.fd, spare, USUAL_NAME, offset);
	if (length == USUAL_NAME && !memchr(spare, '\0', USUAL_NAME))
		length = pread(symtab->file.fd, spare, RT_SYMBOL_NAME_SIZE - 1, offset);
	if (length < 0)
		return "";
	spare[length] = '\0';
	spare[strcspn(spare, "@")] = '\0';
	return spare;
}

/* It is empty if the file has changed. */
static const char *checked_text_of(const struct rt_symtab *symtab, uint64_t name,
				   char spare[RT_SYMBOL_NAME_SIZE])
{
	const char *text = text_of(symtab, name, spare);
	struct stat status;

	if (name & IN_FILE &&
	    (fstat(symtab->file.fd, &status) ||
	     memcmp(&status.st_mtim, &symtab->file.modified, sizeof(status.st_mtim)) != 0))
		return "";
	return text;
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

/* The more that we had to guess, the higher. */
static uint64_t doubt(const struct rt_symbol *symbol)
{
	return symbol->name & (NAMELESS | RT_SIZE_GUESSED);
}

static bool is_better(const struct rt_symtab *symtab, const struct rt_symbol *a,
		      const struct rt_symbol *b)
{
	char spares[2][RT_SYMBOL_NAME_SIZE];

	if (a->end == a->start || b->end == b->start)
		return b->end == b->start;
	if (doubt(a) != doubt(b))
		return doubt(a) < doubt(b);
	return compare_aliases(text_of(symtab, a->name, spares[0]),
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
			if (is_better(symtab, &all[i], kept))
				*kept = all[i];
		while (i < count && all[i].start < kept->end && doubt(&all[i]) > doubt(kept))
			i++;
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
	const struct rt_symtab *symtab = (const struct rt_symtab *)set;
	const struct rt_symbol *target;
	char spare[RT_SYMBOL_NAME_SIZE];
	const char *text = "";

	(void)address;
	if (!(name & STUB))
		return rt_frame_name(frame, checked_text_of(symtab, name, frame->spare));
	target = rt_symbols_find(&set->symbols, name & PLACE);
	if (target && target->start == (name & PLACE) && !(target->name & (NAMELESS | STUB)))
		text = checked_text_of(symtab, target->name, spare);
	snprintf(frame->spare, sizeof(frame->spare), "%.1024s" RT_STUB_SUFFIX, text);
	return rt_frame_name(frame, *text ? frame->spare : "");
}

void rt_symtab_free(struct rt_symbol_set *set)
{
	struct rt_symtab *symtab = (struct rt_symtab *)set;

	rt_vector_free(&symtab->added);
	rt_buffer_free(&symtab->names);
	if (symtab->file.size)
		close(symtab->file.fd);
}
