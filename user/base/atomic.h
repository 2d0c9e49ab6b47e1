/* SPDX-License-Identifier: MIT */
/* Atomic loads and stores, which name their order as RELAXED, ACQUIRE, RELEASE or SEQ_CST. */
#pragma once

#define ring_load(pointer, order) __atomic_load_n(pointer, __ATOMIC_##order)
#define ring_store(pointer, value, order) __atomic_store_n(pointer, value, __ATOMIC_##order)
