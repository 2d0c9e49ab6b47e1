// SPDX-License-Identifier: MIT
// Sums the cells of a range: by stack, by function, and by a search.
"use strict";

/**
 * Slices from `from` up to but without `to`.
 * @typedef {{from: number, to: number}} Span
 */
/** @typedef {{weight: number, old: number}} Weights */
/** @typedef {Weights & {stack: number}} Entry */
/** @typedef {{id: number, self: number, total: number, oldSelf: number, oldTotal: number}} Hot */

/** @param {Row} row @param {Span} span @param {(stack: number, weight: number) => void} visit */
function eachCell({ slices, stacks, weights }, span, visit) {
	for (let i = 0; i < slices.length && slices[i] < span.to; i++)
		if (slices[i] >= span.from)
			visit(stacks[i], weights[i]);
}

/** @param {Row[]} rows @param {Span} span */
function sumRows(rows, span) {
	let sum = 0;
	for (const row of rows)
		eachCell(row, span, (_, weight) => sum += weight);
	return sum;
}

/**
 * The older trace has other threads and times, so all of it takes part.
 * @param {Trace} trace @param {Row[]} threads @param {Span} span
 */
function sumStacks({ oldTitle, stacks: { old, sums } }, threads, span) {
	const found = oldTitle ? [...old.keys()].filter(stack => old[stack]) : [];
	for (const thread of threads)
		eachCell(thread, span, (stack, weight) => {
			if (!sums[stack] && !old[stack])
				found.push(stack);
			sums[stack] += weight;
		});
	return Array.from(new Uint32Array(found).sort(), stack => {
		const entry = { stack, weight: sums[stack], old: old[stack] };
		sums[stack] = 0;
		return entry;
	});
}

/** @param {Entry[]} entries @returns {Weights} */
function sumEntries(entries) {
	const sum = { weight: 0, old: 0 };
	for (const { weight, old } of entries) {
		sum.weight += weight;
		sum.old += old;
	}
	return sum;
}

/**
 * A recursive function counts once in a stack.
 * @param {Trace} trace
 * @param {Entry[]} entries
 */
function sumFunctions({ functions, stacks: { starts, frames, leaves } }, entries) {
	/** @type {Hot[]} */
	const hot = functions.map((_, id) => ({ id, self: 0, total: 0, oldSelf: 0, oldTotal: 0 }));
	const lastStack = new Int32Array(functions.length).fill(-1);
	for (const { stack, weight, old } of entries) {
		hot[leaves[stack]].self += weight;
		hot[leaves[stack]].oldSelf += old;
		for (let at = starts[stack] + 1; at < starts[stack + 1]; at++) {
			const id = frames[at];
			if (lastStack[id] === stack)
				continue;
			lastStack[id] = stack;
			hot[id].total += weight;
			hot[id].oldTotal += old;
		}
	}
	return hot.filter(({ total, oldTotal }) => total || oldTotal);
}

/**
 * The stacks that hold a marked function.
 * @param {Trace} trace
 * @param {Entry[]} entries
 * @param {boolean[]} marks
 */
function sumMarked({ stacks: { starts, frames } }, entries, marks) {
	return sumEntries(entries.filter(({ stack }) => {
		for (let at = starts[stack]; at < starts[stack + 1]; at++)
			if (marks[frames[at]])
				return true;
		return false;
	}));
}
