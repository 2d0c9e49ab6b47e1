// SPDX-License-Identifier: MIT
// The timeline's axis and lanes: threads, event rates and loss.

const FEWEST_BARS = 20, MOST_BARS = 300, SAMPLES_TO_A_BAR = 20;
const FIRST_LANES = 4, TICK_ROOM = 80;

class Timeline {
	/** @param {Trace} trace @param {(thread: Row | null) => void} pick */
	constructor(trace, pick) {
		this.trace = trace;
		/**
		 * What each lane's label says of a range.
		 * @type {((span: Span, thread: Row | null) => void)[]}
		 */
		this.updates = [];
		// Bars of only a sample or two would show the sampler's rhythm, not the program's.
		const least = trace.perSecond ? SAMPLES_TO_A_BAR * trace.period / trace.sliceTime : 1;
		this.barSlices = Math.ceil(clamp(least, trace.slices / MOST_BARS, trace.slices / FEWEST_BARS));
		this.barSeconds = this.barSlices * trace.sliceTime / 1e9;
		if (trace.threads.length)
			this.addThreads(pick);
		if (trace.spans.slowest.length)
			this.addSlowSpans();
		this.addEvents();
		$("lanes").append(...trace.losses.map(row => this.countLane("loss", row)));
	}

	/**
	 * Weight per second, by bar. A wait is written as it ends, so what is over the most that a
	 * bar can have belongs to the bars before it.
	 * @param {Row} row @param {number} most
	 */
	rates({ slices, weights }, most = Infinity) {
		const rates = new Float64Array(Math.ceil(this.trace.slices / this.barSlices));
		slices.forEach((slice, i) => rates[Math.floor(slice / this.barSlices)] += weights[i]);
		for (let bar = rates.length, over = 0; bar--;) {
			over += rates[bar] / this.barSeconds;
			over -= rates[bar] = Math.min(over, most);
		}
		return rates;
	}

	/** @param {(thread: Row | null) => void} pick */
	addThreads(pick) {
		const { threads, perSecond, measure } = this.trace;
		const rates = threads.map(thread =>
			this.rates(thread, measure === "off-cpu" && thread.id ? perSecond : Infinity));
		const sum = rates.reduce((a, b) => a.map((rate, bar) => rate + b[bar]));
		const full = perSecond || Math.max(...rates.map(lane => Math.max(...lane)));
		/** @param {Row | null} row @param {Float64Array} values @param {number} top */
		const lane = (row, values, top) => {
			const label = row ? laneLabel("button", row.name || row.group, row.id)
				: laneLabel("button", perSecond ? measureName(this.trace) : "Samples", "all threads");
			label.title = row ? threadName(row) : "";
			label.onclick = () => pick(row);
			this.updates.push((span, thread) => {
				const weight = sumRows(row ? [row] : threads, span);
				label.children[2].textContent = this.use(weight / this.seconds(span));
				if (row)
					press(label, row === thread);
			});
			return this.lane(row ? "threads" : "threads sum", label, values, top,
				rate => this.use(rate));
		};
		const lanes = threads.map((thread, i) => lane(thread, rates[i], full));
		$("lanes").append(lane(null, sum, Math.max(...sum, full)),
			...laneGroup(lanes, threads.length, "threads"));
	}

	/** Each is as wide as it lasted, and the slowest is as high as the lane. */
	addSlowSpans() {
		const { slowest } = this.trace.spans, label = laneLabel("span", "Slowest spans", "");
		const longest = new Float64Array(Math.ceil(this.trace.slices / this.barSlices));
		const lasting = slowest.map(span => ({ ...span, ...slicesOf(this.trace, span) }));
		for (const { from, to, duration } of lasting)
			for (let bar = Math.floor(from / this.barSlices); bar * this.barSlices < to; bar++)
				longest[bar] = Math.max(longest[bar], duration);
		label.title = "Slowest span";
		this.updates.push(range => {
			const found = lasting.find(({ from, to }) => from < range.to && to > range.from);
			label.children[2].textContent = found ? time(found.duration) : "";
		});
		$("lanes").append(this.lane("spans", label, longest, slowest[0].duration,
			duration => duration ? time(duration) : "none"));
	}

	/** Every recording has the life of its processes, which need not push the graph down. */
	addEvents() {
		const { events, threads } = this.trace;
		const life = events.filter(row => threads.length && row.group === "Ringtrace-Process");
		const own = events.filter(row => !life.includes(row));
		$("lanes").append(...laneGroup([...own, ...life].map(row => this.countLane("events", row)),
			own.length, "kinds of events"));
	}

