// SPDX-License-Identifier: MIT
// The trace's name and totals, and what must be known before the picture is trusted.

/** @type {Record<string, string>} */
const ENDINGS = { "off-cpu": " off-CPU", alloc: " allocated", live: " still held" };

/** @param {Trace} trace @param {Branch} sum of the whole trace */
function showHeading(trace, sum) {
	const { title, oldTitle } = trace;
	document.title = `${title} · ringtrace`;
	$("title").textContent = oldTitle ? `${oldTitle} → ${title}` : title;
	for (const [figure, ...rest] of factsOf(trace, sum).map(fact => fact.split(" ")))
		$("facts").append(element("li", "", element("b", "", figure), ` ${rest.join(" ")}`));
	$("commands").append(...trace.commands.map(line => element("li", "", element("code", "", line))));
	for (const [point, reason] of warningsOf(trace, sum))
		$("warnings").append(element("li", "", element("b", "", point), ` ${reason}`));
}

/** @param {Trace} trace @param {Branch} sum */
function factsOf(trace, { weight, variance }) {
	const threads = trace.threads.filter(({ id }) => id).length;
	const events = trace.events.reduce((count, row) => count + row.total, 0);
	const facts = weight || events ? [time(trace.slices * trace.sliceTime)] : [];
	const timed = trace.measure === "cpu" && trace.unit === "nanoseconds";
	if (weight && timed)
		facts.push(counted(trace.samples, "samples"));
	if (weight)
		facts.push(roughMark(weight, variance) + amount(trace, weight) +
			(timed ? " on the CPU" : ENDINGS[trace.measure] ?? ""),
			counted(threads, "threads") + (threads < trace.threads.length ? " and more" : ""));
	if (events)
		facts.push(counted(events, weight ? "other events" : "events"));
	return facts;
}

/**
 * @param {Trace} trace
 * @param {Branch} sum
 * @returns {string[][]} a point and its reason
 */
function warningsOf(trace, sum) {
	const { incomplete, cause, truncated, broken, unsampled, shortened, unnamed, waitsSampled } =
		trace.flaws;
	const lost = trace.losses[0]?.total, cpu = trace.measure === "cpu";
	const { only, slowerThan } = trace.spans;
	const live = trace.measure === "live";
	/** @param {number} weight */
	const part = weight => `${amount(trace, weight)} (${percent(share(weight, sum.weight))})`;
	/** @type {[unknown, string, string][]} */
	const warnings = [
		[only, `Only within ${only === "*" ? "spans" : `spans named ${only}`}` +
			`${slowerThan ? ` that took over ${time(slowerThan)}` : ""}.`,
			"What happened outside them is left out."],
		[lost, `Events and samples lost: ${WHOLE.format(lost)}.`,
			live ? "A block whose free was lost shows as held, so this profile is doubtful."
				: "The timeline shows when; figures there are too low."],
		[incomplete, "The trace is incomplete.",
			`This page shows what could be read${cause ? `: ${cause}` : ""}.`],
		[truncated, `Stacks cut short: ${part(truncated)}.`,
			"They lack their outer callers, and stand under [truncated]."],
		[broken, `Stacks broken: ${part(broken)}.`,
			"A caller could not be found, so they stand under [broken]."],
		[unsampled, `CPU time that the sampler missed: ${part(unsampled)}.`,
			"It has no stacks, and stands as [unsampled]."],
		[shortened, `Too many stacks for one page: ${percent(shortened / (sum.weight + sum.old))} ` +
			"stand under [rare stacks].",
			"Self is exact, but totals are too low. Convert less, with --from, --to or --pid."],
		[unnamed, "Too many names for one page.", "The rarest stand as [other functions]."],
		[roughMark(sum.weight, sum.variance), `This profile rests on ${counted(trace.samples, "samples")}.`,
			`${ROUGH_ESTIMATE} Record for longer, or with a smaller size, as in --alloc=64KB.`],
		[waitsSampled && cpu, "These samples are wall time.",
			".NET samples every managed thread, whether it runs or waits."],
		[!sum.weight && !only, `This trace has no ${cpu ? "CPU samples" : `${measureName(trace)} profile`}.`,
			cpu ? "Take some with “ringtrace record”, or set RINGTRACE_SAMPLE_HZ in the program."
				: `Take one with “ringtrace record --${live ? "alloc" : trace.measure}”.`],
		[trace.oldTitle && !sum.old, "The old trace has nothing to compare with.", ""],
	];
	return warnings.filter(([applies]) => applies).map(([, point, reason]) => [point, reason]);
}
