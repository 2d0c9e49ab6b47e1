// SPDX-License-Identifier: MIT
#include "user/profiler/symbols/symbols.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define IN_FILE (1U << 31)
#define USUAL_NAME 256

static size_t symbol_count(const struct rt_symbols *symbols)
{
	return symbols->entries.size / sizeof(struct rt_symbol);
}

static struct rt_symbol *symbol_at(const struct rt_symbols *symbols, size_t index)
{
	return (struct rt_symbol *)symbols->entries.data + index;
}

void rt_symbols_add(struct rt_symbols *symbols, uint64_t start, uint64_t size, const char *name)
{
	struct rt_symbol symbol = { start, MIN(size, UINT32_MAX), symbols->names.size };

	if (symbols->names.size >= IN_FILE)
		return;
	rt_put(&symbols->names, name, strnlen(name, RT_SYMBOL_NAME_SIZE - 1));
	rt_put_uint(&symbols->names, 0, 1);
	if (!symbols->names.failed)
		rt_put(&symbols->entries, &symbol, sizeof(symbol));
}

bool rt_symbols_use_file(struct rt_symbols *symbols, int fd, uint64_t offset, uint64_t size)
{
	struct stat status;

	if (symbols->file.size || !size || fstat(fd, &status))
		return false;
	symbols->file.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (symbols->file.fd < 0)
		return false;
	symbols->file.offset = offset;
	symbols->file.size = MIN(size, IN_FILE);
	symbols->file.modified = status.st_mtim;
	/* Names are read on the flusher's thread, which should not wait for the disk. */
	posix_fadvise(fd, (off_t)offset, (off_t)size, POSIX_FADV_WILLNEED);
	return true;
}

void rt_symbols_add_in_file(struct rt_symbols *symbols, uint64_t start, uint64_t size,
			    uint32_t name)
{
	struct rt_symbol symbol = { start, MIN(size, UINT32_MAX), IN_FILE | name };

	if (name && name < symbols->file.size)
		rt_put(&symbols->entries, &symbol, sizeof(symbol));
}

const char *rt_symbols_name(const struct rt_symbols *symbols, uint32_t name,
			    char spare[RT_SYMBOL_NAME_SIZE])
{
	off_t offset = (off_t)(symbols->file.offset + (name - IN_FILE));
	struct stat status;
	ssize_t length;

	if (name < IN_FILE)
		return (const char *)symbols->names.data + name;
	length = pread(symbols->file.fd, spare, USUAL_NAME, offset);
	if (length == USUAL_NAME && !memchr(spare, '\0', USUAL_NAME))
		length = pread(symbols->file.fd, spare, RT_SYMBOL_NAME_SIZE - 1, offset);
	if (length < 0 || fstat(symbols->file.fd, &status) ||
	    memcmp(&status.st_mtim, &symbols->file.modified, sizeof(status.st_mtim)) != 0)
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

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return !a->size - !b->size;
}

static bool is_plainer(const struct rt_symbols *symbols, const struct rt_symbol *a,
		       const struct rt_symbol *b)
{
	char spares[2][RT_SYMBOL_NAME_SIZE];

	return a->size && compare_aliases(rt_symbols_name(symbols, a->name, spares[0]),
					  rt_symbols_name(symbols, b->name, spares[1])) < 0;
}

void rt_symbols_finish(struct rt_symbols *symbols)
{
	struct rt_symbol *all = (struct rt_symbol *)symbols->entries.data, *last = all;
	size_t count = symbol_count(symbols);

	if (!count)
		return;
	qsort(all, count, sizeof(*all), compare_symbols);
	for (size_t i = 1; i < count; i++) {
		if (all[i].start != last->start) {
			last->size = MIN(last->size, all[i].start - last->start);
			*++last = all[i];
		} else if (is_plainer(symbols, &all[i], last)) {
			*last = all[i];
		}
	}
	symbols->entries.size = (last + 1 - all) * sizeof(*all);
}

/* How many start at or before @offset. */
static size_t count_up_to(const struct rt_symbols *symbols, uint64_t offset)
{
	size_t low = 0, high = symbol_count(symbols);

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (symbol_at(symbols, middle)->start <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct rt_symbol *rt_symbols_find(const struct rt_symbols *symbols, uint64_t offset)
{
	size_t count = count_up_to(symbols, offset);
	const struct rt_symbol *last = count ? symbol_at(symbols, count - 1) : NULL;

	return last && offset - last->start < last->size ? last : NULL;
}

void rt_symbols_stretch(const struct rt_symbols *symbols, uint64_t offset, uint64_t *start,
			uint64_t *end)
{
	size_t count = count_up_to(symbols, offset);
	const struct rt_symbol *last = count ? symbol_at(symbols, count - 1) : NULL;

	*start = last ? last->start + (offset - last->start < last->size ? 0 : last->size) : 0;
	*end = count < symbol_count(symbols) ? symbol_at(symbols, count)->start : UINT64_MAX;
}

void rt_symbols_free(struct rt_symbols *symbols)
{
	rt_buffer_free(&symbols->entries);
	rt_buffer_free(&symbols->names);
	if (symbols->file.size)
		close(symbols->file.fd);
	*symbols = (struct rt_symbols){ 0 };
}