	/** @param {string} kind @param {Row} row */
	countLane(kind, row) {
		const label = laneLabel("span", row.name, ""), rates = this.rates(row);
		const words = (/** @type {number} */ rate) => `${ROUGH.format(rate)}/s`;
		label.title = row.group ? `${row.group}/${row.name}` : row.name;
		this.updates.push(span => {
			const count = sumRows([row], span);
			label.children[2].textContent = kind === "loss" ? WHOLE.format(count)
				: words(count / this.seconds(span));
		});
		return this.lane(kind, label, rates, Math.max(...rates), words);
	}

	/**
	 * @param {string} kind @param {HTMLElement} label @param {Float64Array} rates
	 * @param {number} top @param {(rate: number) => string} words
	 */
	lane(kind, label, rates, top, words) {
		const { slices, start, sliceTime } = this.trace, bars = slices / this.barSlices;
		const plot = barChart(rates, top, bars);
		plot.onpointermove = ({ offsetX }) => {
			const bar = clamp(Math.floor(offsetX / plot.clientWidth * bars), 0, rates.length - 1);
			const at = time(start + bar * this.barSlices * sliceTime, this.barSeconds * 1e9);
			$("reading").textContent = `${label.title || "All threads"}: ${words(rates[bar])} at ${at}`;
		};
		plot.onpointerleave = () => $("reading").textContent = "";
		return element("div", `lane ${kind}`, label, plot);
	}

	/** @param {Span} span */
	seconds({ from, to }) {
		return (to - from) * this.trace.sliceTime / 1e9;
	}

	/**
	 * 100% is all of one thread's time.
	 * @param {number} rate
	 */
	use(rate) {
		const { perSecond } = this.trace, use = 100 * rate / perSecond;
		if (!perSecond)
			return `${ROUGH.format(rate)}/s`;
		return use && use < 10 ? `${use.toFixed(1)}%` : `${WHOLE.format(use)}%`;
	}

	/** @param {Span} span @param {Row | null} thread */
	show(span, thread) {
		for (const update of this.updates)
			update(span, thread);
	}

	layOut() {
		const { start, slices, sliceTime } = this.trace, length = slices * sliceTime;
		const least = length * TICK_ROOM / Math.max($("axis").clientWidth, TICK_ROOM);
		const power = 10 ** Math.floor(Math.log10(least));
		const step = power * ([1, 2, 5].find(factor => factor * power >= least) ?? 10);
		$("chart").style.setProperty("--width", `${$("chart").clientWidth}px`);
		$("axis").replaceChildren();
		for (let tick = Math.ceil(start / step); tick * step < start + length - least / 2; tick++) {
			const mark = element("span", "", tick ? time(tick * step, step, start + length) : "0");
			mark.style.left = `${100 * (tick * step - start) / length}%`;
			$("axis").append(mark);
		}
	}
}

/** @param {string} tag @param {string} name @param {string} id */
function laneLabel(tag, name, id) {
	return element(tag, "label", element("span", "name", name), element("span", "quiet id", id),
		element("span", "quiet last"));
}

/**
 * The first lanes, and a button for the rest.
 * @param {HTMLElement[]} lanes
 * @param {number} notable how many of them may show at first
 * @param {string} plural
 */
function laneGroup(lanes, notable, plural) {
	const first = notable > FIRST_LANES + 2 ? FIRST_LANES : notable;
	const group = element("div", "group"), more = element("button", "link");
	const fill = (/** @type {boolean} */ all) => {
		group.replaceChildren(...all ? lanes : lanes.slice(0, first));
		oneTabStop(group);
		more.textContent = all ? "Show fewer"
			: `Show ${first ? "all " : ""}${counted(lanes.length, plural)}`;
		more.onclick = () => fill(!all);
	};
	more.hidden = lanes.length === first;
	fill(false);
	return [group, more];
}

/**
 * Whatever is not zero shows.
 * @param {Float64Array} values
 * @param {number} top
 * @param {number} width
 */
function barChart(values, top, width) {
	const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
	const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
	let steps = "M0 100";
	values.forEach((value, bar) => {
		if (value !== values[bar - 1])
			steps += `H${bar}V${value ? Math.round(100 - clamp(100 * value / top, 8, 100)) : 100}`;
	});
	path.setAttribute("d", `${steps}H${values.length}V100z`);
	svg.setAttribute("viewBox", `0 0 ${width} 100`);
	svg.setAttribute("preserveAspectRatio", "none");
	svg.setAttribute("aria-hidden", "true");
	svg.append(path);
	return svg;
}
