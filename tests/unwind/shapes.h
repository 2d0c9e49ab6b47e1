/* SPDX-License-Identifier: MIT */
/* Functions with frames of every shape. Each calls @then once. */
#pragma once

typedef void then_fn(void);

void through_qsort(then_fn *then);
void with_large_frame(then_fn *then);
void with_alloca(then_fn *then);
void with_realigned_stack(then_fn *then);
void after_vfork(then_fn *then);
void after_vdso(then_fn *then);
void before_no_return(then_fn *then);
void in_handler(then_fn *then);
void in_thread(then_fn *then);
void descend(long levels, then_fn *then);

/* These two have no CFI. The first keeps a frame pointer, and the second loads it with @fp. */
void with_frame_pointer_only(then_fn *then);
void with_false_frame_pointer(then_fn *then, const void *fp);
/* Its CFI says that its caller's frame is found from @fp. */
void with_false_cfi(then_fn *then, const void *fp);
