// SPDX-License-Identifier: MIT
#include "user/trace/model/input.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "user/trace/model/trace.h"

#define MAX_GAPS 1024 /* more are added to the last */

struct gap {
	int64_t time;
	uint64_t count;
};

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
	if (input->name && rt_buffer_extend(&input->gaps, sizeof(struct gap))) {
		rt_buffer_clear(&input->gaps);
		return input;
	}
	rt_input_free(input);
	return NULL;
}

void rt_input_free(struct rt_input *input)
{
	rt_input_close(input);
	rt_dict_free(&input->texts);
	rt_buffer_free(&input->keys);
	rt_buffer_free(&input->gaps);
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

/* There is always room for one, so that no loss goes uncounted for want of memory. */
static void note_gap(void *context, int64_t time, uint64_t count)
{
	struct rt_input *input = context;
	struct rt_buffer *gaps = &input->gaps;
	struct gap *gap = NULL;

	if (time < input->range.from || time > input->range.to)
		return;
	if (gaps->size < MAX_GAPS * sizeof(*gap))
		gap = rt_buffer_extend(gaps, sizeof(*gap));
	if (gap) {
		*gap = (struct gap){ time, count };
		input->first_gap = MIN(input->first_gap, time);
	} else {
		((struct gap *)(gaps->data + gaps->size))[-1].count += count;
	}
}

uint64_t rt_input_take_loss(struct rt_input *input, int64_t time)
{
	struct gap *gaps = (struct gap *)input->gaps.data;
	uint64_t lost = 0;
	size_t kept = 0;

	input->first_gap = INT64_MAX;
	for (size_t i = 0; i < input->gaps.size / sizeof(*gaps); i++) {
		if (gaps[i].time <= time) {
			lost += gaps[i].count;
			continue;
		}
		input->first_gap = MIN(input->first_gap, gaps[i].time);
		gaps[kept++] = gaps[i];
	}
	input->gaps.size = kept * sizeof(*gaps);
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

static const char *keep_text(struct rt_input *input, const char *text)
{
	int index = rt_dict_intern(&input->texts, text, strlen(text) + 1);

	return index < 0 ? NULL : rt_dict_key(&input->texts, index, NULL);
}

static bool keep_header(struct rt_input *input)
{
	const struct nt_read_header *header = nt_reader_header(input->reader);
	struct nt_key *keys = rt_buffer_extend(&input->keys, header->key_count * sizeof(*keys));

	/* The texts move while they are added, and stay put in the second round. */
	for (size_t i = 0; keys && i < 2 * header->key_count; i++) {
		size_t at = i % header->key_count;

		keys[at].name = keep_text(input, header->keys[at].name);
		keys[at].value = keep_text(input, header->keys[at].value);
		if (!keys[at].name || !keys[at].value)
			return false;
	}
	input->header = *header;
	input->header.keys = keys;
	return keys;
}

bool rt_input_open(struct rt_input *input)
{
	/* Unless later names are wanted, its reading stops at the first event past the range. */
	bool to_the_end = (input->trace && input->trace->with_names) || input->segment.overlapped;
	struct nt_range decoded = { input->range.from, to_the_end ? input->range.to : INT64_MAX };
	struct nt_source source = { read_input, input, note_gap, .range = &decoded };
	int err = input->source	 ? 0 /* a second pass over a pipe */
		  : input->piped ? rt_source_open_fd(&input->source, STDIN_FILENO)
				 : rt_source_open(&input->source, input->name);

	if (err)
		return rt_input_refuse(input, "", err);
	input->size = rt_source_progress(input->source).total;
	input->reader = nt_reader_open(&source);
	if (!input->reader)
		return rt_input_refuse(input, "", -ENOMEM);
	rt_names_init(&input->names);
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
	rt_buffer_free(&input->schemas);
	input->reader = NULL;
	input->source = NULL;
}

const char *rt_input_key(const struct rt_input *input, const char *name)
{
	return nt_header_key(&input->header, name);
}
