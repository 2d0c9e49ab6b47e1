// SPDX-License-Identifier: MIT
// Sums the cells of a range: by stack, by function, and by a search.

/**
 * Slices from `from` up to but without `to`.
 * @typedef {{from: number, to: number}} Span
 */
/** @typedef {{weight: number, old: number}} Weights */
/**
 * @typedef {{id: number, self: number, total: number, oldSelf: number, oldTotal: number,
 *	selfVariance: number}} Hot
 */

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
		if (span.from <= row.slices[0] && row.slices[row.slices.length - 1] < span.to)
			sum += row.total;
		else
			eachCell(row, span, (_, weight) => sum += weight);
	return sum;
}

/**
 * The stacks of some threads in a range. The older trace has other threads and times, so all of it
 * takes part.
 */
class Sums {
	/** @param {Trace} trace @param {Row[]} threads @param {Span} span */
	constructor(trace, threads, span) {
		const { old, spreads, scratch } = trace.stacks;
		const found = trace.oldTitle ? [...old.keys()].filter(stack => old[stack]) : [];
		for (const thread of threads)
			eachCell(thread, span, (stack, weight) => {
				if (!scratch[stack] && !old[stack])
					found.push(stack);
				scratch[stack] += weight;
			});
		this.trace = trace;
		this.stacks = new Uint32Array(found).sort();
		// Running sums, so that any run of stacks is weighed by one subtraction.
		this.weights = new Float64Array(found.length + 1);
		this.olds = new Float64Array(found.length + 1);
		this.variances = new Float64Array(found.length + 1);
		this.stacks.forEach((stack, i) => {
			this.weights[i + 1] = this.weights[i] + scratch[stack];
			this.olds[i + 1] = this.olds[i] + old[stack];
			this.variances[i + 1] = this.variances[i] + scratch[stack] * spreads[stack];
			scratch[stack] = 0;
		});
		this.all = this.run(0, 0, found.length);
	}

	/** @param {number} node @param {number} first @param {number} end @returns {Branch} */
	run(node, first, end) {
		const { weights, olds, variances } = this;
		return { node, weight: weights[end] - weights[first], old: olds[end] - olds[first],
			variance: variances[end] - variances[first] };
	}

	/** @param {(branch: Branch) => void} visit is given each stack's last node */
	each(visit) {
		const { nodes } = this.trace.stacks;
		this.stacks.forEach((stack, i) => visit(this.run(nodes[stack], i, i + 1)));
	}

	/**
	 * How many of the stacks end before a node.
	 * @param {number} node
	 */
	before(node) {
		const { nodes } = this.trace.stacks;
		let low = 0;
		for (let high = this.stacks.length; low < high;) {
			const middle = (low + high) >> 1;
			if (nodes[this.stacks[middle]] < node)
				low = middle + 1;
			else
				high = middle;
		}
		return low;
	}

	/**
	 * The stacks that pass through a node.
	 * @param {number} node
	 */
	through(node) {
		return this.run(node, this.before(node), this.before(this.trace.stacks.ends[node]));
	}

	/** @returns {Hot[]} */
	byFunction() {
		const now = this.weighFunctions(this.weights);
		const old = this.trace.oldTitle ? this.weighFunctions(this.olds) : null;
		const variances = this.all.variance ? this.weighFunctions(this.variances) : null;
		return this.trace.functions.map((_, id) => ({ id, self: now.self[id], total: now.total[id],
			oldSelf: old?.self[id] ?? 0, oldTotal: old?.total[id] ?? 0,
			selfVariance: variances?.self[id] ?? 0 }))
			.filter(({ total, oldTotal }) => total || oldTotal);
	}

	/**
	 * A recursive function counts once in a stack.
	 * @param {Float64Array} running
	 */
	weighFunctions(running) {
		const { functions, stacks: { ids, parents, outermost, nodes, leaves } } = this.trace;
		const self = new Float64Array(functions.length), total = new Float64Array(functions.length);
		const below = new Float64Array(ids.length), { stacks } = this;
		for (let i = 0; i < stacks.length; i++)
			self[leaves[stacks[i]]] += below[nodes[stacks[i]]] = running[i + 1] - running[i];
		for (let node = ids.length; --node;) {
			below[parents[node]] += below[node];
			total[ids[node]] += outermost[node] * below[node];
		}
		return { self, total };
	}

	/**
	 * The stacks that hold a marked function.
	 * @param {boolean[]} marks
	 * @param {keyof Weights} side
	 */
	marked(marks, side) {
		const { ids, ends } = this.trace.stacks;
		let sum = 0;
		for (let node = 1; node < ids.length; node = marks[ids[node]] ? ends[node] : node + 1)
			sum += marks[ids[node]] ? this.through(node)[side] : 0;
		return sum;
	}
}
