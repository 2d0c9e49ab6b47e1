// SPDX-License-Identifier: MIT
#include "tests/fuzz/output.h"

#include <unistr.h>
#include <yajl/yajl_parse.h>

static ssize_t keep(void *text, const char *data, size_t size)
{
	rt_put(text, data, size);
	return (ssize_t)size;
}

/* A command may call setvbuf(), which breaks a stream from open_memstream(). */
static void divert(struct fuzz_stream *stream, FILE **file)
{
	*stream = (struct fuzz_stream){ .usual = *file };
	*file = fopencookie(&stream->text, "w", (cookie_io_functions_t){ .write = keep });
	require(*file);
}

void fuzz_output_begin(struct fuzz_output *output)
{
	divert(&output->results, &stdout);
	divert(&output->messages, &stderr);
}

struct fuzz_input fuzz_output_results(struct fuzz_output *output)
{
	fflush(stdout);
	return (struct fuzz_input){ output->results.text.data, output->results.text.size };
}

static void restore(struct fuzz_stream *stream, FILE **file)
{
	require(!fclose(*file));
	*file = stream->usual;
}

/* Its loop is nothing to explore. */
static __attribute__((no_sanitize("coverage"))) void check_text(const struct rt_buffer *text)
{
	require(!text->size || !u8_check(text->data, text->size));
	for (size_t i = 0; i < text->size; i++)
		require(text->data[i] >= ' ' || text->data[i] == '\n');
}

static void check_json(const struct rt_buffer *text)
{
	yajl_handle parser = yajl_alloc(NULL, NULL, NULL);

	yajl_config(parser, yajl_allow_multiple_values, 1);
	require(!yajl_parse(parser, text->data, text->size));
	require(!yajl_complete_parse(parser));
	yajl_free(parser);
}

void fuzz_output_end(struct fuzz_output *output, int status, enum fuzz_form form)
{
	restore(&output->results, &stdout);
	restore(&output->messages, &stderr);
	require(!status || output->messages.text.size);
	check_text(&output->messages.text);
	if (form >= FUZZ_TEXT)
		check_text(&output->results.text);
	if (form == FUZZ_JSON && output->results.text.size)
		check_json(&output->results.text);
	rt_buffer_free(&output->results.text);
	rt_buffer_free(&output->messages.text);
}
