// Runs a notebook's JavaScript cells. It needs only Node.js. frames.go has the protocol.
"use strict";

const fs = require("node:fs");
const net = require("node:net");
const readline = require("node:readline");
const util = require("node:util");
const vm = require("node:vm");
const threads = require("node:worker_threads");

// A cell may declare these names for itself.
const { process, Atomics, Buffer, Error, JSON, Number, Promise, Reflect, setImmediate } = globalThis;
// It may not declare these, which the parser looks up among the globals.
const RESERVED = ["BigInt", "Object", "RegExp", "String", "SyntaxError", "globalThis", "parseFloat"];

// Node has this parser for its own REPL. It is loaded now, since an interrupt could leave it half loaded.
const [acorn, walk] = threads.isMainThread ? ["acorn/dist/acorn", "acorn-walk/dist/walk"].map((name) => require(`internal/deps/acorn/${name}`)) : [];

const FRAME_TEXT = 4000;
const MAX_TEXT = 1 << 20;
const BUSY_AFTER_MS = 200;
// The global that stands in for import(), which a vm.Script lacks.
const IMPORT = "$$load";

/** @typedef {{code: string, count: number, env: Record<string, string>}} Request */
/** @typedef {[start: number, end: number, text: string]} Edit */

/**
 * Passes requests to the main thread. This has a thread of its own, since only another thread
 * can stop a busy loop.
 * @param {{fd: number, answered: Int32Array}} shared
 */
function readRequests({ fd, answered }) {
  const input = new net.Socket({ fd, writable: false });
  readline.createInterface({ input }).on("line", (line) => {
    Atomics.store(answered, 0, 0);
    threads.parentPort?.postMessage(line);
    if (line !== "" || Atomics.wait(answered, 0, 0, BUSY_AFTER_MS) !== "timed-out") return;
    const session = new (require("node:inspector").Session)();
    session.connectToMainThread();
    session.post("Runtime.terminateExecution");
    session.disconnect();
    threads.parentPort?.postMessage(line); // the first may be what gets terminated
  });
}

/**
 * Returns spaces that take the place of text, so that what follows keeps its line and column.
 * @param {string} text
 */
function blank(text) {
  return text.replace(/[^\n]/g, " ");
}

/**
 * Returns an import declaration as assignments.
 * @param {any} node
 * @returns {string}
 */
function rewriteImport(node) {
  const attributes = (node.attributes ?? []).map((/** @type {any} */ a) => `${a.key.name ?? a.key.raw}: ${a.value.raw}`);
  const load = `await ${IMPORT}(${node.source.raw}${attributes.length ? `, {with: {${attributes}}}` : ""})`;
  const bindings = node.specifiers.map((/** @type {any} */ { type, local, imported }) => {
    if (type === "ImportNamespaceSpecifier") return `${local.name} = ${load};`;
    const name = JSON.stringify(imported ? (imported.name ?? imported.value) : "default");
    const missing = JSON.stringify(`${node.source.raw} has no export named ${name}`);
    return `if (!(${name} in ${load})) throw new SyntaxError(${missing}); ${local.name} = (${load})[${name}];`;
  });
  return `;${load};${bindings.join("")}`;
}

/**
 * Returns the edits that turn a declaration of variables into assignments.
 * @param {any} node
 * @param {any} parent
 * @returns {Edit[]}
 */
function rewriteVariables(node, parent) {
  const keywordEnd = node.start + node.kind.length;
  if (parent.left === node) return [[node.start, keywordEnd, blank(node.kind)]]; // in the head of for-in or for-of
  /** @type {Edit[]} */
  const edits = [[node.start, keywordEnd, "0,".padEnd(node.kind.length)]];
  for (const { init, end } of node.declarations) if (!init && node.kind === "let") edits.push([end, end, " = undefined"]);
  if (parent.init !== node && node.end === node.declarations.at(-1).end) edits.push([node.end, node.end, ";"]);
  return edits;
}

/**
 * Splits a cell into a script that declares its functions, and the body of an async function with the
 * rest, in which the declarations have become assignments to the named globals. So a cell may await,
 * and a later one may declare any name again. Every line keeps its number.
 * @param {string} code
 * @returns {{names: string[], functions: string, body: string}}
 */
