// SPDX-License-Identifier: MIT
// The program's spans: their times by name, and the slowest, each of which picks its range.

/**
 * @param {Trace} trace
 * @param {{end: number, duration: number}} span
 * @returns {Span}
 */
function slicesOf({ start, sliceTime, slices }, { end, duration }) {
	const from = clamp(Math.floor((end - duration - start) / sliceTime), 0, slices - 1);
	return { from, to: clamp(Math.ceil((end - start) / sliceTime), from + 1, slices) };
}

/** @param {string} text */
function figureCell(text) {
	return element("td", "number", text);
}

class Spans {
	/** @param {Trace} trace @param {(range: Span, thread: Row | null) => void} pick */
	constructor(trace, pick) {
		const { names, slowest, unfinished, unstarted } = trace.spans;
		const length = trace.start + trace.slices * trace.sliceTime;
		$("spans").hidden = !names.length && !unfinished;
		$("span-notes").textContent = [
			unfinished && `${WHOLE.format(unfinished)} unfinished, and not counted`,
			unstarted && `${WHOLE.format(unstarted)} without a start, but counted`,
		].filter(Boolean).join("; ");
		$("span-names").append(...names.map(({ name, count, p50, p99, max }) => element("tr", "",
			element("td", "name", name), figureCell(WHOLE.format(count)),
			...[p50, p99, max].map(ns => figureCell(time(ns))))));
		this.choices = slowest.map(span => {
			const button = element("button", "", span.name), range = slicesOf(trace, span);
			const row = element("tr", "", element("td", "name", button), figureCell(time(span.duration)),
				figureCell(time(span.end - span.duration, trace.sliceTime, length)),
				element("td", "id", span.traceId));
			row.onclick = () => pick(range, trace.threads.find(({ id }) => id === `${span.tid}`) ?? null);
			$("slowest").append(row);
			return { button, range };
		});
		oneTabStop($("slowest"));
	}

	/** @param {Span} picked */
	show(picked) {
		for (const { button, range } of this.choices)
			press(button, range === picked);
	}
}
