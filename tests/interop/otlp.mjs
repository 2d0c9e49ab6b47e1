// otlp.mjs FOLDER: reads lines of [type, base64] or [type, object], and writes each as the other.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const { collector } = createRequire(`${process.argv[2]}/`)(
	"@opentelemetry/otlp-transformer/build/src/generated/root").opentelemetry.proto;

for (const line of readFileSync(0, "utf8").split("\n").filter(Boolean)) {
	const [name, value] = JSON.parse(line), type = collector.trace.v1[name] ?? collector.logs.v1[name];
	console.log(JSON.stringify(typeof value === "string"
		? type.toObject(type.decode(Buffer.from(value, "base64")),
			{ longs: String, bytes: String, json: true })
		: Buffer.from(type.encode(type.fromObject(value)).finish()).toString("base64")));
}
