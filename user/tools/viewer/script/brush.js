// SPDX-License-Identifier: MIT
// Picks a range of the timeline, by dragging or with the keys.

const LEAST_DRAG = 3, KEY_STEPS = 100;

class Brush {
	/** @param {Trace} trace @param {(span: Span) => void} changed */
	constructor(trace, changed) {
		this.trace = trace;
		this.changed = changed;
		this.span = { from: 0, to: trace.slices };
		$("chart").onpointerdown = event => this.drag(event);
		$("from").onkeydown = event => this.key(event, "from");
		$("to").onkeydown = event => this.key(event, "to");
		$("whole").onclick = () => {
			this.clear();
			$("from").focus();
		};
		this.show();
	}

	/** @param {Span} span */
	set(span) {
		this.span = span;
		this.show();
		this.changed(span);
	}

	clear() {
		this.set({ from: 0, to: this.trace.slices });
	}

	show() {
		const { start, sliceTime, slices } = this.trace, { from, to } = this.span;
		const at = (/** @type {number} */ slice) =>
			time(start + slice * sliceTime, 10 * sliceTime, start + slices * sliceTime);
		const narrowed = to - from < slices;
		for (const [end, slice] of Object.entries(this.span)) {
			$("brush").style.setProperty(`--${end}`, `${100 * slice / slices}%`);
			$(end).setAttribute("aria-valuemax", String(slices));
			$(end).setAttribute("aria-valuenow", String(slice));
			$(end).setAttribute("aria-valuetext", at(slice));
		}
		$("brush").className = narrowed ? "narrowed" : "";
		$("whole").hidden = !narrowed;
		$("range").className = narrowed ? "" : "quiet";
		$("range").textContent = narrowed
			? `${at(from)} to ${at(to)} (${time((to - from) * sliceTime)})`
			: "Drag over a range to see only that";
	}

	/**
	 * A handle moves its end, a drag elsewhere makes a new range, and a click clears it.
	 * @param {PointerEvent} down
	 */
	drag(down) {
		const { left, width } = $("brush").getBoundingClientRect(), { slices } = this.trace;
		const target = /** @type {Element} */ (down.target), chart = $("chart");
		const sliceAt = (/** @type {PointerEvent} */ { clientX }) =>
			clamp(Math.round((clientX - left) / width * slices), 0, slices);
		const otherEnd = { from: this.span.to, to: this.span.from }[target.id];
		const anchor = otherEnd ?? sliceAt(down);
		let moved = false;
		if (down.button || (otherEnd === undefined && !target.closest("svg, #axis")))
			return;
		chart.setPointerCapture(down.pointerId);
		chart.onpointermove = move => {
			const slice = sliceAt(move);
			moved ||= Math.abs(move.clientX - down.clientX) >= LEAST_DRAG;
			if (moved && slice !== anchor)
				this.set({ from: Math.min(anchor, slice), to: Math.max(anchor, slice) });
		};
		chart.onpointerup = () => moved || otherEnd !== undefined || this.clear();
		chart.addEventListener("lostpointercapture",
			() => chart.onpointermove = chart.onpointerup = null, { once: true });
	}

	/** @param {KeyboardEvent} event @param {"from" | "to"} end */
	key(event, end) {
		const { slices } = this.trace, { from, to } = this.span, step = Math.ceil(slices / KEY_STEPS);
		const move = (/** @type {number} */ by) => () => {
			const slide = clamp(by, -from, slices - to);
			this.set(event.shiftKey ? { from: from + slide, to: to + slide }
				: end === "from" ? { from: clamp(from + by, 0, to - 1), to }
				: { from, to: clamp(to + by, from + 1, slices) });
		};
		onKey(event, {
			ArrowLeft: move(-step), ArrowRight: move(step), ArrowDown: move(-1), ArrowUp: move(1),
			PageDown: move(-10 * step), PageUp: move(10 * step), Home: move(-slices), End: move(slices),
			Escape: () => this.clear(),
		});
	}
}
