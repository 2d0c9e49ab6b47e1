/* SPDX-License-Identifier: MIT */
/* A program that plays one of several scenes, which its test names. */
#pragma once

#include <err.h>
#include <string.h>

struct scene {
	const char *name;
	void (*play)(void);
};

/* @scenes ends with a zeroed one. Inlined, so that a scene's caller is main(). */
static inline __attribute__((always_inline)) void play(const struct scene *scenes, const char *name)
{
	for (; strcmp(scenes->name, name ?: "") != 0; scenes++)
		if (!scenes[1].name)
			errx(2, "no such scene");
	scenes->play();
}
