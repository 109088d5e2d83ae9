// A worker is sent the compiled simulators, and then calls, one at a time. For
// each it posts the lines of the answer, and then the size of its memory.

/** @typedef {(name: string, body: string, send: (line: string) => void, done: () => void) => void} Answer */

/** What Go's runtime and ../../wasm/main.go put in the global scope. */
const scope = /** @type {{Go: any, ebbAnswer: Answer}} */ (/** @type {unknown} */ (globalThis));

/** @param {WebAssembly.Module} module */
async function start(module) {
  await import(new URL("../../wasm/wasm_exec.js", import.meta.url).href);
  const go = new scope.Go();
  const instance = await WebAssembly.instantiate(module, go.importObject);
  go.run(instance).then(() => reportError(new Error("the simulators have exited")), reportError);
  return /** @type {WebAssembly.Memory} */ (instance.exports.mem);
}

/** @type {Promise<WebAssembly.Memory>} */
let started;

onmessage = ({ data }) => {
  if (data instanceof WebAssembly.Module) started = start(data);
  else
    started
      .then((memory) =>
        scope.ebbAnswer(
          data.name,
          data.body,
          (line) => postMessage(line),
          () => postMessage({ bytes: memory.buffer.byteLength }),
        ),
      )
      .catch(reportError);
};

export {};
