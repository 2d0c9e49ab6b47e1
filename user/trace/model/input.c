// SPDX-License-Identifier: MIT
#include "user/trace/model/input.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "user/base/strings.h"
#include "user/trace/model/trace.h"

#define MAX_GAPS 1024 /* more are added to the last */

struct rt_input *rt_input_new(const char *path)
{
	struct rt_input *input = calloc(1, sizeof(*input));
	bool piped = !strcmp(path, "-");

	if (!input)
		return NULL;
	input->piped = piped;
	input->range = (struct nt_range){ INT64_MIN, INT64_MAX };
	input->first_gap = INT64_MAX;
	input->name = strdup(piped ? "standard input" : path);
	if (input->name && rt_buffer_reserve(&input->gaps.bytes, sizeof(struct rt_gap)))
		return input;
	rt_input_free(input);
	return NULL;
}

int rt_input_again(const struct rt_input *input, struct rt_input **again)
{
	struct rt_input *copy = *again = rt_input_new(input->piped ? "-" : input->name);

	if (!copy)
		return -ENOMEM;
	copy->index = input->index;
	copy->offset = input->offset;
	copy->size = input->size;
	copy->header = input->header;
	copy->status = input->status;
	return input->source ? rt_source_reopen(input->source, &copy->source) : 0;
}

void rt_input_free(struct rt_input *input)
{
	if (!input)
		return;
	rt_input_close(input);
	rt_vector_free(&input->gaps);
	free(input->keys);
	free(input->name);
	free(input);
}

static ssize_t read_input(void *context, void *data, size_t size)
{
	const struct rt_input *input = context;

	if (input->trace && input->trace->before_read)
		input->trace->before_read(input->trace, input);
	return rt_source_read(input->source, data, size);
}

static bool earlier(const struct rt_gap *a, const struct rt_gap *b)
{
	return a->time < b->time;
}

/* There is always room for one, so that no loss goes uncounted for want of memory. */
static void note_gap(void *context, int64_t time, uint64_t count)
{
	struct rt_input *input = context;

	if (time < input->range.from || time > input->range.to)
		return;
	if (rt_count(&input->gaps) == MAX_GAPS ||
	    !rt_pqueue_push(&input->gaps, earlier, { time, count }))
		rt_last(&input->gaps)->count += count;
	input->first_gap = input->gaps.items->time;
}

uint64_t rt_input_take_loss(struct rt_input *input, int64_t time)
{
	uint64_t lost = 0;

	while (rt_count(&input->gaps) && input->gaps.items->time <= time)
		lost += rt_pqueue_pop(&input->gaps, earlier).count;
	input->first_gap = rt_count(&input->gaps) ? input->gaps.items->time : INT64_MAX;
	return lost;
}

bool rt_input_refuse(struct rt_input *input, const char *what, int error)
{
	rt_input_close(input);
	input->status = (struct nt_read_status){ .ending = NT_REFUSED, .error = error };
	snprintf(input->status.cause, sizeof(input->status.cause), "%s%s%s", what,
		 *what ? ": " : "", strerror(-error));
	return false;
}

static bool keep_header(struct rt_input *input)
{
	const struct nt_read_header *header = nt_reader_header(input->reader);
	size_t size = 1;
	char *text;

	for (size_t i = 0; i < header->key_count; i++)
		size += sizeof(struct nt_key) + strlen(header->keys[i].name) +
			strlen(header->keys[i].value) + 2;
	input->keys = malloc(size);
	if (!input->keys)
		return false;
	text = (char *)(input->keys + header->key_count);
	for (size_t i = 0; i < header->key_count; i++) {
		input->keys[i].name = rt_keep_string(&text, header->keys[i].name);
		input->keys[i].value = rt_keep_string(&text, header->keys[i].value);
	}
	input->header = *header;
	input->header.keys = input->keys;
	return true;
}

static int open_file(struct rt_input *input)
{
	int err = rt_source_open(&input->source, input->name);
	char *packed;

	if (err != -ENOENT || !(input->listed || input->header.version))
		return err;
	if (asprintf(&packed, "%s.zst", input->name) < 0)
		return -ENOMEM;
	err = rt_source_open(&input->source, packed);
	free(err ? packed : input->name);
	input->name = err ? input->name : packed;
	return err;
}

bool rt_input_open(struct rt_input *input)
{
	/* Unless later names are wanted, its reading stops at the first event past the range. */
	bool to_the_end = (input->trace && input->trace->with_names) || input->segment.overlapped;
	struct nt_range decoded = { input->range.from, to_the_end ? input->range.to : INT64_MAX };
	struct nt_source source = { read_input, input, note_gap, .range = &decoded };
	int err = input->source	 ? 0 /* a second pass over a pipe */
		  : input->piped ? rt_source_open_fd(&input->source, STDIN_FILENO)
				 : open_file(input);

	if (err)
		return rt_input_refuse(input, "", err);
	input->size = rt_source_progress(input->source).total;
	input->reader = nt_reader_open(&source);
	if (!input->reader)
		return rt_input_refuse(input, "", -ENOMEM);
	if (nt_reader_status(input->reader)->ending == NT_REFUSED) {
		rt_input_close(input);
		return false;
	}
	return input->header.version || keep_header(input) || rt_input_refuse(input, "", -ENOMEM);
}

void rt_input_close(struct rt_input *input)
{
	if (input->reader) {
		input->status = *nt_reader_status(input->reader);
		nt_reader_close(input->reader);
		rt_names_free(&input->names);
	}
	rt_source_close(input->source);
	rt_vector_free(&input->notes);
	input->reader = NULL;
	input->source = NULL;
}
