// SPDX-License-Identifier: MIT
// What the text in the search box finds.

/**
 * By function, whether its name or module has the text, in any case. Null for no text.
 * @param {Func[]} functions
 * @param {string} text
 */
function matches(functions, text) {
	if (!text.trim())
		return null;
	const pattern = patternOf(text.trim());
	return functions.map(({ name, module }) => pattern.test(name) || pattern.test(module));
}

/** @param {string} text */
function patternOf(text) {
	try {
		if (/^\/.+\/$/.test(text))
			return new RegExp(text.slice(1, -1), "i");
	} catch {
		// Not an expression, so it is sought as it stands.
	}
	return new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
}
