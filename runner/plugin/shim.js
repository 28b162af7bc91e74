// The JavaScript side of a plugin call. Node reads it from stdin; it evaluates one
// plugin and is then killed. It guards nothing: the host checks every frame.
"use strict";

// The block keeps these names out of the global scope, which is the plugin's.
{
  // The context may replace any global, so ours are taken first.
  const { Array, BigInt, Error, JSON, Map, Math, Number, Object, Promise, Reflect, RegExp, String } = globalThis;
  const { Buffer, TypeError, process, require } = globalThis;
  const global = globalThis;
  const fs = require("node:fs");
  const path = require("node:path");
  const { inspect, types } = require("node:util");
  const vm = require("node:vm");
  const inspector = once(openInspector);
  const outcomes = once(openOutcomes);

  const FROM_HOST = 3;
  const TO_HOST = 4;
  const OUTCOMES = 5;
  const LONGEST_FRAME = (16 << 20) + 64;
  const MAIN_FILES = ["index", "main", "plugin"].flatMap((stem) => [`${stem}.js`, `${stem}.mjs`, `${stem}.cjs`]);
  // JSON.parse and JSON.stringify know no BigInt, so it passes through them as a
  // string that starts with this.
  const BIG = `bigint${Math.random().toString(36).slice(2)}:`;
  const MARKED = new RegExp(`"${BIG}(-?\\d+)"`, "g");

  /** @typedef {(specifier: string, options?: any) => Promise<any>} Importer */

  // The name that the plugin's source or main file has in a stack trace.
  let file = "plugin.js";
  /** @type {Importer} */
  let importModule = (specifier, options) => import(specifier, options);

  /**
   * @template T
   * @param {() => T} make
   * @returns {() => T}
   */
  function once(make) {
    /** @type {T | undefined} */
    let made;
    return () => (made ??= make());
  }

  /**
   * Parses JSON. An integer that a number cannot hold becomes a BigInt.
   * @param {string} text
   * @returns {any}
   */
  function decode(text) {
    if (!/\d{16}/.test(text)) return JSON.parse(text);
    const marked = markBigIntegers(text);
    return marked === text ? JSON.parse(text) : restoreBigIntegers(JSON.parse(marked));
  }

  /**
   * It allocates only for the long integers, since a large context has millions of other tokens.
   * @param {string} text JSON with a space before it
   * @returns {string}
   */
  function markBigIntegers(text) {
    const QUOTE = 0x22;
    const BACKSLASH = 0x5c;
    const parts = [];
    let copied = 0;
    let scanned = 0;
    let inString = false;
    for (const { 0: digits, index } of text.matchAll(/(?<=[ :,[])-?\d{16,}(?![\d.eE])/g)) {
      for (; scanned < index; scanned++) {
        const code = text.charCodeAt(scanned);
        if (code === QUOTE) inString = !inString;
        if (code === BACKSLASH) scanned++;
      }
      if (inString || Number.isSafeInteger(Number(digits))) continue;
      parts.push(text.slice(copied, index), `"${BIG}`, digits, '"');
      copied = index + digits.length;
    }
    if (parts.length === 0) return text;
    parts.push(text.slice(copied));
    return parts.join("");
  }

  /**
   * It works in place. A reviver of JSON.parse would take several times the memory.
   * @param {any} value
   * @returns {any}
   */
  function restoreBigIntegers(value) {
    if (typeof value === "string") return value.startsWith(BIG) ? BigInt(value.slice(BIG.length)) : value;
    if (typeof value !== "object" || value === null) return value;
    for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) {
      const restored = restoreBigIntegers(value[key]);
      if (typeof restored === "bigint") value[key] = restored;
    }
    return value;
  }

  /**
   * Writes JSON, and refuses what JSON.stringify would turn into null or {}.
   * @param {unknown} root
   * @returns {string}
   */
  function encode(root) {
    const text = JSON.stringify(root ?? null, (key, value) => {
      if (typeof value === "bigint") return BIG + value;
      const lost = whatIsLost(value);
      if (lost) throw new TypeError(`${lost}${key && ` at key ${JSON.stringify(key)}`} is not JSON`);
      return value;
    });
    return (text ?? "null").replace(MARKED, "$1");
  }

  /**
   * @param {unknown} value
   * @returns {string} a name for the value if JSON cannot hold it, or else ""
   */
  function whatIsLost(value) {
    if (typeof value === "number") return Number.isFinite(value) ? "" : String(value);
    if (typeof value === "function" || typeof value === "symbol") return `a ${typeof value}`;
    if (typeof value !== "object" || value === null || Array.isArray(value)) return "";
    const tag = Object.prototype.toString.call(value).slice("[object ".length, -1);
    return tag === "Object" ? "" : `an object of type ${tag}`;
  }

  /**
   * @param {string} kind
   * @param {unknown} value
   */
  function send(kind, value) {
    const line = Buffer.from(`${kind} ${encode(value)}\n`);
    for (let sent = 0; sent < line.length; ) sent += fs.writeSync(TO_HOST, line, sent);
  }

  /**
   * @param {Buffer} line
   * @returns {[kind: string, value: any]}
   */
  function parseFrame(line) {
    const space = line.indexOf(0x20);
    return [line.toString("latin1", 0, space), decode(line.toString("utf8", space))];
  }

  let received = Buffer.alloc(1 << 16);

  /**
   * The host sends one frame and then waits, so a read never runs into the next.
   * @returns {[kind: string, value: any]}
   */
  function receive() {
    let length = 0;
    do {
      if (length === received.length) {
        // Its pages take memory only once they are written.
        const larger = Buffer.allocUnsafeSlow(LONGEST_FRAME);
        received.copy(larger);
        received = larger;
      }
      const size = fs.readSync(FROM_HOST, received, length, received.length - length, null);
      if (size === 0) process.exit(1);
      length += size;
    } while (received[length - 1] !== 0x0a);
    const line = received.subarray(0, length);
    if (received.length === LONGEST_FRAME) received = Buffer.alloc(1 << 16);
    return parseFrame(line);
  }

  /**
   * Ends the call. Waiting for the kill keeps timers and exit handlers from running.
   * @param {string} kind
   * @param {unknown} value
   */
  function answer(kind, value) {
    send(kind, value);
    receive();
  }

  /**
   * @param {unknown} thrown
   * @param {number} [line] where it was thrown, if its stack does not say
   * @param {string} [prefix] goes before the message
   */
  function fail(thrown, line = 0, prefix = "") {
    if (!types.isNativeError(thrown) && !(thrown instanceof Error)) {
      return answer("error", { message: prefix + (typeof thrown === "string" ? thrown : inspect(thrown)), line });
    }
    const lines = String(thrown.stack).split("\n");
    const stack = lines.filter((text) => !/^ +at .*(\[stdin\]|node:|<anonymous>\)?$)/.test(text)).join("\n");
    const namesTheShim = / imported from \S*\[stdin\]|\nRequire stack:\n- \S*\[stdin\]/;
    const message = prefix + String(thrown.message).replace(namesTheShim, "");
    answer("error", { type: String(thrown.name), message, line: lineIn(stack) ?? line, stack });
  }

  /**
   * @param {string} stack
   * @returns {number | undefined} the innermost line of the plugin's own file
   */
  function lineIn(stack) {
    const names = path.isAbsolute(file) ? [file, urlOf(file)] : [file];
    const name = names.map((text) => text.replace(/[^\w/]/g, "\\$&")).join("|");
    const found = new RegExp(`^(?: +at (?:.*[ (])?)?(?:${name}):(\\d+)(?::\\d+\\)?)?$`, "m").exec(stack);
    return found ? Number(found[1]) : undefined;
  }

  class HostError extends Error {
    name = "HostError";
  }

  /**
   * @param {string} name
   * @returns {(...args: unknown[]) => unknown}
   */
  function hostFunction(name) {
    return (...args) => {
      send("call", { name, args });
      const [kind, value] = receive();
      if (kind === "throw") throw new HostError(value);
      return value;
    };
  }

  /**
   * @param {string} name
   * @returns {(...args: unknown[]) => Promise<unknown>}
   */
  function asyncHostFunction(name) {
    return async (...args) => {
      send("begin", { name, args });
      const [begun, id] = receive();
      if (begun === "throw") throw new HostError(id);
      // The stack is taken now, while it has the plugin's line.
      const error = new HostError();
      const [kind, value] = await outcomes()(id);
      if (kind === "return") return value;
      error.stack = String(error.stack).replace(/.*/, () => `HostError: ${value}`);
      error.message = value;
      throw error;
    };
  }

  /**
   * Watches the pipe for the outcomes of asynchronous host functions.
   * @returns {(id: number) => Promise<[kind: string, value: any]>}
   */
  function openOutcomes() {
    const pipe = new (require("node:net").Socket)({ fd: OUTCOMES, readable: true, writable: false });
    /** @type {Map<number, (outcome: [string, any]) => void>} */
    const waiting = new Map();
    /** @type {Buffer[]} */
    const parts = [];
    pipe.on("data", (/** @type {Buffer} */ data) => {
      for (let end; (end = data.indexOf(0x0a)) >= 0; data = data.subarray(end + 1)) {
        const [kind, [id, value]] = parseFrame(Buffer.concat([...parts.splice(0), data.subarray(0, end)]));
        waiting.get(id)?.([kind, value]);
        waiting.delete(id);
      }
      parts.push(data);
      // An idle pipe must not hide that the plugin waits for nothing.
      if (waiting.size === 0) pipe.unref();
    });
    return (id) => {
      pipe.ref();
      return new Promise((resolve) => waiting.set(id, resolve));
    };
  }

  /**
   * Assigning would run a setter, such as that of __proto__.
   * @param {string} name
   * @param {unknown} value
   */
  function define(name, value) {
    Object.defineProperty(global, name, { value, writable: true, enumerable: true, configurable: true });
  }

  /**
   * V8's console mode is the one that allows a top-level await and also gives the
   * last value. Only the inspector offers it.
   * @returns {(source: string) => Promise<unknown>}
   */
  function openInspector() {
    /** @type {import("node:inspector").Session} */
    const session = new (require("node:inspector").Session)();
    session.connect();
    // The inspector refers to values by id. Pushing one onto this array gives us the value itself.
    /** @type {unknown[]} */
    const fetched = [];
    /** @type {string | undefined} */
    let objectId;
    define(BIG, fetched);
    session.post("Runtime.evaluate", { expression: `this["${BIG}"]` }, (_, reply) => {
      objectId = reply.result.objectId;
    });
    Reflect.deleteProperty(global, BIG);

    /** @param {import("node:inspector").Runtime.RemoteObject} remote */
    const fetch = (remote) => {
      const functionDeclaration = "function (value) { this.push(value) }";
      session.post("Runtime.callFunctionOn", { objectId, functionDeclaration, arguments: [remote] });
      return fetched.pop();
    };
    return (source) =>
      new Promise((resolve) => {
        const request = { expression: `${source}\n//# sourceURL=${path.isAbsolute(file) ? urlOf(file) : file}`, replMode: true, awaitPromise: true };
        session.post("Runtime.evaluate", request, (error, answered) => {
          if (error) return fail(new Error(error.message));
          const reply = /** @type {import("node:inspector").Runtime.EvaluateReturnType} */ (answered);
          const details = reply.exceptionDetails;
          if (!details) return resolve(fetch(reply.result));
          // Only an error in parsing comes with no stack trace, and has the plugin's line here.
          const parsing = reply.result.className === "SyntaxError" && !details.stackTrace;
          fail(fetch(reply.result), parsing ? Math.min(details.lineNumber + 1, source.split("\n").length) : 0);
        });
      });
  }

  /**
   * @param {string} source
   * @returns {string} why it is not the body of an async function, or else ""
   */
  function syntaxErrorOf(source) {
    try {
      new vm.Script(`async () => {${source.replace(/^#!/, "//")}\n}`);
      return "";
    } catch (error) {
      return String(error);
    }
  }

  /**
   * @param {string} source
   * @returns {boolean} whether it has syntax that only an ES module may have
   */
  function isModule(source) {
    const mayBe = /(?:^|[;}]|\*\/)[ \t]*(?:import|export)\b|\bimport\.meta\b/m.test(source);
    return mayBe && /outside a module|token 'export'/.test(syntaxErrorOf(source));
  }

  /**
   * A script has no import() in console mode, so each one becomes a call of a global.
   * @param {string} source
   * @returns {string}
   */
  function redirectImports(source) {
    const word = /\bimport(?=\s*\()/g;
    /** @type {(places: Set<number>, text: string) => string} */
    const replaced = (places, text) => source.replace(word, (found, at) => (places.has(at) ? text : found));
    // An escape is an error in the keyword, but not in a string, a comment or a method's name.
    // Halving the list keeps the parses few where most are in comments.
    /** @type {(places: number[]) => number[]} */
    const keywordsAmong = (places) => {
      if (!syntaxErrorOf(replaced(new Set(places), "\\u0069mport"))) return [];
      if (places.length === 1) return places;
      const half = places.length >> 1;
      return [...keywordsAmong(places.slice(0, half)), ...keywordsAmong(places.slice(half))];
    };
    const places = Array.from(source.matchAll(word), (match) => Number(match.index));
    if (places.length === 0 || syntaxErrorOf(source)) return source;
    Object.defineProperty(global, "$$load", { value: importModule, configurable: true });
    return replaced(new Set(keywordsAmong(places)), "$$load");
  }

  /**
   * @param {string} source
   * @returns {Promise<unknown>} the script's last value
   */
  async function evaluate(source) {
    // Trying a script first would not do: there, `await (x)` calls a function named await.
    if (/\bawait\b/.test(source)) return inspector()(redirectImports(source));
    return new vm.Script(redirectImports(source), { filename: file }).runInThisContext({ displayErrors: false });
  }

  /**
   * @param {string} name
   * @returns {string}
   */
  function urlOf(name) {
    return require("node:url").pathToFileURL(name).href;
  }

  /**
   * Keeps Node's warning that the vm's modules are experimental out of the plugin's output.
   * @template T
   * @param {() => T} make
   * @returns {T}
   */
  function quietly(make) {
    const { emitWarning } = process;
    process.emitWarning = () => {};
    try {
      return make();
    } finally {
      process.emitWarning = emitWarning;
    }
  }

  /**
   * Node keeps the place of a syntax error in an ES module to itself, but puts it at
   * the top of the stack when a script throws that error.
   * @param {any} error
   * @returns {never}
   */
  function throwWithPlace(error) {
    if (!types.isNativeError(error) || !/^SyntaxError: .*\n +at .*node:internal/.test(String(error.stack))) throw error;
    const stack = error.stack;
    try {
      vm.runInNewContext("throw error", { error }, "unknown");
    } catch {
      const [place] = String(error.stack).split("\n");
      if (place.startsWith("unknown:")) error.stack = stack;
      else if (lineIn(place) === undefined && /:\d+$/.test(place)) error.message += `, at ${place}`;
    }
    throw error;
  }

  /**
   * Runs an ES module that is in no file. Its imports start from the working directory.
   * @param {string} source
   * @returns {Promise<{exports: any}>}
   */
  async function runModule(source) {
    /** @type {any} */
    const options = {
      identifier: file,
      initializeImportMeta: (/** @type {object} */ meta) => Object.assign(meta, { url: urlOf(file) }),
      /** @type {(specifier: string, module: unknown, attributes: object) => Promise<any>} */
      importModuleDynamically: (specifier, _, attributes) => importModule(specifier, { with: attributes }),
    };
    const module = quietly(() => new vm.SourceTextModule(source, options));
    // The imports run in the order in which they are written.
    let previous = Promise.resolve();
    await module.link(async (specifier, _, { attributes }) => {
      previous = previous.then(() => importModule(specifier, { with: attributes }));
      const exports = /** @type {any} */ (await previous);
      const names = Object.keys(exports);
      return new vm.SyntheticModule(names, function () {
        for (const name of names) this.setExport(name, exports[name]);
      });
    });
    await module.evaluate();
    return { exports: module.namespace };
  }

  /**
   * @param {any} exports the key "exports" of a package.json, or a part of it
   * @returns {string | undefined} the file that an import of the package gets
   */
  function exportedFile(exports) {
    if (typeof exports === "string") return exports;
    const applies = (/** @type {string} */ key) => /^(\.|node|import|require|default|\d+)$/.test(key);
    return Object.keys(exports ?? {}).filter(applies).map((key) => exportedFile(exports[key])).find((name) => name);
  }

  /**
   * @param {string} name a file or a folder
   * @returns {string} the real path of the file, or of the folder's main file
   */
  function findMainFile(name) {
    const found = fs.realpathSync(name);
    if (!fs.statSync(found).isDirectory()) return found;
    const manifest = path.join(found, "package.json");
    const { exports, main } = fs.existsSync(manifest) ? require(manifest) : { exports: null, main: null };
    const stated = exportedFile(exports) ?? main;
    if (stated) return require.resolve(path.resolve(found, stated));
    const usual = MAIN_FILES.map((base) => path.join(found, base)).find((candidate) => fs.existsSync(candidate));
    if (usual) return fs.realpathSync(usual);
    throw new Error(`${name} has no main file: name one in package.json, or call it index.js, main.js or plugin.js`);
  }

  /**
   * Makes require and import start from the plugin's main file.
   */
  function resolveFromFile() {
    /** @type {any} */
    const Module = require("node:module");
    const importer = new Module(file);
    importer._compile("module.exports = (specifier, options) => import(specifier, options)", file);
    importModule = importer.exports;
    define("require", Module.createRequire(file));
    define("__filename", file);
    define("__dirname", path.dirname(file));
  }

  /** @param {string} name a package, or a path that starts with "/" or "." */
  async function preload(name) {
    try {
      const isPath = /^[./]/.test(name);
      await importModule(isPath ? urlOf(findMainFile(name)) : name).catch((error) =>
        // Only require searches NODE_PATH and the system's packages.
        !isPath && error?.code === "ERR_MODULE_NOT_FOUND" ? require(name) : throwWithPlace(error),
      );
    } catch (error) {
      fail(error, 0, `preload ${name}: `);
    }
  }

  /**
   * Calls a function that is a property of the first owner that has it.
   * @param {any[]} owners
   * @param {string} name
   * @param {object} context
   * @returns {unknown}
   */
  function callExport(owners, name, context) {
    /** @type {(owner: any, key: string) => boolean} */
    const has = (owner, key) =>
      typeof owner?.[key] === "function" &&
      [Object, Function].every(({ prototype }) => Object.getOwnPropertyDescriptor(prototype, key)?.value !== owner[key]);
    const owner = owners.find((candidate) => has(candidate, name));
    if (owner) return owner[name](context);
    const names = owners.flatMap((candidate) => Object.keys(candidate ?? {}).filter((key) => has(candidate, key)));
    const others = names.filter((key, i) => names.indexOf(key) === i).slice(0, 20);
    const hint = others.length > 0 ? `; it has ${others.join(", ")}` : "";
    throw new TypeError(`the plugin exports no function named ${JSON.stringify(name)}${hint}`);
  }

  /**
   * @param {any} exports of an ES module, or of CommonJS as import gives them
   * @param {Start} start
   * @returns {unknown}
   */
  function valueOfModule(exports, start) {
    if (start.function) {
      // A method of module.exports may be a named export too, and must keep its `this`.
      const isMethod = exports.default?.[start.function] === exports[start.function];
      const owners = isMethod ? [exports.default, exports] : [exports, exports.default];
      return callExport(owners, start.function, start.context);
    }
    if (!("default" in exports)) {
      throw new TypeError("an ES module has no last value: write `export default VALUE`, or name a function to call");
    }
    if (typeof exports.default === "function") {
      throw new TypeError('the default export is a function: to call it, name the function "default"');
    }
    return exports.default;
  }

  /**
   * Runs a script, and calls a function that it declares or puts in module.exports.
   * @param {string} source
   * @param {string} name
   * @param {object} context
   * @returns {Promise<unknown>}
   */
  async function callInScript(source, name, context) {
    const module = { exports: {} };
    define("module", module);
    define("exports", module.exports);
    // A const is no property of the global object, so only code can read it.
    const isVariable = /^[\p{ID_Start}$_][\p{ID_Continue}$]*$/u.test(name) && !syntaxErrorOf(`let ${name}`);
    const read = () => (isVariable ? vm.runInThisContext(`typeof ${name} === "function" ? ${name} : null`) : null);
    const builtIn = read();
    await evaluate(source);
    const declared = read();
    const owners = [module.exports, declared === builtIn ? {} : { [name]: declared }, { default: module.exports }];
    return callExport(owners, name, context);
  }

  /**
   * Removes all that Node adds to the language, but the console. This is no guard: a
   * plugin can reach it all again.
   * @param {string[]} standard the globals of the language
   */
  function makeBare(standard) {
    for (const name of Object.getOwnPropertyNames(global)) {
      if (!standard.includes(name)) Reflect.deleteProperty(global, name);
    }
    importModule = async (specifier) => {
      throw new Error(`a bare plugin cannot import ${specifier}`);
    };
  }

  /**
   * @typedef {object} Start
   * @property {string} source
   * @property {Record<string, unknown>} context
   * @property {string[]} functions
   * @property {string[]} [async_functions]
   * @property {string} [function]
   * @property {string} [path]
   * @property {boolean} [bare]
   */

  /**
   * @param {Start} start
   * @returns {Promise<unknown>} the plugin's value
   */
  async function run(start) {
    if (start.bare) makeBare(vm.runInNewContext("Object.getOwnPropertyNames(globalThis)"));
    if (start.path) {
      file = findMainFile(start.path);
      resolveFromFile();
    }
    define("HostError", HostError);
    if (!start.function) for (const name of Object.keys(start.context)) define(name, start.context[name]);
    for (const name of start.functions) define(name, hostFunction(name));
    for (const name of start.async_functions ?? []) define(name, asyncHostFunction(name));

    const source = start.path && !start.function ? fs.readFileSync(file, "utf8").replace(/^\ufeff/, "") : start.source;
    if (start.path && (start.function || isModule(source))) {
      return valueOfModule(await importModule(urlOf(file)).catch(throwWithPlace), start);
    }
    if (isModule(source)) return valueOfModule((await runModule(source).catch(throwWithPlace)).exports, start);
    return start.function ? callInScript(source, start.function, start.context) : evaluate(source);
  }

  // Does ahead of the call what Node would otherwise load and compile during it.
  async function warmUp() {
    encode([await evaluate("({ a: [1.5, 'b'] })"), await evaluate("await 0"), decode("[1]")]);
    await run({ source: "0", context: {}, functions: [] });
    parseFrame(Buffer.from("a 1"));
    inspect({ a: [1] });
    process.stdout.write("");
  }

  async function main() {
    // Output that Node had queued for a full pipe would be lost when it is killed.
    for (const name of /** @type {const} */ (["stdout", "stderr"])) {
      const open = /** @type {() => any} */ (Object.getOwnPropertyDescriptor(process, name)?.get);
      const get = once(() => {
        const stream = open.call(process);
        stream._handle.setBlocking(true);
        return stream;
      });
      Object.defineProperty(process, name, { get });
    }
    const words = process.argv.splice(2);
    if (words.includes("warm")) await warmUp();
    process.on("uncaughtException", (thrown) => fail(thrown));
    process.on("unhandledRejection", (thrown) => fail(thrown));
    process.on("beforeExit", () => fail(new Error("the plugin waits for a promise that nothing can settle")));
    for (const word of words) if (word.startsWith("preload=")) await preload(word.slice("preload=".length));
    send("ready", {});
    const [, start] = receive();
    answer("result", await run(start));
  }

  main().catch(fail);
}
