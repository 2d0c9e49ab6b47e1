// SPDX-License-Identifier: MIT
/* Prints the raw stack of each `cpu` event in the trace on standard input. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "nettrace/read/read.h"

static ssize_t read_input(void *context, void *data, size_t size)
{
	(void)context;
	return read(STDIN_FILENO, data, size);
}

int main(void)
{
	struct nt_reader *reader = nt_reader_open(&(struct nt_source){ .read = read_input });

	for (const struct nt_read_event *event; (event = nt_reader_next(reader));) {
		if (strcmp(event->schema->name, "cpu") != 0)
			continue;
		for (size_t i = 0; i < event->stack->depth; i++)
			printf("%" PRIu64 " ", event->stack->frames[i]);
		putchar('\n');
	}
	nt_reader_close(reader);
	return 0;
}
