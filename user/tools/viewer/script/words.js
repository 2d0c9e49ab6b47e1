// SPDX-License-Identifier: MIT
// Numbers and names as people read them.

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const ROUGH = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/**
 * Spells out what would not show, or would reorder its neighbours.
 * @param {string} text
 */
function visible(text) {
	return text.replace(/[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu, character => {
		const code = character.charCodeAt(0).toString(16);
		return code.length > 2 ? `\\u${code.padStart(4, "0")}` : `\\x${code.padStart(2, "0")}`;
	});
}

/** @param {number} part @param {number} whole */
function share(part, whole) {
	return whole ? part / whole : 0;
}

/** @param {number} fraction */
function percent(fraction) {
	return `${(100 * fraction).toFixed(1)}%`;
}

/**
 * A difference of two shares, in percentage points.
 * @param {number} change
 */
function points(change) {
	const size = Math.abs(100 * change).toFixed(1);
	return size === "0.0" ? size : (change > 0 ? "+" : "−") + size;
}

/**
 * @param {number} ns
 * @param {number} step the least difference that must show
 * @param {number} size what picks the unit
 */
function time(ns, step = ns / 100, size = ns) {
	const [scale, unit] = size >= 1e9 ? [1e9, "s"] : size >= 1e6 ? [1e6, "ms"] : [1e3, "µs"];
	const digits = ns ? Math.min(Math.max(Math.ceil(Math.log10(scale / step)), 0), 9) : 0;
	return `${(ns / scale).toFixed(digits)} ${unit}`;
}

/** @param {number} count @param {string} plural */
function counted(count, plural) {
	return `${WHOLE.format(count)} ${count === 1 ? plural.slice(0, -1) : plural}`;
}

/** @param {number} bytes */
function memory(bytes) {
	const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), 4);
	return power > 0 ? `${(bytes / 1024 ** power).toFixed(1)} ${"KMGT"[power - 1]}iB`
		: counted(bytes, "bytes");
}

const ROUGH_ESTIMATE = "A figure with ~ rests on few samples, and may be off by 20% or more.";

/**
 * As rt_is_rough() in user/trace/model/profile.h.
 * @param {number} weight @param {number} variance
 */
function roughMark(weight, variance) {
	return weight && Math.sqrt(variance) > 0.2 * weight ? "~" : "";
}

/** @param {Trace} trace @param {number} weight */
function amount(trace, weight) {
	if (trace.unit === "bytes")
		return memory(weight);
	return trace.unit === "nanoseconds" ? time(weight) : counted(weight, trace.unit);
}

/** @param {Trace} trace */
function measureName({ measure }) {
	return measure.replace("cpu", "CPU");
}

/** @param {Row} thread */
function threadName(thread) {
	const names = new Set([thread.group, thread.name].filter(Boolean));
	return `${[...names].join(" · ")} ${thread.id}`.trim();
}
