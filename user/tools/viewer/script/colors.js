// SPDX-License-Identifier: MIT
// What the colours of frames mean: their module, or in a comparison their change.

const KERNEL_HUE = 27, GREW_HUE = 4, SHRANK_HUE = 217;
/** For the busiest modules, in order. None is near the kernel's. */
const MODULE_HUES = [214, 158, 268, 88, 328, 188, 54];

/**
 * Such as [truncated].
 * @param {Func} func
 */
function isMarker({ name, module }) {
	return module === "ringtrace" && name.startsWith("[");
}

class Colors {
	/** @param {Trace} trace @param {Hot[]} hot of the whole trace, so that colours stay put */
	constructor(trace, hot) {
		/** @type {Map<string, number>} */
		const weights = new Map();
		for (const { id, total } of hot) {
			const func = trace.functions[id], { module } = func;
			if (module && !func.kernel && !isMarker(func))
				weights.set(module, (weights.get(module) ?? 0) + total);
		}
		this.modules = [...weights].sort((a, b) => b[1] - a[1]).map(([module]) => module);
		this.hues = new Map(this.modules.map((module, rank) => [module, MODULE_HUES[rank]]));
		this.hasKernel = trace.functions.some(({ kernel }) => kernel);
		this.saturation = this.lightness = 0;
		this.readTheme();
	}

	readTheme() {
		this.saturation = Number(cssValue("--saturation"));
		this.lightness = Number(cssValue("--lightness"));
	}

	/** @param {number} hue @param {number} strength from 0, which is grey, to about 1 */
	tint(hue, strength = 1) {
		const toBackground = (1 - strength) * (this.lightness > 50 ? 11 : -10);
		// Greens glare at a saturation that suits the other hues.
		const calm = hue > 50 && hue < 200 ? 0.66 : 1;
		return `hsl(${hue} ${this.saturation * strength * calm}% ${this.lightness + toBackground}%)`;
	}

	grey() {
		return this.tint(220, 0.14);
	}

	otherModules() {
		return this.tint(36, 0.36);
	}

	/** @param {Func} func */
	ofFunction(func) {
		const { module, kernel } = func;
		if (isMarker(func))
			return this.grey();
		if (kernel)
			return this.tint(KERNEL_HUE, 1.35);
		const hue = this.hues.get(module);
		return hue ? this.tint(hue) : module ? this.otherModules() : this.grey();
	}

	/**
	 * A quarter of the profile gives the full colour.
	 * @param {number} change
	 */
	ofChange(change) {
		const strength = Math.min(Math.sqrt(Math.abs(change) * 4), 1);
		return strength < 0.1 ? this.grey()
			: this.tint(change > 0 ? GREW_HUE : SHRANK_HUE, 0.2 + 1.3 * strength);
	}

	/** @param {boolean} comparing @returns {string[][]} pairs of a name and a colour */
	legend(comparing) {
		if (comparing)
			return [["its share grew", this.ofChange(1)], ["the same", this.grey()],
				["its share shrank", this.ofChange(-1)]];
		const named = this.modules.slice(0, MODULE_HUES.length);
		const rest = this.modules.length - named.length;
		return [...named.map((module, rank) => [module, this.tint(MODULE_HUES[rank])]),
			...rest ? [[counted(rest, "other modules"), this.otherModules()]] : [],
			...this.hasKernel ? [["kernel", this.tint(KERNEL_HUE, 1.35)]] : []];
	}
}