function rewrite(code) {
  const options = { ecmaVersion: "latest", allowAwaitOutsideFunction: true, allowImportExportEverywhere: true };
  const parser = new acorn.Parser(options, code);
  const tree = parser.parse();
  let source = code;
  /** @type {Edit[]} */
  const edits = [];
  walk.ancestor(tree, {
    ImportExpression(/** @type {any} */ { start }) {
      source = source.slice(0, start) + IMPORT + source.slice(start + "import".length); // They are equally long.
    },
    VariableDeclaration(/** @type {any} */ node, /** @type {any[]} */ path) {
      const parent = path.at(-2);
      const isTopLevel = /^(Program|Export)/.test(parent.type) && /^(let|const)$/.test(node.kind);
      const isGlobalVar = node.kind === "var" && !path.some(({ type }) => /Function|StaticBlock/.test(type));
      if (isTopLevel || isGlobalVar) edits.push(...rewriteVariables(node, parent));
    },
  });
  let functions = "";
  for (let node of tree.body) {
    if (node.type === "ExportNamedDeclaration" && node.declaration) {
      edits.push([node.start, node.start + "export".length, ";     "]);
      node = node.declaration;
    }
    const { type, start, end, expression } = node;
    const text = source.slice(start, end);
    if (type === "FunctionDeclaration") {
      functions += blank(source.slice(functions.length, start)) + text;
      edits.push([start, end, `;${blank(text.slice(1))}`]);
    } else if (type === "ImportDeclaration") {
      edits.push([start, end, rewriteImport(node) + blank(text)]);
    } else if (type === "ClassDeclaration") {
      edits.push([start, start, `${node.id.name} = `], [end, end, ";"]);
    } else if (expression && node === tree.body.at(-1)) {
      edits.push([start, start, "return "]);
    }
  }
  edits.sort(([a], [b]) => a - b);
  const body = edits.reduceRight((text, [start, end, replacement]) => text.slice(0, start) + replacement + text.slice(end), source);
  const [scope] = parser.scopeStack;
  return { names: [...scope.var, ...scope.lexical, ...scope.functions], functions, body };
}

/** @param {string} text */
function shortened(text) {
  if (text.length <= MAX_TEXT) return text;
  return `${text.slice(0, MAX_TEXT / 2)}\n[${text.length - MAX_TEXT} characters omitted]\n${text.slice(-MAX_TEXT / 2)}`;
}

/**
 * @param {unknown} value
 * @returns {Record<string, string>} its forms by MIME type
 */
function bundle(value) {
  /** @type {Record<string, string>} */
  const data = { "text/plain": shortened(util.inspect(value, { depth: 4 })) };
  if (util.types.isUint8Array(value)) {
    const start = Buffer.from(value.subarray(0, 4)).toString("hex");
    const type = start === "89504e47" ? "image/png" : start.startsWith("ffd8ff") ? "image/jpeg" : "";
    if (type) data[type] = Buffer.from(value).toString("base64");
  }
  return data;
}

/**
 * Returns a stream's write method that keeps no state. An interrupt can stop Node's own halfway,
 * after which it holds back all output, in memory.
 * @param {number} fd
 */
function writerTo(fd) {
  // console.log gives the same callback every time, so a loop of them takes one entry and one tick.
  let due = { callback: () => {}, count: 0 };
  const callLater = (/** @type {() => void} */ callback) => {
    if (due.callback === callback && due.count > 0) return void due.count++;
    const own = { callback, count: 1 };
    process.nextTick(() => {
      const { count } = own;
      own.count = 0;
      for (let i = 0; i < count; i++) callback();
    });
    due = own;
  };
  return (/** @type {string | Uint8Array} */ chunk, /** @type {any[]} */ ...rest) => {
    const bytes = typeof chunk === "string" ? Buffer.from(chunk, typeof rest[0] === "string" ? /** @type {any} */ (rest[0]) : "utf8") : chunk;
    for (let done = 0; done !== bytes.byteLength; ) done += fs.writeSync(fd, bytes, done);
    if (typeof rest.at(-1) === "function") callLater(rest.at(-1));
    return true;
  };
}

class Kernel {
  marker = Buffer.from(`\xff${process.env.JAIL_KERNEL_MARKER}`, "latin1");
  // Opened anew, these stay blocking whatever a cell or its children do to the standard streams.
  stdout = fs.openSync("/proc/self/fd/1", "w");
  stderr = fs.openSync("/proc/self/fd/2", "w");
  /** @type {Map<string, string[]>} the lines of each cell, by its name */
  sources = new Map();
  /** Ends the running cell. */
  interrupt = () => {};

  /**
   * @param {object} message
   * @param {number} fd
   */
  send(message, fd = this.stdout) {
    const text = Buffer.from(JSON.stringify(message));
    for (let start = 0; start < text.length; start += FRAME_TEXT) {
      const end = start + FRAME_TEXT;
      const position = Number(start === 0) + 2 * Number(end >= text.length);
      fs.writeSync(fd, Buffer.concat([this.marker, Buffer.from(`${position}`), text.subarray(start, end), Buffer.from("\n")]));
    }
  }

  sendDone() {
    this.send({ kind: "done" }, this.stderr);
    this.send({ kind: "done" });
  }

