// The JavaScript side of a plugin call. Node reads it from stdin; it evaluates one
// plugin and is then killed. It guards nothing: the host checks every frame.
"use strict";

// The block keeps these names out of the global scope, which is the plugin's.
{
  // The context may replace any global, so ours are taken first.
  const { Array, BigInt, Buffer, Error, JSON, Math, Number, Object, Promise, RegExp, String, TypeError, process } =
    globalThis;
  const { require } = globalThis;
  const fs = require("node:fs");
  const { inspect, types } = require("node:util");
  const vm = require("node:vm");
  const inspector = once(openInspector);

  const FROM_HOST = 3;
  const TO_HOST = 4;
  const FILE = "plugin.js";
  const PLUGIN_LINE = /^(?: +at (?:.*[ (])?)?plugin\.js:(\d+)(?::\d+\)?)?$/m;
  // JSON.parse and JSON.stringify know no BigInt, so it passes through them as a
  // string that starts with this.
  const BIG = `bigint${Math.random().toString(36).slice(2)}:`;
  const MARKED = new RegExp(`"${BIG}(-?\\d+)"`, "g");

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
    let inString = false;
    const marked = text.replace(/\\.|"|-?\d[\d.eE+-]*/g, (token) => {
      if (token === '"') inString = !inString;
      const big = !inString && /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
      return big ? `"${BIG}${token}"` : token;
    });
    return JSON.parse(marked, (_, value) =>
      typeof value === "string" && value.startsWith(BIG) ? BigInt(value.slice(BIG.length)) : value,
    );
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

  const chunk = Buffer.alloc(1 << 16);

  /**
   * The host sends one frame and then waits, so a read never runs into the next.
   * @returns {[kind: string, value: any]}
   */
  function receive() {
    const parts = [];
    for (let ended = false; !ended; ) {
      const size = fs.readSync(FROM_HOST, chunk, 0, chunk.length, null);
      if (size === 0) process.exit(1);
      parts.push(Buffer.from(chunk.subarray(0, size)));
      ended = chunk[size - 1] === 0x0a;
    }
    const line = Buffer.concat(parts).toString();
    const space = line.indexOf(" ");
    return [line.slice(0, space), decode(line.slice(space))];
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
   */
  function fail(thrown, line = 0) {
    if (!types.isNativeError(thrown) && !(thrown instanceof Error)) {
      return answer("error", { message: typeof thrown === "string" ? thrown : inspect(thrown), line });
    }
    const lines = String(thrown.stack).split("\n");
    const stack = lines.filter((text) => !/^ +at .*(\[stdin\]|node:|<anonymous>\)?$)/.test(text)).join("\n");
    line = Number(PLUGIN_LINE.exec(stack)?.[1] ?? line);
    answer("error", { type: String(thrown.name), message: String(thrown.message), line, stack });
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
   * Assigning would run a setter, such as that of __proto__.
   * @param {string} name
   * @param {unknown} value
   */
  function define(name, value) {
    Object.defineProperty(globalThis, name, { value, writable: true, enumerable: true, configurable: true });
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
    delete (/** @type {any} */ (globalThis)[BIG]);

    /** @param {import("node:inspector").Runtime.RemoteObject} remote */
    const fetch = (remote) => {
      const functionDeclaration = "function (value) { this.push(value) }";
      session.post("Runtime.callFunctionOn", { objectId, functionDeclaration, arguments: [remote] });
      return fetched.pop();
    };
    return (source) =>
      new Promise((resolve) => {
        const request = { expression: `${source}\n//# sourceURL=${FILE}`, replMode: true, awaitPromise: true };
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
   * @returns {Promise<unknown>}
   */
  async function evaluate(source) {
    // Trying a script first would not do: there, `await (x)` calls a function named await.
    if (/\bawait\b/.test(source)) return inspector()(source);
    return new vm.Script(source, { filename: FILE }).runInThisContext({ displayErrors: false });
  }

  // Does ahead of the call what Node would otherwise load and compile during it.
  async function warmUp() {
    encode([await evaluate("({ a: [1.5, 'b'] })"), await evaluate("await 0"), decode("[1]")]);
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
    if (process.argv.splice(2).includes("warm")) await warmUp();
    process.on("uncaughtException", (thrown) => fail(thrown));
    process.on("unhandledRejection", (thrown) => fail(thrown));
    process.on("beforeExit", () => fail(new Error("the plugin waits for a promise that nothing can settle")));
    send("ready", {});
    const [, { source, context, functions }] = receive();
    for (const name of Object.keys(context)) define(name, context[name]);
    for (const name of functions) define(name, hostFunction(name));
    answer("result", await evaluate(source));
  }

  main().catch(fail);
}
