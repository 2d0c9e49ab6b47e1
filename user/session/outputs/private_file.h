/* SPDX-License-Identifier: MIT */
/* A trace holds command lines and a program's data, so its files are for their owner alone. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define RT_PRIVATE_MODE 0600

/* From the environment, as it was when this code was loaded. An id is -1 without sudo. */
extern struct rt_sudo_user {
	uint32_t uid, gid;
	bool ran_us; /* sudo's command names this program */
} rt_sudo_user;

/*
 * Creates a new file for writing, never through a link. Returns its descriptor or -errno.
 *
 * Under sudo, a file that is @for_user goes to the user who called sudo: if sudo's command names
 * this program, or the folder is that user's. A service that merely inherited SUDO_UID keeps what
 * it writes in folders of its own.
 */
int rt_create_private(const char *path, bool for_user);
