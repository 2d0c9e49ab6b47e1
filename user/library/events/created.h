/* SPDX-License-Identifier: MIT */
/* The events of ringtrace_event_create(). One is registered while any handle stands for it. */
#pragma once

#include <stdint.h>

#include "user/library/events/definitions.h"

/* Under the events' lock. */
void rt_created_delete_all(uintptr_t provider);

/* Counts one event as lost wherever it is on, and returns @err. */
int rt_created_refuse(struct rt_definition *definition, int err);
