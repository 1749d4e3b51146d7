// An MCP host on an official TypeScript client, for the interop tests.
// Usage: node host.mjs v1|v1-sse|v2|v2-auto ASKING_TOOL COUNTING_TOOL ARGUMENTS (URL | COMMAND...)
import console from "node:console";
import process from "node:process";
import { URL } from "node:url";

const [kind, asks, counts, countArguments, target, ...args] = process.argv.slice(2);
const v1 = kind.startsWith("v1");
const sdk = v1
  ? {
      ...(await import("@modelcontextprotocol/sdk/client/index.js")),
      ...(await import("@modelcontextprotocol/sdk/client/stdio.js")),
      ...(await import("@modelcontextprotocol/sdk/client/sse.js")),
      ...(await import("@modelcontextprotocol/sdk/client/streamableHttp.js")),
      ...(await import("@modelcontextprotocol/sdk/types.js")),
    }
  : { ...(await import("@modelcontextprotocol/client")), ...(await import("@modelcontextprotocol/client/stdio")) };

const client = new sdk.Client(
  { name: "host", version: "1" },
  { capabilities: { elicitation: { form: {} } }, ...(kind === "v2-auto" && { versionNegotiation: { mode: "auto" } }) },
);
client.setRequestHandler(v1 ? sdk.ElicitRequestSchema : "elicitation/create", () => ({ action: "accept", content: { name: "Ada" } }));

const HTTPTransport = kind === "v1-sse" ? sdk.SSEClientTransport : sdk.StreamableHTTPClientTransport;
const transport = target.startsWith("http") ? new HTTPTransport(new URL(target)) : new sdk.StdioClientTransport({ command: target, args });
let revision;
const setVersion = transport.setProtocolVersion?.bind(transport);
transport.setProtocolVersion = (version) => setVersion?.((revision = version)) ?? (revision = version);
await client.connect(transport);
console.log("revision", v1 ? revision : client.getNegotiatedProtocolVersion());

const { tools } = await client.listTools();
console.log("listed", tools.some((tool) => tool.name === asks));

let progress = false;
const call = { name: counts, arguments: JSON.parse(countArguments) };
const options = { onprogress: () => (progress = true) };
await (v1 ? client.callTool(call, undefined, options) : client.callTool(call, options));
console.log("progress", progress);

console.log(JSON.stringify(await client.callTool({ name: asks, arguments: {} })));
await client.close();
