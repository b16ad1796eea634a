// perfetto.js TRACE SQL: loads TRACE into Perfetto's trace processor, and prints the one value that
// SQL selects. $PERFETTO_DIR holds the WebAssembly build and the web worker that Perfetto's UI uses.
"use strict";
const fs = require("fs");
const path = require("path");
const vm = require("vm");

const [trace, sql] = process.argv.slice(2);
const read = (name) => fs.readFileSync(path.join(process.env.PERFETTO_DIR, path.basename(name)));

// Just enough of a browser's worker for it to load its own files.
class XMLHttpRequest {
  open(_method, name) { this.response = read(name); }
  send() {}
}
const worker = vm.createContext({
  WorkerGlobalScope: class {}, XMLHttpRequest, location: { href: "file:///" },
  URL, TextDecoder, TextEncoder, Uint8Array, console: new console.Console(process.stderr), performance, setTimeout,
  crypto: require("crypto").webcrypto,
});
worker.self = worker;
vm.runInContext(read("engine_bundle.js").toString(), worker);

// Requests are TraceProcessorRpc messages, in protobuf's wire format.
const varint = (n) => (n < 128 ? [n] : [(n & 127) | 128, ...varint(n >>> 7)]);
const field = (id, bytes) => Buffer.concat([Buffer.from([...varint(id * 8 + 2), ...varint(bytes.length)]), bytes]);
const request = (method, ...fields) => field(1, Buffer.concat([Buffer.from([0x10, method]), ...fields]));
const [APPEND, FINALIZE, QUERY] = [1, 2, 3];

setTimeout(() => {
  const replies = [];
  const port = { postMessage: (reply) => replies.push(Buffer.from(reply)) };
  worker.onmessage({ data: port });
  // Marking the value spares decoding the reply.
  const marked = `select '<' || '<' || hex((${sql})) || '>>'`;
  port.onmessage({ data: request(APPEND, field(101, fs.readFileSync(trace))) });
  port.onmessage({ data: request(FINALIZE) });
  port.onmessage({ data: request(QUERY, field(103, field(1, Buffer.from(marked)))) });
  const reply = Buffer.concat(replies).toString("latin1");
  const value = reply.match(/<<([0-9A-F]*)>>/);
  if (!value) throw new Error(`the query failed: ${reply}`);
  process.stdout.write(Buffer.from(value[1], "hex"));
});
