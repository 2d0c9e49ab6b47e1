// SPDX-License-Identifier: MIT
// The flame graph: lays out a tree, paints the rows in sight, and follows the pointer and the keys.

const ROW_HEIGHT = 20, NARROWEST_BOX = 1, NARROWEST_LABEL = 26;

/** @typedef {{frame: Frame, x: number, width: number}} Box */

class Flame {
	/** @param {Colors} colors @param {Tree} tree */
	constructor(colors, tree) {
		this.colors = colors;
		this.tree = tree;
		this.view = $("flame");
		this.canvas = /** @type {HTMLCanvasElement} */ ($("canvas"));
		/**
		 * Outlives a range that lacks it.
		 * @type {number[]}
		 */
		this.zoomPath = [];
		this.zoomed = this.current = tree.root;
		/** @type {Box[][]} */
		this.rows = [];
		/**
		 * By function; null while nothing is sought.
		 * @type {boolean[] | null}
		 */
		this.marks = null;

		this.view.onscroll = this.view.onfocus = this.view.onblur = () => this.paint();
		this.view.onkeydown = event => this.key(event);
		this.canvas.onpointermove = event => this.point(event);
		this.canvas.onpointerleave = () => $("tip").hidden = true;
		this.canvas.onclick = event => this.zoom(this.frameAt(event) ?? this.zoomed);
		$("unzoom").onclick = () => {
			this.zoom(this.tree.root);
			this.view.focus();
		};
	}

	/** @param {Tree} tree */
	show(tree) {
		this.tree = tree;
		this.zoomed = this.current = tree.find(this.zoomPath);
		this.layOut();
	}

	/** @param {Frame} frame */
	zoom(frame) {
		this.zoomPath = frame.path();
		this.zoomed = this.current = frame;
		this.layOut();
		this.select(frame);
	}

	layOut() {
		const { side } = this.tree.shape, width = this.view.clientWidth;
		const scale = width / this.zoomed[side];
		this.rows = [];
		for (let frame = /** @type {Frame | null} */ (this.zoomed); frame; frame = frame.parent)
			this.rows.unshift([{ frame, x: 0, width }]);
		for (let row = this.rows[this.zoomed.depth]; row.length;) {
			row = row.flatMap(({ frame: parent, x }) => this.tree.childrenOf(parent)
				.filter(frame => frame[side] * scale >= NARROWEST_BOX)
				.map(frame => {
					const box = { frame, x, width: frame[side] * scale };
					x += box.width;
					return box;
				}));
			this.rows.push(row);
		}
		if (!this.rows[this.current.depth]?.some(box => box.frame === this.current))
			this.current = this.zoomed;
		$("flame-extent").style.height = `${(this.rows.length - 1) * ROW_HEIGHT}px`;
		$("unzoom").hidden = !this.zoomed.parent;
		$("zoom-hint").hidden = Boolean(this.zoomed.parent);
		this.describe();
		this.paint();
	}

	paint() {
		const { clientWidth, clientHeight, scrollTop } = this.view, { canvas } = this;
		const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
		const { fontSize, fontFamily, color } = getComputedStyle(canvas);
		canvas.width = clientWidth * devicePixelRatio;
		canvas.height = clientHeight * devicePixelRatio;
		canvas.style.height = `${clientHeight}px`;
		pen.scale(devicePixelRatio, devicePixelRatio);
		pen.translate(0, -scrollTop);
		Object.assign(pen, { font: `${fontSize} ${fontFamily}`, strokeStyle: color, lineWidth: 2,
			textBaseline: "middle", textRendering: "optimizeSpeed" });
		const first = Math.floor(scrollTop / ROW_HEIGHT);
		for (const box of this.rows.slice(first, first + clientHeight / ROW_HEIGHT + 2).flat())
			this.paintBox(pen, box, color);
	}

	/** @param {CanvasRenderingContext2D} pen @param {Box} box @param {string} ink */
	paintBox(pen, { frame, x, width }, ink) {
		const y = frame.depth * ROW_HEIGHT, left = Math.round(x);
		const inner = Math.max(Math.round(x + width) - left - 1, 0.6);
		const faded = this.marks ? !this.marks[frame.id] : frame.depth < this.zoomed.depth;
		pen.globalAlpha = faded ? 0.3 : 1;
		pen.fillStyle = this.tree.trace.oldTitle ? this.colors.ofChange(this.tree.change(frame))
			: this.colors.ofFunction(frame.func);
		pen.fillRect(left, y, inner, ROW_HEIGHT - 1);
		pen.globalAlpha = faded ? 0.65 : 1;
		pen.fillStyle = ink;
		if (width >= NARROWEST_LABEL)
			pen.fillText(fitted(pen, frame.func.label || frame.func.name, inner - 8), left + 5,
				y + ROW_HEIGHT / 2);
		pen.globalAlpha = 1;
		if (frame === this.current && (frame.parent || document.activeElement === this.view))
			pen.strokeRect(left + 1, y + 1, Math.max(inner - 2, 0), ROW_HEIGHT - 3);
	}

