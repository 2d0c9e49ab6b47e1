// SPDX-License-Identifier: MIT
#include "user/profiler/symbols.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static size_t symbol_count(const struct rt_symbols *symbols)
{
	return symbols->entries.size / sizeof(struct rt_symbol);
}

void rt_symbols_add(struct rt_symbols *symbols, uint64_t start, uint64_t size, const char *name)
{
	struct rt_symbol symbol = { start, MIN(size, UINT32_MAX), symbols->names.size };

	if (symbols->names.size > UINT32_MAX)
		return;
	nt_put(&symbols->names, name, strnlen(name, NT_MAX_ELEMENTS));
	nt_put_uint(&symbols->names, 0, 1);
	if (!symbols->names.failed)
		nt_put(&symbols->entries, &symbol, sizeof(symbol));
}

/* Of the aliases __libc_malloc and malloc, the second is the one that people know. */
static int compare_aliases(const char *a, const char *b)
{
	int order = (int)strspn(a, "_") - (int)strspn(b, "_");

	if (!order)
		order = (int)strlen(a) - (int)strlen(b);
	return order ? order : strcmp(a, b);
}

static int compare_symbols(const void *left, const void *right, void *symbols)
{
	const struct rt_symbol *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	if (!a->size != !b->size)
		return a->size ? -1 : 1;
	return compare_aliases(rt_symbol_name(symbols, a), rt_symbol_name(symbols, b));
}

void rt_symbols_finish(struct rt_symbols *symbols)
{
	struct rt_symbol *all = (struct rt_symbol *)symbols->entries.data, *last = all;
	size_t count = symbol_count(symbols);

	if (!count)
		return;
	qsort_r(all, count, sizeof(*all), compare_symbols, symbols);
	for (size_t i = 1; i < count; i++) {
		if (all[i].start == last->start)
			continue;
		last->size = MIN(last->size, all[i].start - last->start);
		*++last = all[i];
	}
	symbols->entries.size = (last + 1 - all) * sizeof(*all);
}

static int compare_offset(const void *key, const void *entry)
{
	const struct rt_symbol *symbol = entry;
	uint64_t offset = *(const uint64_t *)key;

	return offset < symbol->start ? -1 : offset - symbol->start >= symbol->size;
}

const struct rt_symbol *rt_symbols_find(const struct rt_symbols *symbols, uint64_t offset)
{
	if (!symbol_count(symbols))
		return NULL;
	return bsearch(&offset, symbols->entries.data, symbol_count(symbols),
		       sizeof(struct rt_symbol), compare_offset);
}

void rt_symbols_free(struct rt_symbols *symbols)
{
	nt_buffer_free(&symbols->entries);
	nt_buffer_free(&symbols->names);
}
