// SPDX-License-Identifier: MIT
/* `ringtrace report --heap`. */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "nettrace/clr.h"
#include "user/tools/cli/report/report.h"
#include "user/trace/model/heaps.h"

static int by_bytes(const void *left, const void *right)
{
	const struct rt_heap_type *a = left, *b = right;

	return RT_ORDER(b->bytes, a->bytes) ?: RT_ORDER(b->objects, a->objects) ?:
						       RT_ORDER(a->id, b->id);
}

static void print_type(const struct rt_heaps *heaps, const struct rt_heap *heap,
		       const struct rt_heap_type *type)
{
	char spare[32];

	snprintf(spare, sizeof(spare), "type 0x%" PRIx64, type->id);
	rt_put_line(stdout, "%15s %6.1f%% %13s  %s", cli_count(type->bytes),
		    100 * (double)type->bytes / (double)MAX(heap->shown.bytes, 1),
		    cli_count(type->objects),
		    rt_heaps_type_name(heaps, heap->pid, type->id) ?: spare);
}

static void print_types(const struct rt_heaps *heaps, const struct rt_heap *heap, size_t rows)
{
	struct rt_heap_type *types = cli_allocated(rt_map_sorted(&heap->shown.types, by_bytes));
	size_t count = heap->shown.types.dict.count;

	printf("\n%15s %7s %13s  Type\n", "Bytes", "Share", "Objects");
	for (size_t i = 0; i < MIN(count, rows); i++)
		print_type(heaps, heap, &types[i]);
	cli_print_more(count, rows);
	free(types);
}

static void print_heap(const struct rt_heaps *heaps, const struct rt_heap *heap, size_t rows)
{
	const struct rt_heap_graph *graph = &heap->shown;

	printf("Process %" PRIu64 " at %.3f s: %s objects, %s bytes, %s references\n", heap->pid,
	       (double)graph->time / 1e9, cli_count(graph->objects), cli_count(graph->bytes),
	       cli_count(graph->references));
	if (heap->count > 1)
		printf("It has %s heap graphs; --from and --to choose another.\n",
		       cli_count(heap->count));
	if (!graph->whole)
		puts("This graph is incomplete: it was cut short, or events were lost.");
	print_types(heaps, heap, rows);
}

void cli_report_heap(struct rt_trace *trace, size_t rows)
{
	struct rt_heaps heaps = { 0 };
	bool any = false;

	rt_heaps_read(&heaps, trace);
	cli_line_hide();
	rt_map_each(heap, &heaps.processes) {
		if (!heap->count)
			continue;
		if (any)
			putchar('\n');
		print_heap(&heaps, heap, rows);
		any = true;
	}
	if (!any && rt_filter_is_set(&trace->filter) && !cli_range_missed(trace))
		puts("This trace has no heap graph that passes the filters.");
	else if (!any && !rt_filter_is_set(&trace->filter))
		puts("This trace has no heap graph. A session asks for one with --providers " NT_PROVIDER_CLR
		     ":0x1980001.");
	rt_heaps_free(&heaps);
}