	/** @param {Frame} frame */
	details(frame) {
		const { root, trace } = this.tree, { name, module, inlined, file, line } = frame.func;
		/** @param {number} part @param {number} whole */
		const figure = (part, whole) => `${amount(trace, part)}, ${percent(share(part, whole))}`;
		const mark = roughMark(frame.weight, frame.variance);
		const figures = [mark + figure(frame.weight, root.weight), mark && "from few samples"];
		if (trace.oldTitle)
			figures.push(`was ${figure(frame.old, root.old)} (${points(this.tree.change(frame))})`);
		const facts = [module, inlined && "inlined", ...figures, line && `hottest at ${file}:${line}`];
		return [element("b", "", name), " ", element("span", "quiet", facts.filter(Boolean).join(" · "))];
	}

	describe() {
		$("frame").replaceChildren(...this.details(this.current));
	}

	/**
	 * Makes a frame the current one, and brings it into sight.
	 * @param {Frame | null | undefined} frame
	 */
	select(frame) {
		if (!frame)
			return;
		const y = frame.depth * ROW_HEIGHT, { scrollTop, clientHeight } = this.view;
		this.current = frame;
		this.view.scrollTop = clamp(scrollTop, y + 4 * ROW_HEIGHT - clientHeight, y - ROW_HEIGHT);
		this.describe();
		this.paint();
	}

	/** Goes to the next marked frame in sight, widest first. */
	nextMarked() {
		const marked = this.rows.flat().filter(box => this.marks?.[box.frame.id])
			.sort((a, b) => b.width - a.width).map(box => box.frame);
		this.select(marked[(marked.indexOf(this.current) + 1) % marked.length]);
	}

	/** @param {MouseEvent} event */
	frameAt({ offsetX, offsetY }) {
		const row = this.rows[Math.floor((offsetY + this.view.scrollTop) / ROW_HEIGHT)];
		return row?.find(({ x, width }) => offsetX >= x && offsetX < x + width)?.frame;
	}

	/** @param {PointerEvent} event */
	point(event) {
		const frame = this.frameAt(event), tip = $("tip");
		this.canvas.style.cursor = frame ? "pointer" : "";
		tip.hidden = !frame;
		if (!frame)
			return;
		tip.replaceChildren(...this.details(frame));
		tip.style.left = "0";
		const below = event.clientY + 18, { offsetWidth, offsetHeight } = tip;
		const rightmost = document.body.clientWidth - offsetWidth - 8;
		tip.style.left = `${Math.min(event.clientX + 10, rightmost)}px`;
		tip.style.top = `${below + offsetHeight > innerHeight ? below - offsetHeight - 28 : below}px`;
	}

	/** @param {KeyboardEvent} event */
	key(event) {
		const { current } = this, row = this.rows[current.depth].map(box => box.frame);
		const below = this.rows[current.depth + 1].find(box => box.frame.parent === current);
		onKey(event, {
			ArrowUp: () => this.select(current.parent),
			ArrowDown: () => this.select(below?.frame),
			ArrowLeft: () => this.select(row[row.indexOf(current) - 1]),
			ArrowRight: () => this.select(row[row.indexOf(current) + 1]),
			Enter: () => this.zoom(current),
			Backspace: () => this.zoom(this.zoomed.parent ?? this.zoomed),
			Escape: () => this.zoom(this.tree.root),
		});
	}
}

/** @param {CanvasRenderingContext2D} pen @param {string} name @param {number} room */
function fitted(pen, name, room) {
	let text = name.slice(0, room / 2), width = pen.measureText(text).width;
	if (text === name && width <= room)
		return name;
	while (text && (width = pen.measureText(`${text}…`).width) > room)
		text = text.slice(0, Math.min(text.length - 1, Math.ceil(text.length * room / width)));
	return text.length > 1 ? `${text}…` : "";
}
