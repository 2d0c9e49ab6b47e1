// SPDX-License-Identifier: MIT
// node viewers.mjs FOLDER speedscope|chrome FILE...: prints a line of JSON for each file.
// FOLDER is where npm has put the packages.
import fs from "node:fs";
import { createRequire } from "node:module";

const [folder, format, ...files] = process.argv.slice(2);
const require = createRequire(`${folder}/`);

// The ways in which it departs from speedscope's schema.
function speedscope(document) {
  const schema = require("speedscope/dist/release/file-format-schema.json");
  const validate = new (require("ajv"))().compile(schema);
  return validate(document) ? [] : validate.errors;
}

// Each thread's tree, as the model behind Chrome's Performance panel builds it.
async function chrome(document) {
  const { TraceModel } = await import(require.resolve("@paulirish/trace_engine"));
  const model = TraceModel.Model.createWithAllHandlers();
  const plain = ({ entry, children }) => ({ ...entry, children: children.map(plain) });
  await model.parse(document.traceEvents);
  const { Renderer, Meta } = model.parsedTrace().data;
  return [...Renderer.processes].flatMap(([pid, { threads }]) =>
    [...threads.values()].map(({ name, tree }) => ({
      process: Meta.processNames.get(pid)?.args.name,
      name,
      roots: [...(tree?.roots ?? [])].map(plain),
    })),
  );
}

if (format === "chrome") await import(require.resolve("@paulirish/trace_engine/analyze-trace.mjs"));
for (const file of files)
  console.log(JSON.stringify(await { speedscope, chrome }[format](JSON.parse(fs.readFileSync(file)))));
