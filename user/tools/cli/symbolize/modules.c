// SPDX-License-Identifier: MIT
#include "user/tools/cli/symbolize/modules.h"

#include "user/tools/cli/cli.h"

#define SEEN_BITS 14
#define MIN_SORTED 1024

/* An address that was looked up, and all else that the answer depends on. */
struct seen {
	uint64_t address, pid, version;
};

static int compare_offsets(const void *a, const void *b)
{
	return RT_ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void sort_offsets(cli_offsets *offsets)
{
	size_t kept = 0;

	rt_sort(offsets, compare_offsets);
	rt_each(offset, offsets)
		if (!kept || *offset != offsets->items[kept - 1])
			offsets->items[kept++] = *offset;
	rt_truncate(offsets, kept);
}

/* Repeats are dropped whenever the list is full, so it grows only with the distinct offsets. */
static void add_offset(cli_offsets *offsets, uint64_t offset)
{
	struct rt_buffer *bytes = &offsets->bytes;

	if (rt_count(offsets) >= MIN_SORTED && bytes->capacity - bytes->size < sizeof(offset)) {
		sort_offsets(offsets);
		rt_buffer_reserve(bytes, bytes->size);
	}
	*(uint64_t *)cli_allocated(rt_extend(offsets, 1)) = offset;
}

static struct cli_module *module_of(struct cli_modules *modules,
				    const struct rt_frame_mapping *mapping)
{
	char *key;
	int size = asprintf(&key, "%s%c%s", mapping->build_id, 0, mapping->path);
	struct cli_module **module =
		cli_allocated(size < 0 ? NULL : rt_map_put(&modules->all, key, size));

	if (*module) {
		free(key);
		return *module;
	}
	*module = cli_allocated(malloc(sizeof(**module)));
	**module = (struct cli_module){ strchr(key, 0) + 1, key, .bias = mapping->bias };
	return *module;
}

/* NULL if @frame is not of an ELF file, or if its use is new and not to be made. */
static struct cli_use *use_of(struct cli_modules *modules, const struct rt_input *input,
			      uint64_t pid, const struct rt_frame *frame, bool make)
{
	struct cli_module *module;
	struct cli_use *use;

	if (frame->kind != RT_FRAME_NATIVE || !*frame->mapping.path)
		return NULL;
	module = module_of(modules, &frame->mapping);
	uint64_t key[] = { input->index, pid, frame->mapping.start, (uintptr_t)module };

	if (!make)
		return rt_map_find(&modules->uses, key, sizeof(key));
	use = cli_allocated(rt_map_put(&modules->uses, key, sizeof(key)));
	use->module = module;
	return use;
}

const struct cli_use *cli_modules_use(struct cli_modules *modules, const struct rt_input *input,
				      uint64_t pid, uint64_t address)
{
	struct rt_frame frame;

	rt_names_frame(&input->names, pid, address, &frame);
	return use_of(modules, input, pid, &frame, false);
}

static void take_address(struct cli_modules *modules, const struct rt_input *input, uint64_t pid,
			 uint64_t address)
{
	struct rt_frame frame;
	struct cli_use *use;

	rt_names_frame(&input->names, pid, address, &frame);
	use = use_of(modules, input, pid, &frame, true);
	if (!use)
		return;
	add_offset(&use->module->offsets, frame.offset);
	if (!frame.named) {
		add_offset(&use->unnamed, frame.offset);
		add_offset(&use->module->unnamed, frame.offset);
	} else if (!*use->module->build_id) {
		*(uint64_t *)cli_allocated(rt_map_put(&use->module->names, &frame.offset, 8)) =
			cli_name_hash(rt_frame_function(&frame));
	}
	if (frame.count == 1 && frame.locations->line && !frame.locations->function_line)
		rt_dict_intern(&use->module->bare, &frame.offset, sizeof(frame.offset));
	use->module->lacks_lines |= frame.unresolved;
	use->module->has_lines |= frame.locations->line != 0;
}

static void take_stack(struct cli_modules *modules, const struct rt_input *input,
		       const struct nt_read_event *event, struct seen *seen)
{
	struct seen now = { 0, event->thread->pid,
			    rt_names_version(&input->names, event->thread->pid) };

	for (size_t i = 0; i < event->stack->depth; i++) {
		struct seen *slot;

		now.address = event->stack->frames[i];
		slot = &seen[(now.address + (now.pid << 32)) * 0x9e3779b97f4a7c15 >>
			     (64 - SEEN_BITS)];
		if (memcmp(slot, &now, sizeof(now)) != 0)
			take_address(modules, input, now.pid, now.address);
		*slot = now;
	}
}

/* An input that cannot be read to its end is told of by the pass that copies it. */
static int survey(struct cli_modules *modules, struct rt_input *input)
{
	struct seen *seen = cli_allocated(calloc(1 << SEEN_BITS, sizeof(*seen)));
	int err = rt_names_look_ahead(&input->names, input->source, &input->header);

	for (const struct nt_read_event *event; !err && (event = nt_reader_next(input->reader));) {
		if (event->schema->naming)
			err = rt_names_learn(&input->names, event);
		if (event->stack->depth)
			take_stack(modules, input, event, seen);
	}
	free(seen);
	return err;
}

int cli_modules_survey(struct cli_modules *modules, const struct rt_trace *trace)
{
	for (size_t i = 0; i < trace->input_count; i++) {
		struct rt_input *again;
		int err = rt_input_again(trace->inputs[i], &again);

		if (!err && rt_input_open(again))
			err = survey(modules, again);
		rt_input_free(again);
		if (err)
			return cli_fail("%s: cannot look ahead for its addresses: %s",
					trace->inputs[i]->name, strerror(-err));
	}
	rt_map_each(module, &modules->all) {
		sort_offsets(&(*module)->offsets);
		sort_offsets(&(*module)->unnamed);
		(*module)->lacks_lines |= !(*module)->has_lines;
	}
	rt_map_each(use, &modules->uses)
		sort_offsets(&use->unnamed);
	return CLI_OK;
}

static void free_module(struct cli_module *module)
{
	rt_each(text, &module->texts)
		free(*text);
	rt_vector_free(&module->texts);
	rt_vector_free(&module->offsets);
	rt_vector_free(&module->unnamed);
	rt_dict_free(&module->bare);
	rt_dict_free(&module->names.dict);
	rt_symbols_free(&module->functions);
	rt_buffer_free(&module->rows);
	free((char *)module->build_id);
	free(module);
}

void cli_modules_free(struct cli_modules *modules)
{
	rt_map_each(module, &modules->all)
		free_module(*module);
	rt_map_each(use, &modules->uses)
		rt_vector_free(&use->unnamed);
	rt_dict_free(&modules->all.dict);
	rt_dict_free(&modules->uses.dict);
}
