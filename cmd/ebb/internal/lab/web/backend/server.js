// Calls to the server that "ebb lab" runs.

import { Fault } from "../fault.js";

const busy = 503;

/** @type {import("../api.js").Send} */
export async function send(name, body, signal, receive) {
  try {
    const response = await fetch(`api/${name}`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body,
      signal,
    });
    if (!response.ok || !response.body)
      throw new Fault({ message: (await response.text()).trim(), transient: response.status === busy });
    for await (const line of lines(response.body)) receive(line);
  } catch (error) {
    if (error instanceof Fault) throw error;
    throw new Fault({
      message: "The lab does not answer. Start “ebb lab” again, and this page will carry on.",
      transient: true,
    });
  }
}

/** @param {ReadableStream<Uint8Array>} body */
async function* lines(body) {
  const [reader, decoder] = [body.getReader(), new TextDecoder()];
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const parts = (rest + decoder.decode(chunk.value, { stream: true })).split("\n");
    rest = parts.pop() ?? "";
    yield* parts;
  }
}
