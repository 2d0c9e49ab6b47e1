/* SPDX-License-Identifier: MIT */
/* Between load.c and a tracer. Each benchmark program is load.c and one tracer. */
#pragma once

#include <stdint.h>

#define KILOBYTE 1024

/* After a u64, an event has a u32, or load_text, or load_bytes. */
enum shape {
	SHAPE_SMALL,
	SHAPE_STRING,
	SHAPE_KILOBYTE,
};

extern enum shape load_shape;
extern unsigned load_threads;
extern char load_text[];
extern uint8_t load_bytes[KILOBYTE];

/* Exits on failure. */
void tracer_start(void);
/* Writes the events from @first up to @end. */
void tracer_write(uint64_t first, uint64_t end);
/* Between loads. Returns the CPU time that other processes have spent on the tracer's behalf. */
uint64_t tracer_settle(void);
/* Returns how many events the tracer itself knows to be lost. */
uint64_t tracer_stop(void);
