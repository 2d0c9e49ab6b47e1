// SPDX-License-Identifier: MIT
// The table of the hottest functions, or of those that changed most.

const FIRST_ROWS = 20, MORE_ROWS = 200;

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {(hot: Hot) => number} value
 * @property {(value: number, hot?: Hot) => HTMLElement} cell
 */

/** @param {number} fraction */
function shareCell(fraction) {
	const cell = element("td", "number share", percent(fraction));
	cell.style.setProperty("--share", percent(fraction));
	return cell;
}

/** @param {number} change */
function changeCell(change) {
	const text = points(change);
	return element("td", `number ${text === "0.0" ? "" : change > 0 ? "grew" : "shrank"}`, text);
}

/** @param {Func} func */
function lineCell({ file, line }) {
	const cell = element("td", "line");
	cell.title = line ? `${file}:${line}` : "";
	cell.textContent = cell.title.slice(cell.title.lastIndexOf("/") + 1);
	return cell;
}

class Table {
	/** @param {Trace} trace @param {Colors} colors @param {(id: number) => void} pick */
	constructor(trace, colors, pick) {
		this.trace = trace;
		this.colors = colors;
		this.pick = pick;
		/** @type {Hot[]} */
		this.hot = [];
		this.sum = { weight: 0, old: 0 };
		this.picked = -1;
		this.limit = FIRST_ROWS;
		this.columns = trace.oldTitle ? this.changeColumns() : this.plainColumns();
		this.order = this.columns[0];
		this.headings = this.columns.map(column => this.heading(column));
		this.hasLines = trace.functions.some(({ line }) => line);
		$("columns").append(...this.headings, element("th", "function", "Function"),
			...this.hasLines ? [element("th", "line", "Hottest line")] : [],
			element("th", "module", "Module"));
		if (trace.oldTitle)
			$("hottest-heading").textContent = "What grew and what shrank, in percentage points";
		$("more").onclick = () => {
			const first = this.limit;
			this.limit += MORE_ROWS;
			this.fill();
			$("rows").querySelectorAll("button")[first].focus();
		};
	}

	/** @returns {Column[]} */
	plainColumns() {
		const { unit } = this.trace, words = unit === "nanoseconds" ? time : WHOLE.format;
		return [
			{ title: "Self", value: hot => share(hot.self, this.sum.weight), cell: shareCell },
			{ title: "Total", value: hot => share(hot.total, this.sum.weight), cell: shareCell },
			{ title: unit === "nanoseconds" ? "Self time" : `Self ${unit}`, value: hot => hot.self,
				cell: (self, hot) => {
					const mark = roughMark(self, hot?.selfVariance ?? 0);
					const cell = element("td", "number count", mark + words(self));
					cell.title = mark && ROUGH_ESTIMATE;
					return cell;
				} },
		];
	}

	/** @returns {Column[]} */
	changeColumns() {
		const now = (/** @type {number} */ weight) => share(weight, this.sum.weight);
		const was = (/** @type {number} */ weight) => share(weight, this.sum.old);
		return [
			{ title: "Δ Self", value: hot => now(hot.self) - was(hot.oldSelf), cell: changeCell },
			{ title: "Δ Total", value: hot => now(hot.total) - was(hot.oldTotal), cell: changeCell },
			{ title: "Old self", value: hot => was(hot.oldSelf), cell: shareCell },
			{ title: "New self", value: hot => now(hot.self), cell: shareCell },
		];
	}

	/** @param {Column} column */
	heading(column) {
		const button = element("button", "", column.title);
		button.onclick = () => {
			this.order = column;
			this.fill();
		};
		return element("th", column.cell(0).className, button);
	}

	/** @param {Hot[]} hot @param {Weights} sum */
	show(hot, sum) {
		this.hot = hot;
		this.sum = sum;
		this.fill();
	}

	fill() {
		const size = (/** @type {Hot} */ hot) => Math.abs(this.order.value(hot));
		const shown = this.hot.sort((a, b) => size(b) - size(a) || b.total - a.total)
			.slice(0, this.limit);
		const rest = this.hot.length - shown.length;
		this.headings.forEach((heading, i) => this.columns[i] === this.order
			? heading.setAttribute("aria-sort", "descending") : heading.removeAttribute("aria-sort"));
		$("rows").replaceChildren(...shown.map(hot => this.row(hot)));
		oneTabStop($("rows"));
		$("more").hidden = !rest;
		$("more").textContent = `Show more (${WHOLE.format(rest)} left)`;
	}

	/** @param {Hot} hot */
	row(hot) {
		const func = this.trace.functions[hot.id];
		const button = element("button", "", func.label || func.name);
		button.title = func.name;
		press(button, hot.id === this.picked);
		button.onclick = () => {
			this.picked = hot.id === this.picked ? -1 : hot.id;
			for (const other of $("rows").querySelectorAll("button"))
				press(other, other === button && this.picked >= 0);
			this.pick(this.picked);
		};
		const color = this.trace.oldTitle ? "" : swatch(this.colors.ofFunction(func));
		return element("tr", "", ...this.columns.map(column => column.cell(column.value(hot), hot)),
			element("td", "function", button), ...this.hasLines ? [lineCell(func)] : [],
			element("td", "module", color, func.module));
	}
}
