// Generates src/generated/ from an OpenAPI document, and compiles to dist/. Usage: npm run build [-- DOCUMENT]

import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";

import openapiTS, { astToString } from "openapi-typescript";

const source = process.argv[2] ? resolve(process.env.INIT_CWD ?? ".", process.argv[2]) : "../../schema/openapi.json";
const document = JSON.parse(readFileSync(source, "utf8"));
const { schemas } = document.components;

// The document has an event's `data` as JSON text, which the client hands over parsed.
for (const { properties } of Object.values(schemas)) {
  if (!properties?.data?.contentSchema) continue;
  properties.data = properties.data.contentSchema;
  // A part that narrows a required field would otherwise be typed as optional.
  for (const part of properties.data.allOf ?? []) if (part.properties) part.required = Object.keys(part.properties);
}

const routes = {};
for (const [path, methods] of Object.entries(document.paths)) {
  for (const [method, { operationId, parameters = [], responses }] of Object.entries(methods)) {
    const keyed = parameters.some(({ name }) => name === "Idempotency-Key");
    const file = "*/*" in (responses[200]?.content ?? {});
    routes[operationId] = { method: method.toUpperCase(), path, keyed, file };
  }
}

for (const folder of ["src/generated", "dist"]) rmSync(folder, { recursive: true, force: true });
mkdirSync("src/generated");
const types = await openapiTS(document, { defaultNonNullable: false, emptyObjectsUnknown: true, silent: true });
writeFileSync("src/generated/api.ts", astToString(types));
writeFileSync(
  "src/generated/routes.ts",
  `export const ROUTES = ${JSON.stringify(routes, null, 2)};\n` +
    `export const DESCRIBED_EVENTS = ${JSON.stringify(schemas.OtherEvent.properties.event.not.enum)};\n`,
);

const compiler = fileURLToPath(import.meta.resolve("typescript/bin/tsc"));
process.exitCode = spawnSync(process.execPath, [compiler], { stdio: "inherit" }).status ?? 1;
