// A server on the official TypeScript SDK with skills, events and tasks, for the interop tests.
// Usage: node extensions_server.mjs LABEL stdio|http [WEBHOOK_ORIGIN]. On HTTP it prints its URL.
import console from "node:console";
import { createServer } from "node:http";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";

import { toNodeHandler } from "@modelcontextprotocol/node";
import { acceptedContent, createMcpHandler, fromJsonSchema, inputRequired, McpServer } from "@modelcontextprotocol/server";
import { EventsExtension } from "@modelcontextprotocol/server/ext/events";
import { nodeWebhookSender } from "@modelcontextprotocol/server/ext/events/node";
import { memorySkillFiles, SkillsExtension } from "@modelcontextprotocol/server/ext/skills";
import { declaresTasksExtension, InMemoryTaskStore, TasksExtension } from "@modelcontextprotocol/server/ext/tasks";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const [label, transport, webhookOrigin] = process.argv.slice(2);
const object = (properties) => ({ type: "object", properties });
const say = (text) => ({ content: [{ type: "text", text }] });

const skills = await SkillsExtension.load(
  memorySkillFiles({
    "refunds/SKILL.md": `---\nname: refunds\ndescription: Refund an order.\n---\nFollow references/policy.md of ${label}.\n`,
    "refunds/references/policy.md": `The policy of ${label}.\n`,
    "refunds/assets/stamp.bin": Uint8Array.of(0, 255, 254),
  }),
);

const events = new EventsExtension({
  getPrincipal: () => "bridge",
  defaultNextPollMs: 20,
  ...(webhookOrigin && { webhookTtlMs: 60_000, webhookSender: nodeWebhookSender(), trustedOrigins: [webhookOrigin] }),
});
const incidents = events.registerEvent("incident.created", {
  emitOnly: true,
  replay: true,
  inputSchema: fromJsonSchema(object({ region: { type: "string", "x-mcp-header": "Region" } })),
  payloadSchema: fromJsonSchema(object({ from: { type: "string" }, n: { type: "integer" } })),
});
let emitted = 0;

const store = new InMemoryTaskStore();
const tasks = new TasksExtension(store, { defaultPollIntervalMs: 100 });

async function asTask(ctx, work) {
  const created = await tasks.create(ctx);
  const task = store.handle(created.taskId);
  work(task)
    .then((result) => task.complete(result))
    .catch((error) => task.signal.aborted || task.fail({ code: -32603, message: error.message }));
  return created;
}

const form = (name, type) => inputRequired.elicit({ message: `Give ${name}.`, requestedSchema: object({ [name]: { type } }) });

// All but emit are those that the conformance suite's tasks scenarios call.
const tools = {
  async emit({ count }) {
    for (let i = 0; i < count; i++) {
      await incidents.emit({ data: { from: label, n: ++emitted } });
    }
    return say(String(emitted));
  },
  greet: ({ name }) => say(`Hello, ${name}!`),
  slow_compute({ seconds = 0 }, ctx) {
    const compute = ({ signal }) => sleep(seconds * 1000, say("Computed."), { signal });
    return declaresTasksExtension(ctx) ? asTask(ctx, compute) : compute(ctx.mcpReq);
  },
  failing_job: (_, ctx) => asTask(ctx, () => sleep(100, { ...say("The job failed."), isError: true })),
  protocol_error_job: (_, ctx) => asTask(ctx, () => Promise.reject(new Error("The job broke."))),
  confirm_delete: (_, ctx) => asTask(ctx, async (task) => say(JSON.stringify(await task.requireInput({ confirm: form("confirm", "boolean") })))),
  multi_input: (_, ctx) =>
    asTask(ctx, async (task) => say(JSON.stringify(await task.requireInput({ name: form("name", "string"), confirm: form("confirm", "boolean") })))),
  test_tool_with_task(_, ctx) {
    const answer = acceptedContent(ctx.mcpReq.inputResponses, "user_name");
    if (!answer) {
      return inputRequired({ inputRequests: { user_name: form("name", "string") } });
    }
    return asTask(ctx, async () => say(`Hello, ${answer.name}!`));
  },
};

function newServer() {
  const server = new McpServer({ name: label, version: "1" }, { extensions: [skills, events, tasks] });
  for (const [name, run] of Object.entries(tools)) {
    server.registerTool(name, { description: `The test tool ${name}.`, inputSchema: fromJsonSchema(object({})) }, run);
  }
  return server;
}

if (transport === "stdio") {
  serveStdio(newServer);
} else {
  const http = createServer(toNodeHandler(createMcpHandler(newServer)));
  http.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${http.address().port}/mcp`));
}
