// SPDX-License-Identifier: MIT
/* A sorted array, cut into pages so that a change moves little of it. */
#include "user/base/symbols.h"

#include <errno.h>

#include "user/base/sorted.h"

#define FULL_PAGE 128

struct place {
	rt_symbol_list *page;
	size_t index;
};

/* Of the first symbol that ends above @address, or past the last. The store must have a page. */
static struct place locate(const struct rt_symbols *symbols, uint64_t address)
{
	rt_symbol_list *page = symbols->pages.items;

	page += rt_bisect(i, rt_count(&symbols->pages) - 1, rt_last(&page[i])->end > address);
	return (struct place){ page, rt_bisect(i, rt_count(page), page->items[i].end > address) };
}

const struct rt_symbol *rt_symbols_next(const struct rt_symbols *symbols, uint64_t address)
{
	struct place at;

	if (!symbols->count)
		return NULL;
	at = locate(symbols, address);
	return at.index < rt_count(at.page) ? &at.page->items[at.index] : NULL;
}

const struct rt_symbol *rt_symbols_find(const struct rt_symbols *symbols, uint64_t address)
{
	const struct rt_symbol *next = rt_symbols_next(symbols, address);

	return next && next->start <= address ? next : NULL;
}

static bool add_page(struct rt_symbols *symbols, size_t index, const struct rt_symbol *from,
		     size_t count)
{
	rt_symbol_list page = { 0 }, *place;

	rt_put(&page.bytes, from, count * sizeof(*from));
	place = page.bytes.failed ? NULL : rt_insert(&symbols->pages, index, 1);
	if (place)
		*place = page;
	else
		rt_vector_free(&page);
	return place;
}

/* Into a range that is clear. A page that cannot be split goes on growing. */
static int insert(struct rt_symbols *symbols, struct rt_symbol symbol)
{
	struct rt_symbol *room;
	struct place at;
	size_t number;

	if (!symbols->count) {
		symbols->count = add_page(symbols, 0, &symbol, 1);
		return symbols->count ? 0 : -ENOMEM;
	}
	at = locate(symbols, symbol.start);
	room = rt_insert(at.page, at.index, 1);
	if (!room)
		return -ENOMEM;
	*room = symbol;
	symbols->count++;
	number = at.page - symbols->pages.items;
	if (rt_count(at.page) > FULL_PAGE &&
	    add_page(symbols, number + 1, at.page->items + FULL_PAGE / 2,
		     rt_count(at.page) - FULL_PAGE / 2))
		rt_truncate(&symbols->pages.items[number], FULL_PAGE / 2);
	return 0;
}

/* A page that is mostly unused gives way to a copy, or a few lasting symbols would pin them all. */
static void remove_at(struct rt_symbols *symbols, struct place at)
{
	size_t number = at.page - symbols->pages.items;

	rt_remove(at.page, at.index, 1);
	symbols->count--;
	if (rt_count(at.page) &&
	    (at.page->bytes.size > at.page->bytes.capacity / 8 ||
	     !add_page(symbols, number + 1, at.page->items, rt_count(at.page))))
		return;
	rt_vector_free(&symbols->pages.items[number]);
	rt_remove(&symbols->pages, number, 1);
}

int rt_symbols_clear(struct rt_symbols *symbols, uint64_t start, uint64_t end)
{
	while (symbols->count && start < end) {
		struct place at = locate(symbols, start);
		struct rt_symbol *old = &at.page->items[at.index], tail;

		if (at.index == rt_count(at.page) || old->start >= end)
			break;
		tail = (struct rt_symbol){ end, old->end, { old->name } };
		if (old->start < start)
			old->end = start;
		else
			remove_at(symbols, at);
		if (tail.start < tail.end)
			return insert(symbols, tail);
	}
	return 0;
}

int rt_symbols_set(struct rt_symbols *symbols, struct rt_symbol symbol)
{
	if (symbol.start >= symbol.end)
		return 0;
	return rt_symbols_clear(symbols, symbol.start, symbol.end) ?: insert(symbols, symbol);
}

void rt_symbols_adopt(struct rt_symbols *symbols, rt_symbol_list *list)
{
	if (!rt_count(list) || !rt_push(&symbols->pages, *list))
		return;
	symbols->count = rt_count(list);
	*list = (rt_symbol_list){ 0 };
}

void rt_symbols_free(struct rt_symbols *symbols)
{
	rt_each(page, &symbols->pages)
		rt_vector_free(page);
	rt_vector_free(&symbols->pages);
	symbols->count = 0;
}
