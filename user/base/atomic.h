/* SPDX-License-Identifier: MIT */
/* Atomic loads and stores, which name their order as RELAXED, ACQUIRE, RELEASE or SEQ_CST. */
#pragma once

#define rt_atomic_load(pointer, order) __atomic_load_n(pointer, __ATOMIC_##order)
#define rt_atomic_store(pointer, value, order) __atomic_store_n(pointer, value, __ATOMIC_##order)
