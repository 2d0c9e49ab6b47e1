// SPDX-License-Identifier: MIT
/*
 * resolve LIBRARY FILE [BUDGET] has the resolver look up the offsets on its input, in hexadecimal.
 * It prints a line for each, with a tab before each function, file and line. With PEAK set, it also
 * says how many kilobytes the resolver took.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>

#include "user/base/cursor.h"
#include "user/base/vector.h"
#include "user/protocol/resolver.h"

static rt_vector(char *) texts; /* by id */

static void print_row(void *context, enum nt_lines_event id, const uint8_t *payload, size_t size)
{
	struct rt_cursor in = rt_cursor(payload + 8, size - 8), text;
	uint64_t number = rt_take_varuint(&in);

	(void)context;
	if (id != NT_LINES_FRAME) {
		text = rt_take_sized(&in);
		*rt_extend(&texts, 1) = strndup((const char *)text.at, rt_cursor_left(&text));
		return;
	}
	printf("%" PRIx64, number);
	for (uint64_t left = rt_take_uint(&in, 2); left; left -= 3) {
		printf("\t%s", texts.items[rt_take_varuint(&in)]);
		printf("\t%s", texts.items[rt_take_varuint(&in)]);
		printf("\t%" PRIu64, rt_take_varuint(&in));
	}
	putchar('\n');
}

int main(int argc, char **argv)
{
	struct rt_resolver resolver = { argv[1], argc > 3 ? strtoull(argv[3], NULL, 0) : 0,
					.on_row = print_row };
	struct rt_debug_files files = { 1, open(argv[2], O_RDONLY), -1, -1, -1, 0, argv[2] };
	uint64_t offsets[RT_RESOLVER_BATCH];
	size_t count = RT_RESOLVER_BATCH;
	struct rusage usage;
	char line[32];
	int err = 0;

	rt_push(&texts, "");
	while (!err && count == RT_RESOLVER_BATCH) {
		for (count = 0; count < RT_RESOLVER_BATCH && fgets(line, sizeof(line), stdin);)
			offsets[count++] = strtoull(line, NULL, 16);
		err = rt_resolver_ask(&resolver, &files, rt_count(&texts), offsets, count);
		if (!err)
			while ((err = rt_resolver_poll(&resolver, -1)) == -EAGAIN)
				continue;
	}
	rt_resolver_stop(&resolver);
	if (getenv("PEAK") && !getrusage(RUSAGE_CHILDREN, &usage))
		fprintf(stderr, "%ld\n", usage.ru_maxrss);
	if (err)
		fprintf(stderr, "%s\n", rt_resolver_strerror(err));
	return !!err;
}
