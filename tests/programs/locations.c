// SPDX-License-Identifier: MIT
/* Prints the locations of each event's stack, on one line: locations TRACE. */
#include <errno.h>
#include <ringtrace_reader.h>
#include <stdio.h>

static void print(void *out, const struct ringtrace_reader_location *location)
{
	static const char *const kinds[] = { "native", "kernel", "generated", "interpreted",
					     "marker" };

	fprintf(out, "\t%s|%s|%s|%s:%u%s%s", kinds[location->kind], location->function,
		location->module, location->file, location->line, location->named ? "" : "|unnamed",
		location->inlined ? "|inlined" : "");
}

int main(int argc, char **argv)
{
	const struct ringtrace_reader_event *event;
	struct ringtrace_reader *reader;
	int result;

	if (argc != 2 || ringtrace_reader_open(&reader, argv[1], NULL))
		return 1;
	if (ringtrace_reader_locations(reader, 0, print, stdout) != -EINVAL)
		return 2;
	while (ringtrace_reader_next(reader, &event) > 0) {
		size_t index = 0;

		fputs(event->name, stdout);
		while (!(result = ringtrace_reader_locations(reader, index, print, stdout)))
			index++;
		putchar('\n');
		if (result != -ERANGE || index != event->depth)
			return 3;
	}
	ringtrace_reader_close(reader);
	return 0;
}
