// Node's hooks for ES modules. On Node 20 this file is also loaded on the loader's own thread.
"use strict";

const { existsSync } = require("node:fs");
const { dirname, relative } = require("node:path");
const { fileURLToPath } = require("node:url");

let port, project;
const waiting = [];

function isTraced(path) {
  const [own, ...installed] = path.split("/node_modules/");
  const isIn = (folder, name) => `/${folder}`.replace(/\.\w+$/, "/").includes(`/${name}/`);
  if (!/\.[cm]?[jt]s$/i.test(path)) return false;
  if (path === project.main) return true;
  if (installed.length)
    return project.include.some((name) => installed.at(-1).startsWith(`${name}/`));
  return !project.exclude.some((name) => isIn(relative(dirname(project.main), own), name));
}

/** TypeScript lets `./queue.ts` be imported as `./queue` or `./queue.js`. */
function spellings(specifier) {
  if (!/^\.\.?(\/|$)/.test(specifier)) return [];
  return [
    specifier.replace(/\.([cm]?)js$/, ".$1ts"),
    ...[".ts", ".js", "/index.ts", "/index.js"].map((end) => specifier + end),
  ];
}

function orTypeScript(specifier, resolve) {
  try {
    return resolve(specifier);
  } catch (error) {
    if (!/\.[cm]?js$/.test(specifier) || !spellings(specifier).length) throw error;
    try {
      return resolve(spellings(specifier)[0]);
    } catch {
      throw error;
    }
  }
}

function resolve(specifier, context, next) {
  const { parentURL } = context;
  if (!/^file:.*\.[cm]?ts$/i.test(parentURL)) return next(specifier, context);
  const isFile = (each) => /\.\w+$/.test(each) && existsSync(new URL(each, parentURL));
  return next(
    [specifier, ...spellings(specifier)].find((each) => each[0] === "." && isFile(each)) ??
      specifier,
    context,
  );
}

function checked(answer) {
  if (answer.error) throw new SyntaxError(answer.error);
  return answer;
}

const tracedPath = (url) =>
  url.startsWith("file:") && isTraced(fileURLToPath(url)) && fileURLToPath(url);

/** Without a source, a CommonJS file is left to `require`, which has its own hook. */
function loaded(answer) {
  const { code, format } = checked(answer);
  return { format, source: format === "module" ? code : null, shortCircuit: true };
}

function inThread(rewritten) {
  const load = (url, context, next) => {
    const path = !context.conditions?.includes?.("require") && tracedPath(url);
    const result = path && loaded(rewritten(path));
    return result?.source
      ? result
      : next(url, result ? { ...context, format: "commonjs" } : context);
  };
  return { resolve, load };
}

function initialize(given) {
  ({ port, project } = given);
  port?.on("message", (answer) => waiting.shift()(answer));
}

async function load(url, context, next) {
  const path = tracedPath(url);
  if (!path) return next(url, context);
  port.postMessage(path);
  return loaded(await new Promise((answered) => waiting.push(answered)));
}

module.exports = { checked, inThread, initialize, isTraced, load, orTypeScript, resolve };
