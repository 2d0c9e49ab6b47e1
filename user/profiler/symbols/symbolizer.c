// SPDX-License-Identifier: MIT
#include "user/profiler/symbols/symbolizer.h"

#include <sys/param.h>

/* Our reader knows the markers, but stock tools need symbols for them. */
static void load_markers(struct rt_symbol_set *set, const struct rt_module *module)
{
	(void)module;
	for (uint64_t address = 0; address < RT_MARKERS_END; address++)
		if (rt_marker_name(address))
			rt_symbols_set(&set->symbols,
				       (struct rt_symbol){ address, address + 1, { address } });
}

static bool describe_marker(const struct rt_symbol_set *set, uint64_t name, uint64_t address,
			    struct rt_frame *frame)
{
	(void)set, (void)address;
	return rt_frame_name(frame, rt_marker_name(name));
}

static const struct rt_symbol_provider markers = { RT_FRAME_MARKER, sizeof(struct rt_symbol_set),
						   .load = load_markers,
						   .describe = describe_marker };

/* Where two have a symbol at an address, the earlier one names it. */
static const struct rt_symbol_provider *const providers[] = {
	&rt_elf_provider,      &rt_dwarf_provider, &rt_kernel_provider,
	&rt_perf_map_provider, &markers,	   NULL,
};

/* The provider's set in a list, where it is added if need be. NULL if memory ran out. */
static struct rt_symbol_set *set_of(struct rt_symbol_set **link,
				    const struct rt_symbol_provider *provider)
{
	while (*link && (*link)->provider != provider)
		link = &(*link)->next;
	if (!*link && (*link = calloc(1, provider->size)))
		(*link)->provider = provider;
	return *link;
}

void rt_symbol_sets_free(struct rt_symbol_set *first)
{
	for (struct rt_symbol_set *set; (set = first); free(set)) {
		first = set->next;
		if (set->provider->free)
			set->provider->free(set);
		rt_symbols_free(&set->symbols);
	}
}

void rt_symbolizer_load(struct rt_module *module)
{
	struct rt_symbol_set *set;

	for (size_t i = 0; providers[i]; i++)
		if (providers[i]->load && providers[i]->kind == module->kind &&
		    (set = set_of(&module->sets, providers[i])))
			providers[i]->load(set, module);
}

bool rt_symbolizer_prepare(struct rt_process *process, const struct rt_stack *stack, uint64_t time)
{
	const struct rt_mapping *last = NULL;
	struct rt_symbol_set *set;
	unsigned kinds = 0;
	bool ready = true;

	for (uint32_t i = 0; i < stack->depth; i++) {
		if (!stack->mappings[i] || stack->mappings[i] == last)
			continue;
		last = stack->mappings[i];
		kinds |= 1u << last->module->kind;
		ready &= rt_module_request(last->module);
	}
	for (size_t i = 0; providers[i]; i++)
		if (providers[i]->update && kinds >> providers[i]->kind & 1 &&
		    (set = set_of(&process->sets, providers[i])))
			ready &= providers[i]->update(set, process, time);
	return ready;
}

/* @bias is what an address has more than its place in these sets. */
static bool search(const struct rt_symbol_set *set, uint64_t bias, const struct rt_mapping *mapping,
		   uint64_t address, struct rt_match *match)
{
	for (; set; set = set->next) {
		const struct rt_symbol *found =
			set->provider->kind == mapping->module->kind
				? rt_symbols_find(&set->symbols, address - bias)
				: NULL;

		if (found) {
			*match = (struct rt_match){ *found, set };
			match->symbol.start = MAX(found->start, mapping->start - bias) + bias;
			match->symbol.end = MIN(found->end, mapping->end - bias) + bias;
			return true;
		}
	}
	return false;
}

bool rt_symbolizer_find(const struct rt_process *process, const struct rt_mapping *mapping,
			uint64_t address, struct rt_match *match)
{
	return search(mapping->module->sets, mapping->start - mapping->offset, mapping, address,
		      match) ||
	       search(process->sets, 0, mapping, address, match);
}
