// SPDX-License-Identifier: MIT
/* Folded stacks: "process;outermost;...;innermost WEIGHT", sorted. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "user/trace/export/export.h"
#include "user/trace/model/text.h"

struct line {
	char *text;
	uint64_t weight;
};

/* The format has no way to escape its separator. */
static void put_name(struct rt_buffer *line, const char *name)
{
	size_t start = line->size;

	rt_put(line, name, strlen(name));
	for (size_t i = start; i < line->size; i++)
		if (line->data[i] == ';')
			line->data[i] = ':';
}

static struct line fold(const struct rt_profile *profile, struct rt_profile_stack stack)
{
	struct rt_buffer line = { 0 };

	put_name(&line, stack.process);
	while (stack.depth--) {
		struct rt_function function =
			rt_profile_function(profile, stack.functions[stack.depth]);

		rt_put_uint(&line, ';', 1);
		put_name(&line, function.name);
		if (function.kind == RT_FRAME_KERNEL)
			put_name(&line, "_[k]");
		else if (function.inlined)
			put_name(&line, "_[i]");
	}
	rt_put_uint(&line, '\0', 1);
	if (line.failed)
		rt_buffer_free(&line);
	return (struct line){ (char *)line.data, rt_profile_figure(profile, stack.weight) };
}

static int by_text(const void *a, const void *b)
{
	return strcmp(((const struct line *)a)->text, ((const struct line *)b)->text);
}

static void put_lines(FILE *out, struct line *lines, uint32_t count)
{
	qsort(lines, count, sizeof(*lines), by_text);
	for (uint32_t i = 0; i < count; i++) {
		/* Functions of one name in different modules fold into one line. */
		if (i + 1 < count && !by_text(&lines[i], &lines[i + 1])) {
			lines[i + 1].weight += lines[i].weight;
		} else {
			rt_put_text(out, lines[i].text);
			fprintf(out, " %" PRIu64 "\n", lines[i].weight);
		}
	}
}

int rt_export_folded(FILE *out, const struct rt_conversion *conversion)
{
	struct rt_profile *profile = conversion->profile;
	struct line *lines;
	uint32_t count;
	int err = 0;

	rt_profile_read(profile, conversion->trace);
	lines = calloc(rt_count(&profile->rows) + 1, sizeof(*lines));
	if (!lines)
		return -ENOMEM;
	for (count = 0; !err && count < rt_count(&profile->rows); count++) {
		lines[count] = fold(profile, rt_profile_stack(profile, count));
		err = lines[count].text ? 0 : -ENOMEM;
	}
	if (!err)
		put_lines(out, lines, count);
	while (count)
		free(lines[--count].text);
	free(lines);
	return err;
}
