// SPDX-License-Identifier: MIT
/*
 * frames TRACE MODULE prints a line for each address of MODULE that a stack has: its offset, and
 * a tab before each function, file and line that the trace gives it.
 */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include "user/trace/model/trace.h"

static void print_once(struct rt_dict *seen, const struct rt_frame *frame)
{
	uint32_t before = seen->count;

	if (rt_dict_intern(seen, &frame->offset, sizeof(frame->offset)) != (int)before)
		return;
	printf("%llx", frame->offset);
	for (uint32_t i = 0; i < frame->count; i++)
		printf("\t%s\t%s\t%u", frame->locations[i].function, frame->locations[i].file,
		       frame->locations[i].line);
	putchar('\n');
}

int main(int argc, char **argv)
{
	static struct rt_frame frame;
	static struct rt_trace trace;
	static struct rt_dict seen;

	if (argc != 3 || !rt_trace_add(&trace, argv[1]))
		errx(2, "expected TRACE MODULE");
	for (const struct nt_read_event *event; (event = rt_trace_next(&trace));) {
		for (uint32_t i = 0; i < event->stack->depth; i++) {
			rt_names_frame(&trace.input->names, event->thread->pid,
				       event->stack->frames[i], &frame);
			if (!strcmp(frame.module, argv[2]))
				print_once(&seen, &frame);
		}
	}
	return trace.error || rt_trace_fault(&trace);
}
