// SPDX-License-Identifier: MIT
/* Prints a trace's events with their fields, labels and stacks: print_events FILE */
#include <inttypes.h>
#include <ringtrace_reader.h>
#include <stdio.h>

static void print_value(void *context, const struct ringtrace_reader_value *value)
{
	FILE *out = context;

	fprintf(out, " %s%s", value->name ? value->name : "", value->name ? "=" : "");
	switch (value->kind) {
	case RINGTRACE_READER_BOOL:
	case RINGTRACE_READER_UNSIGNED:
		fprintf(out, "%" PRIu64, value->u);
		break;
	case RINGTRACE_READER_SIGNED:
		fprintf(out, "%" PRId64, value->i);
		break;
	case RINGTRACE_READER_FLOAT:
		fprintf(out, "%g", value->f);
		break;
	case RINGTRACE_READER_TEXT:
		fputs(value->text, out);
		break;
	default:
		fputs(value->kind == RINGTRACE_READER_END ? ")" : "(", out);
	}
}

int main(int argc, char **argv)
{
	char error[200];
	struct ringtrace_reader_options options = { .size = sizeof(options),
						    .error = error,
						    .error_size = sizeof(error) };
	const struct ringtrace_reader_status *status;
	const struct ringtrace_reader_event *event;
	struct ringtrace_reader *reader;
	const char *function;
	int result;

	if (ringtrace_reader_open(&reader, argc > 1 ? argv[1] : "trace.nettrace", &options)) {
		fprintf(stderr, "%s\n", error);
		return 1;
	}
	while ((result = ringtrace_reader_next(reader, &event)) > 0) {
		printf("%" PRId64 " %s/%s", event->time_ns, event->provider, event->name);
		ringtrace_reader_fields(reader, print_value, stdout);
		ringtrace_reader_labels(reader, print_value, stdout);
		for (size_t i = 0; !ringtrace_reader_frame(reader, i, &function, NULL); i++)
			printf("\n\t%s", function);
		putchar('\n');
	}
	status = ringtrace_reader_get_status(reader);
	if (!status->complete)
		fprintf(stderr, "stopped at offset %" PRIu64 ": %s\n", status->offset,
			status->cause);
	ringtrace_reader_close(reader);
	return result < 0;
}
