// SPDX-License-Identifier: MIT
// Unpacks what user/page/pack.c wrote. The two keep the same order.
"use strict";

/** @typedef {{name: string, module: string, kernel: boolean}} Func */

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
 * Stack i is frames[starts[i]] up to frames[starts[i + 1]]: its process, then outermost first.
 * @typedef {object} Stacks
 * @property {Uint32Array} starts
 * @property {Uint32Array} frames
 * @property {Uint32Array} leaves the function that has its weight as self
 * @property {Float64Array} old its weight in the older trace
 * @property {Float64Array} sums room to add in, which is left zeroed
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

/** @param {Cursor} from @returns {Stacks} */
function readStacks(from) {
	const count = from.number(), frames = new Uint32Array(from.number());
	const starts = new Uint32Array(count + 1), leaves = new Uint32Array(count);
	const old = new Float64Array(count);
	for (let i = 0, at = 0, previous = 0; i < count; previous = starts[i++]) {
		for (let shared = from.number(); shared--;)
			frames[at++] = frames[previous++];
		for (let fresh = from.number(); fresh--;)
			frames[at++] = from.number();
		starts[i + 1] = at;
		leaves[i] = frames[at - 1 - from.number()];
		old[i] = from.number();
	}
	return { starts, frames, leaves, old, sums: new Float64Array(count) };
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
		start: from.number(),
		sliceTime: from.number(),
		slices: from.number(),
		flaws: {
			incomplete: from.number(),
			cause: from.text(),
			truncated: from.number(),
			broken: from.number(),
			shortened: from.number(),
			unnamed: from.number(),
			waitsSampled: from.number(),
		},
		functions: from.list(/** @returns {Func} */ () =>
			({ name: from.text(), module: from.text(), kernel: from.number() > 0 })),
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
