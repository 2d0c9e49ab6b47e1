// SPDX-License-Identifier: MIT
// Makes and finds elements. Text only ever becomes a text node.

/** @param {string} id */
function $(id) {
	return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} tag @param {string} className @param {(Node | string)[]} children */
function element(tag, className, ...children) {
	const made = document.createElement(tag);
	made.className = className;
	made.append(...children);
	return made;
}

/** @param {string} color */
function swatch(color) {
	const made = element("span", "swatch");
	made.style.background = color;
	return made;
}

/** @param {Element} button @param {boolean} pressed */
function press(button, pressed) {
	button.setAttribute("aria-pressed", String(pressed));
}

/** @param {string} name */
function cssValue(name) {
	return getComputedStyle(document.documentElement).getPropertyValue(name).trim();
}

/** @param {number} value @param {number} low @param {number} high */
function clamp(value, low, high) {
	return Math.min(Math.max(value, low), high);
}

/**
 * Runs the action for a key, unless that is a shortcut of the browser's.
 * @param {KeyboardEvent} event @param {Record<string, () => void>} actions
 */
function onKey(event, actions) {
	const action = actions[event.key];
	if (!action || event.ctrlKey || event.altKey || event.metaKey)
		return;
	event.preventDefault();
	action();
}

/**
 * Makes the buttons of a list one stop for Tab, with arrows between them.
 * @param {HTMLElement} list
 */
function oneTabStop(list) {
	const buttons = [...list.querySelectorAll("button")];
	buttons.forEach((button, i) => {
		const go = (/** @type {number} */ to) => () => buttons[to]?.focus();
		button.tabIndex = i ? -1 : 0;
		button.onfocus = () => buttons.forEach(other => other.tabIndex = other === button ? 0 : -1);
		button.onkeydown = event => onKey(event,
			{ ArrowUp: go(i - 1), ArrowDown: go(i + 1), Home: go(0), End: go(buttons.length - 1) });
	});
}
