// An MCP host on an official TypeScript client. It lists the tools, which makes the client check
// each result against its output schema, and then makes calls and prints a line for each.
// Usage: node calls.mjs v1|v2 CALLS COMMAND...
// CALLS is a JSON array of {name, arguments, meanwhile}; meanwhile is a call to make at the first progress.
import console from "node:console";
import process from "node:process";

const [kind, calls, command, ...args] = process.argv.slice(2);
const v1 = kind === "v1";
const { Client } = await import(v1 ? "@modelcontextprotocol/sdk/client/index.js" : "@modelcontextprotocol/client");
const { StdioClientTransport } = await import(v1 ? "@modelcontextprotocol/sdk/client/stdio.js" : "@modelcontextprotocol/client/stdio");

const client = new Client({ name: "host", version: "1" }, v1 ? {} : { versionNegotiation: { mode: "auto" } });
await client.connect(new StdioClientTransport({ command, args }));
const { tools } = await client.listTools();
console.log(JSON.stringify(tools));

for (const { meanwhile, ...call } of JSON.parse(calls)) {
  let other;
  const options = { onprogress: () => (other ??= meanwhile && client.callTool(meanwhile)) };
  const result = await (v1 ? client.callTool(call, undefined, options) : client.callTool(call, options));
  await other;
  console.log(result.isError ? `error ${result.content[0].text}` : JSON.stringify(result.structuredContent));
}
await client.close();
