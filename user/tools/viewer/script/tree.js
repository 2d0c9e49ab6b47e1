// SPDX-License-Identifier: MIT
// The tree behind the flame graph. It grows only where frames are wide enough to see.

/**
 * @typedef {object} Shape
 * @property {boolean} inverted
 * @property {boolean} processes whether stacks begin with their process
 * @property {keyof Weights} side what gives the widths
 */

/**
 * Stacks, and the node that a frame has come to in them.
 * @typedef {Weights & {node: number, variance: number}} Branch
 */

class Frame {
	/**
	 * @param {Frame | null} parent
	 * @param {number} id its function; below 0 for the root and for a thread
	 * @param {Func} func
	 * @param {() => Sums} sums
	 */
	constructor(parent, id, func, sums) {
		this.parent = parent;
		this.id = id;
		this.func = func;
		this.sums = sums;
		/** @type {number} */
		this.depth = parent ? parent.depth + 1 : 0;
		this.weight = 0;
		this.old = 0;
		this.variance = 0;
		/** @type {Branch[]} */
		this.branches = [];
		/** @type {Frame[] | null} */
		this.children = null;
	}

	/** @param {Branch} branch */
	add(branch) {
		this.branches.push(branch);
		this.weight += branch.weight;
		this.old += branch.old;
		this.variance += branch.variance;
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
	/** @param {Sums} sums @param {Shape} shape @param {string} name */
	constructor(sums, shape, name) {
		this.trace = sums.trace;
		this.shape = shape;
		this.root = new Frame(null, -1, { name, module: "" }, () => sums);
		this.root.add(sums.all);
	}

	/**
	 * Puts a frame for each thread under the root.
	 * @param {Row[]} threads
	 * @param {Span} span
	 */
	split(threads, span) {
		this.root.children = this.widestFirst(threads.map(thread => {
			const func = { name: threadName(thread), module: "" };
			const frame = new Frame(this.root, -2 - this.trace.threads.indexOf(thread), func,
				() => new Sums(this.trace, [thread], span));
			frame.weight = sumRows([thread], span);
			if (this.root.variance)
				eachCell(thread, span, (stack, weight) =>
					frame.variance += weight * this.trace.stacks.spreads[stack]);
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
		return parent.children ??= this.grow(parent, parent.sums());
	}

	/** @param {Frame} parent @param {Sums} sums */
	grow(parent, sums) {
		const { functions, stacks: { ids } } = this.trace, same = () => sums;
		/** @type {Map<number, Frame>} */
		const children = new Map();
		/** @param {Branch} branch */
		const add = branch => {
			const id = ids[branch.node];
			if (!children.has(id))
				children.set(id, new Frame(parent, id, functions[id], same));
			children.get(id)?.add(branch);
		};
		if (parent.id < 0)
			this.begin(sums, add);
		else if (this.shape.inverted)
			parent.branches.forEach(branch => this.caller(branch, add));
		else
			parent.branches.forEach(({ node }) => this.callees(sums, node, add));
		return this.widestFirst([...children.values()]);
	}

	/**
	 * @param {Sums} sums
	 * @param {(branch: Branch) => void} visit is given where stacks begin
	 */
	begin(sums, visit) {
		if (this.shape.inverted)
			sums.each(visit);
		else if (this.shape.processes)
			this.callees(sums, 0, visit);
		else
			this.callees(sums, 0, process => this.callees(sums, process.node, visit));
	}

	/** @param {Sums} sums @param {number} node @param {(branch: Branch) => void} visit */
	callees(sums, node, visit) {
		const { ends } = this.trace.stacks;
		for (let child = node + 1; child < ends[node]; child = ends[child]) {
			const branch = sums.through(child);
			if (branch.weight || branch.old)
				visit(branch);
		}
	}

	/** @param {Branch} branch @param {(branch: Branch) => void} visit */
	caller({ node: callee, weight, old, variance }, visit) {
		const { parents } = this.trace.stacks, node = parents[callee];
		if (this.shape.processes ? node : parents[node])
			visit({ node, weight, old, variance });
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