  /**
   * Describes what was thrown, with the source of the cells' frames and without the kernel's frames.
   * @param {any} error
   * @returns {{name: string, value: string, trace: string}}
   */
  describe(error) {
    try {
      const lines = util.inspect(error).split("\n").flatMap((line) => {
        if (/^\s+at .*(jail-kernel|node:vm|node:internal|acorn)/.test(line)) return line.endsWith("{") ? ["{"] : [];
        const [, cell, row] = /^\s+at .*(<cell-\d+>):(\d+)/.exec(line) ?? [];
        const source = this.sources.get(cell)?.[Number(row) - 1];
        return source ? [line, `      ${source.trim().slice(0, 200)}`] : [line];
      });
      const trace = shortened(`${lines.join("\n")}\n`);
      if (!(error instanceof Error || util.types.isNativeError(error))) return { name: "Error", value: trace.trim(), trace: `Uncaught ${trace}` };
      return { name: `${error.name}`, value: shortened(`${error.message}`), trace };
    } catch {
      return { name: "Error", value: "the exception cannot be printed", trace: "" };
    }
  }

  /**
   * @param {Request} request
   * @param {() => boolean} isInterrupted
   * @returns {Promise<unknown>} the value of the last expression
   */
  async run({ code, count }, isInterrupted) {
    const name = `<cell-${count}>`;
    this.sources.set(name, code.split("\n"));
    let cell;
    try {
      cell = rewrite(code);
    } catch (/** @type {any} */ cause) {
      if (!cause.loc) throw cause;
      const error = new SyntaxError(cause.message);
      error.stack = `${error}\n    at ${name}:${cause.loc.line}:${cause.loc.column + 1}`;
      throw error;
    }
    const reserved = cell.names.find((declared) => RESERVED.includes(declared));
    if (reserved) throw new SyntaxError(`the notebook needs the global ${reserved}: declare another name, or declare it in a block`);
    // Assigning is not enough, since a global such as crypto has only a getter.
    for (const declared of cell.names) {
      const value = Reflect.get(globalThis, declared);
      Reflect.defineProperty(globalThis, declared, { value, writable: true, enumerable: true, configurable: true });
    }
    const options = { filename: name, displayErrors: false };
    vm.runInThisContext(cell.functions, options);
    const body = vm.runInThisContext(`async () => {\n${cell.body}\n}`, { ...options, lineOffset: -1 });
    await new Promise(setImmediate); // so that none of our callers is on the stack
    return isInterrupted() ? undefined : body();
  }

  /** @param {Request} request */
  async serve(request) {
    const outerEnv = Object.keys(request.env).map((name) => ({ name, value: process.env[name] }));
    Object.assign(process.env, request.env);
    let isOver = false;
    /** @param {() => object | undefined} outcome */
    const finish = (outcome) => {
      if (isOver) return;
      const message = outcome();
      isOver = true;
      if (message) this.send(message);
      for (const { name, value } of outerEnv) {
        if (value === undefined) delete process.env[name];
        else process.env[name] = value;
      }
      this.sendDone();
    };
    this.interrupt = () => finish(() => undefined);
    try {
      const value = await this.run(request, () => isOver);
      await new Promise(setImmediate); // so that callbacks which are due print within this cell
      finish(() => (value === undefined ? undefined : { kind: "result", data: bundle(value), is_main: true }));
    } catch (error) {
      finish(() => ({ kind: "error", ...this.describe(error) }));
    }
  }

  start() {
    const fd = fs.openSync("/proc/self/fd/0", "r");
    fs.closeSync(0);
    fs.openSync("/dev/null", "r"); // it gets the lowest number that is free
    // Output must be in the pipe before the frame that ends its cell, a child's too.
    for (const stream of [process.stdout, process.stderr]) Reflect.get(stream, "_handle").setBlocking(true);
    process.stdout.write = writerTo(this.stdout);
    process.stderr.write = writerTo(this.stderr);

    const answered = new Int32Array(new SharedArrayBuffer(4));
    const source = `${process.env.JAIL_KERNEL}`;
    delete process.env.JAIL_KERNEL;
    delete process.env.JAIL_KERNEL_MARKER;
    process.execArgv = []; // or child_process.fork would start another kernel
    const reader = new threads.Worker(source, { eval: true, execArgv: [], workerData: { fd, answered }, stdout: true, stderr: true });
    reader.on("online", () => this.sendDone());
    reader.on("message", (/** @type {string} */ line) => {
      if (line !== "") return void this.serve(JSON.parse(line));
      Atomics.store(answered, 0, 1);
      Atomics.notify(answered, 0);
      this.interrupt();
    });

    /** @param {unknown[]} values */
    const display = (...values) => values.forEach((value) => this.send({ kind: "result", data: bundle(value) }));
    Object.assign(globalThis, { display });
    /** @type {(name: string, options?: ImportCallOptions) => Promise<unknown>} */
    const load = (name, options) => import(name, options);
    Object.defineProperty(globalThis, IMPORT, { value: load });
    process.on("SIGINT", () => {}); // it is meant for the cell's children
    process.on("uncaughtException", (error) => fs.writeSync(this.stderr, `Uncaught ${this.describe(error).trace}`));
  }
}

if (threads.isMainThread) new Kernel().start();
else readRequests(threads.workerData);
