// SPDX-License-Identifier: MIT
// Unpacks what user/tools/viewer/pack.c wrote. The two keep the same order.

/**
 * It is `inlined` if it is so in every stack. The line is its hottest in the whole trace, or 0.
 * A long name has a shorter `label`.
 * @typedef {{name: string, label?: string, module: string, kernel?: boolean, inlined?: boolean,
 *	file?: string, line?: number}} Func
 */

/**
 * A thread of a process, or an event of a provider. Its cells are in time order.
 * @typedef {object} Row
 * @property {string} group
 * @property {string} name
 * @property {string} id
 * @property {number} total
 * @property {Uint16Array} slices
 * @property {Uint32Array} stacks
 * @property {Float64Array} weights
 */

/**
 * The stacks as a tree whose nodes are numbered depth first: the root is 0, then come processes,
 * then the outermost functions. A stack is the path to a node, and stacks are in their nodes' order.
 * @typedef {object} Stacks
 * @property {Uint32Array} ids by node: its function
 * @property {Uint32Array} parents by node
 * @property {Uint32Array} ends by node: the first after it that is not below it
 * @property {Uint8Array} outermost by node: 1 for a function that is not also above it
 * @property {Uint32Array} nodes by stack
 * @property {Uint32Array} leaves by stack: the function that has its weight as self
 * @property {Float64Array} old by stack: its weight in the older trace
 * @property {Float64Array} spreads by stack: the variance of its weight, over that weight
 * @property {Float64Array} scratch by stack: room to add in, which is left zeroed
 */

/** @typedef {ReturnType<typeof readTrace>} Trace */

class Cursor {
	/** @param {Uint8Array} bytes */
	constructor(bytes) {
		this.bytes = bytes;
		this.at = 0;
		this.decoder = new TextDecoder("utf-8", { ignoreBOM: true });
	}

	number() {
		let byte = this.bytes[this.at++], value = byte & 127;
		for (let scale = 128; byte > 127; scale *= 128) {
			byte = this.bytes[this.at++];
			value += (byte & 127) * scale;
		}
		return value;
	}

	text() {
		const size = this.number();
		return visible(this.decoder.decode(this.bytes.subarray(this.at, this.at += size)));
	}

	/** @template T @param {() => T} read */
	list(read) {
		return Array.from({ length: this.number() }, read);
	}
}

/**
 * Each stack shares some frames with the one before.
 * @param {Cursor} from
 * @returns {Stacks}
 */
function readStacks(from) {
	const count = from.number(), size = from.number() + 1, path = [0];
	const ids = new Uint32Array(size), parents = new Uint32Array(size);
	const ends = new Uint32Array(size).fill(size), outermost = new Uint8Array(size);
	const nodes = new Uint32Array(count), leaves = new Uint32Array(count);
	const old = new Float64Array(count), scratch = new Float64Array(count);
	const spreads = new Float64Array(count), onPath = new Uint8Array(size);
	for (let stack = 0, node = 0, depth = 0; stack < count; stack++) {
		for (const shared = from.number(); depth > shared; depth--) {
			ends[path[depth]] = node + 1;
			onPath[ids[path[depth]]] -= outermost[path[depth]];
		}
		for (let fresh = from.number(); fresh--;) {
			ids[++node] = from.number();
			parents[node] = path[depth];
			outermost[node] = Number(depth > 0 && !onPath[ids[node]]);
			onPath[ids[node]] += outermost[node];
			path[++depth] = node;
		}
		nodes[stack] = node;
		leaves[stack] = from.number();
		old[stack] = from.number();
		spreads[stack] = from.number();
	}
	return { ids, parents, ends, outermost, nodes, leaves, old, spreads, scratch };
}

/** @param {Cursor} from @returns {Row} */
function readRow(from) {
	const group = from.text(), name = from.text(), id = from.text(), count = from.number();
	const slices = new Uint16Array(count), stacks = new Uint32Array(count);
	const weights = new Float64Array(count);
	let total = 0;
	for (let i = 0, slice = 0; i < count; i++) {
		slices[i] = slice += from.number();
		stacks[i] = from.number();
		total += weights[i] = from.number();
	}
	return { group, name, id, total, slices, stacks, weights };
}

/**
 * Each row begins with its part.
 * @param {Cursor} from
 */
function readRows(from) {
	/** @type {Row[][]} */
	const parts = [[], [], []], [threads, events, losses] = parts;
	while (from.at < from.bytes.length)
		parts[from.number()].push(readRow(from));
	return { threads, events, losses };
}

/**
 * Times are in nanoseconds.
 * @param {Cursor} from
 */
function readTrace(from) {
	return {
		title: from.text(),
		/** Empty unless two traces are compared. */
		oldTitle: from.text(),
		/** What the weights measure, such as "cpu". */
		measure: from.text(),
		/** A plural, such as "samples". */
		unit: from.text(),
		/** The weight of one second of one thread, or 0 if that is unknown. */
		perSecond: from.number(),
		samples: from.number(),
		/** The longest of a CPU sample, or 0. */
		period: from.number(),
		start: from.number(),
		sliceTime: from.number(),
		slices: from.number(),
		/** Empty without --arguments. */
		commands: from.list(() => from.text()),
		flaws: {
			incomplete: from.number(),
			cause: from.text(),
			truncated: from.number(),
			broken: from.number(),
			unsampled: from.number(),
			shortened: from.number(),
			unnamed: from.number(),
			waitsSampled: from.number(),
		},
		spans: {
			/** What --span and --slower-than asked for; empty without either. */
			only: from.text(),
			slowerThan: from.number(),
			unfinished: from.number(),
			unstarted: from.number(),
			names: from.list(() => ({ name: from.text(), count: from.number(),
				p50: from.number(), p99: from.number(), max: from.number() })),
			slowest: from.list(() => ({ name: from.text(), traceId: from.text(),
				tid: from.number(), end: from.number(), duration: from.number() })),
		},
		functions: from.list(/** @returns {Func} */ () => ({ name: from.text(), label: from.text(),
			module: from.text(), kernel: from.number() > 0, inlined: from.number() > 0,
			file: from.text(), line: from.number() })),
		stacks: readStacks(from),
		...readRows(from),
	};
}

/** @param {string} base64 */
async function unpack(base64) {
	const text = atob(base64), packed = new Uint8Array(text.length);
	for (let i = 0; i < text.length; i++)
		packed[i] = text.charCodeAt(i);
	const source = /** @type {ReadableStream} */ (new Response(packed).body);
	// @ts-ignore: TypeScript 4 does not know this class.
	const stream = source.pipeThrough(new DecompressionStream("deflate"));
	return readTrace(new Cursor(new Uint8Array(await new Response(stream).arrayBuffer())));
}
