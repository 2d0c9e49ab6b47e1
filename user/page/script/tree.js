// SPDX-License-Identifier: MIT
// The tree behind the flame graph. It grows only where frames are wide enough to see.
"use strict";

/**
 * @typedef {object} Shape
 * @property {boolean} inverted
 * @property {boolean} processes whether stacks begin with their process
 * @property {"weight" | "old"} side what gives the widths
 */

class Frame {
	/**
	 * @param {Frame | null} parent
	 * @param {number} id its function; below 0 for the root and for a thread
	 * @param {Func} func
	 * @param {number} level how many functions of each stack lead to it
	 */
	constructor(parent, id, func, level) {
		this.parent = parent;
		this.id = id;
		this.func = func;
		this.level = level;
		/** @type {number} */
		this.depth = parent ? parent.depth + 1 : 0;
		this.weight = 0;
		this.old = 0;
		/**
		 * The stacks through it.
		 * @type {() => Entry[]}
		 */
		this.entries = () => [];
		/** @type {Frame[] | null} */
		this.children = null;
	}

	/** The ids that lead here from the root. */
	path() {
		const ids = [];
		for (let frame = /** @type {Frame} */ (this); frame.parent; frame = frame.parent)
			ids.push(frame.id);
		return ids.reverse();
	}
}

class Tree {
	/**
	 * @param {Trace} trace
	 * @param {Entry[]} entries
	 * @param {Shape} shape
	 * @param {string} name
	 */
	constructor(trace, entries, shape, name) {
		this.trace = trace;
		this.shape = shape;
		this.root = new Frame(null, -1, { name, module: "", kernel: false }, 0);
		Object.assign(this.root, sumEntries(entries), { entries: () => entries });
	}

	/**
	 * Puts a frame for each thread under the root.
	 * @param {Row[]} threads
	 * @param {Span} span
	 */
	split(threads, span) {
		this.root.children = this.widestFirst(threads.map(thread => {
			const func = { name: threadName(thread), module: "", kernel: false };
			const frame = new Frame(this.root, -2 - this.trace.threads.indexOf(thread), func, 0);
			frame.weight = sumRows([thread], span);
			frame.entries = () => sumStacks(this.trace, [thread], span);
			return frame;
		}));
	}

	/** @param {Frame[]} frames */
	widestFirst(frames) {
		const { side } = this.shape;
		return frames.filter(frame => frame[side]).sort((a, b) => b[side] - a[side]);
	}

	/** @param {Frame} parent */
	childrenOf(parent) {
		return parent.children ??= this.widestFirst([...this.nextFunctions(parent)].map(([id, entries]) =>
			Object.assign(new Frame(parent, id, this.trace.functions[id], parent.level + 1),
				sumEntries(entries), { entries: () => entries })));
	}

	/**
	 * A frame's stacks, by the function that comes next in them.
	 * @param {Frame} parent
	 */
	nextFunctions(parent) {
		const { starts, frames } = this.trace.stacks, { inverted, processes } = this.shape;
		/** @type {Map<number, Entry[]>} */
		const groups = new Map();
		/** @type {Entry[]} */
		let group = [], groupId = -1;
		for (const entry of parent.entries()) {
			const first = starts[entry.stack] + (processes ? 0 : 1), end = starts[entry.stack + 1];
			if (first + parent.level >= end)
				continue;
			const id = frames[inverted ? end - 1 - parent.level : first + parent.level];
			// Stacks are sorted, so neighbours mostly agree.
			if (id !== groupId)
				groups.set(groupId = id, group = groups.get(id) ?? []);
			group.push(entry);
		}
		return groups;
	}

	/**
	 * As much of a path as this tree has.
	 * @param {number[]} path
	 */
	find(path) {
		let frame = this.root;
		for (const id of path) {
			const child = this.childrenOf(frame).find(other => other.id === id);
			if (!child)
				break;
			frame = child;
		}
		return frame;
	}

	/**
	 * How its share differs from that in the older trace.
	 * @param {Weights} frame
	 */
	change({ weight, old }) {
		return share(weight, this.root.weight) - share(old, this.root.old);
	}
}
