// SPDX-License-Identifier: MIT
/* Built several times, into libraries that differ only in the size of one frame. */
#ifndef FRAME_SIZE
#define FRAME_SIZE 24
#endif

void call_in_frame(void (*function)(void))
{
	char frame[FRAME_SIZE];

	__asm__ volatile("" : : "r"(frame) : "memory");
	function();
}
