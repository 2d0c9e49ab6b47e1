// SPDX-License-Identifier: MIT
// Holds what the user has chosen, and keeps the parts of the page in step with it.

class Page {
	/** @param {Trace} trace */
	constructor(trace) {
		this.trace = trace;
		this.span = { from: 0, to: trace.slices };
		/** @type {Row | null} */
		this.thread = null;
		this.chosen = { inverted: false, byThread: false, old: false };
		this.sums = new Sums(trace, trace.threads, this.span);
		this.hot = this.sums.byFunction();
		this.redrawing = 0;
		this.search = /** @type {HTMLInputElement} */ ($("search"));

		this.colors = new Colors(trace, this.hot);
		this.flame = new Flame(this.colors, this.tree());
		this.table = new Table(trace, this.colors, id => this.pickFunction(id));
		this.timeline = new Timeline(trace,
			thread => this.narrow(this.span, thread === this.thread ? null : thread));
		this.brush = new Brush(trace, span => this.narrow(span, this.thread));
		this.spans = new Spans(trace, (span, thread) => {
			this.thread = thread;
			this.brush.set(span);
		});
		showHeading(trace, this.sums.all);
		this.hideWhatIsEmpty();
		this.listen();
		this.showLegend();
		this.show();
	}

	hideWhatIsEmpty() {
		const { oldTitle, threads } = this.trace;
		$("timeline").hidden = !document.querySelector(".lane");
		$("timeline").classList.toggle("alone", !threads.length);
		$("graph").hidden = $("hottest").hidden = $("keys").hidden = !this.sums.stacks.length;
		$(oldTitle ? "grouping" : "sides").hidden = true;
	}

	listen() {
		this.offer("inverted", "top-down", "inverted");
		this.offer("byThread", "merged", "by-thread");
		this.offer("old", "side-new", "side-old");
		this.search.oninput = () => {
			this.table.picked = -1;
			this.showSearch();
		};
		this.search.onkeydown = event => onKey(event, { Enter: () => this.flame.nextMarked() });
		onkeydown = event => event.target === this.search ||
			onKey(event, { "/": () => this.search.focus() });
		// A scroll bar that comes or goes changes the width too.
		new ResizeObserver(() => this.timeline.layOut()).observe($("axis"));
		new ResizeObserver(() => requestAnimationFrame(() => this.flame.layOut())).observe($("flame"));
		matchMedia("(prefers-color-scheme: dark)").onchange = () => {
			this.colors.readTheme();
			this.showLegend();
			this.showSearch();
		};
	}

	/**
	 * @param {"inverted" | "byThread" | "old"} choice
	 * @param {string} no
	 * @param {string} yes
	 */
	offer(choice, no, yes) {
		const choose = (/** @type {boolean} */ value) => {
			this.chosen[choice] = value;
			press($(no), !value);
			press($(yes), value);
		};
		choose(false);
		for (const id of [no, yes])
			$(id).onclick = () => {
				choose(id === yes);
				if (choice !== "old")
					this.flame.zoomPath = [];
				this.flame.show(this.tree());
				this.showMarks();
			};
	}

	threads() {
		return this.thread ? [this.thread] : this.trace.threads;
	}

	tree() {
		const { inverted, byThread, old } = this.chosen;
		// Two builds of a program often differ in name, and must still be compared.
		const processes = !byThread && !this.trace.oldTitle;
		const tree = new Tree(this.sums, { inverted, processes, side: old ? "old" : "weight" },
			this.thread ? `only ${threadName(this.thread)}` : "all");
		if (byThread)
			tree.split(this.threads(), this.span);
		return tree;
	}

	/**
	 * A drag may ask many times before the next picture.
	 * @param {Span} span
	 * @param {Row | null} thread
	 */
	narrow(span, thread) {
		this.span = span;
		this.thread = thread;
		this.redrawing ||= requestAnimationFrame(() => {
			this.redrawing = 0;
			this.sums = new Sums(this.trace, this.threads(), this.span);
			this.hot = this.sums.byFunction();
			this.show();
		});
	}

	show() {
		this.timeline.show(this.span, this.thread);
		this.spans.show(this.span);
		this.flame.show(this.tree());
		this.showSearch();
	}

	showLegend() {
		$("legend").replaceChildren(...this.colors.legend(Boolean(this.trace.oldTitle))
			.map(([name, color]) => element("li", "", swatch(color), name)));
	}

	showSearch() {
		const found = matches(this.trace.functions, this.search.value);
		this.table.show(this.hot.filter(({ id }) => !found || found[id]), this.sums.all);
		this.showMarks();
	}

	/** Marks the function that was picked in the table, or else those that were found. */
	showMarks() {
		const { picked } = this.table, { functions } = this.trace, { root, shape } = this.flame.tree;
		const marks = picked < 0 ? matches(functions, this.search.value)
			: functions.map((_, id) => id === picked);
		const weight = marks ? this.sums.marked(marks, shape.side) : 0;
		$("matched").textContent = !marks ? ""
			: weight ? `${percent(weight / root[shape.side])} match` : "No match";
		this.flame.marks = marks;
		this.flame.paint();
	}

	/** @param {number} id */
	pickFunction(id) {
		this.showMarks();
		if (id < 0)
			return;
		this.flame.nextMarked();
		$("frame").scrollIntoView({ block: "nearest" });
	}
}

addEventListener("DOMContentLoaded", async () => {
	try {
		const trace = await unpack($("data").textContent ?? "");
		$("data").remove();
		$("waiting").hidden = true;
		$("main").hidden = false;
		new Page(trace);
	} catch (error) {
		$("main").hidden = true;
		$("waiting").hidden = false;
		$("waiting").textContent = "This page cannot be shown: its file is incomplete, " +
			`or this browser is from before 2024. (${error})`;
	}
});
