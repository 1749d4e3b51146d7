// Calls the demo server through a running bridge.
import { PassThrough } from "node:stream";
import type { MessageInitShape } from "@bufbuild/protobuf";
import { createClient, type Interceptor } from "@connectrpc/connect";
import { createGrpcTransport } from "@connectrpc/connect-node";
import { Tools as DemoTools } from "./gen/mcpgrpc/tools/demo/v1/tools_pb.js";
import { ElicitAction } from "./gen/mcpgrpc/v1/elicitation_pb.js";
import { ServerService } from "./gen/mcpgrpc/v1/server_pb.js";
import type { CallToolResult } from "./gen/mcpgrpc/v1/tool_pb.js";
import { type CallToolInteractiveRequestSchema, ToolService } from "./gen/mcpgrpc/v1/tool_service_pb.js";

type Step = MessageInitShape<typeof CallToolInteractiveRequestSchema>;

const authorize: Interceptor = (next) => (request) => {
  const key = process.env.MCP_GRPC_API_KEY;
  if (key) request.header.set("authorization", `Bearer ${key}`);
  return next(request);
};
const transport = createGrpcTransport({
  baseUrl: `http://${process.env.MCP_GRPC_ADDR ?? "127.0.0.1:50051"}`,
  interceptors: [authorize],
  defaultTimeoutMs: 60_000,
});
const tools = createClient(ToolService, transport);

async function listTools(): Promise<void> {
  const names: string[] = [];
  let cursor: string | undefined;
  do {
    const page = await tools.listTools({ server: "demo", cursor });
    names.push(...page.tools.map((tool) => tool.name));
    cursor = page.nextCursor;
  } while (cursor);
  console.log("tools:", names.join(" "));
}

async function readListChanged(): Promise<void> {
  const servers = createClient(ServerService, transport);
  for (const { name } of (await servers.listServers({})).servers) {
    const capability = (await servers.discover({ server: name })).capabilities?.tools;
    // listChanged is true, false or undefined.
    console.log(name, "listChanged:", capability ? String(capability.listChanged ?? "not stated") : "no tools");
  }
}

function show(result: CallToolResult): void {
  for (const { kind } of result.content) {
    if (kind.case === "text") console.log("result:", kind.value.text);
  }
}

async function count(): Promise<void> {
  for await (const { event } of tools.callToolStream({ server: "demo", name: "count", arguments: { to: 3, delayMs: 50 } })) {
    if (event.case === "progress") console.log(`progress: ${event.value.progress}/${event.value.total}`);
    if (event.case === "result") show(event.value);
  }
}

function answer(id: string, seats: number): Step {
  const form = { action: ElicitAction.ACCEPT, content: { name: "Ada", seats } };
  return { step: { case: "answer", value: { id, response: { kind: { case: "elicit", value: form } } } } };
}

async function book(): Promise<void> {
  const context = { capabilities: { elicitation: { form: {} } } };
  const steps = new PassThrough({ objectMode: true });
  steps.write({ step: { case: "call", value: { server: "demo", name: "book", arguments: { city: "Lisbon" }, context } } } satisfies Step);
  for await (const { event } of tools.callToolInteractive(steps)) {
    switch (event.case) {
      case "question": {
        const kind = event.value.request?.kind;
        if (kind?.case === "elicit") console.log("question:", kind.value.message);
        steps.write(answer(event.value.id, 99)); // too many
        break;
      }
      case "refused":
        console.log("refused:", event.value.error?.violations[0]?.field);
        steps.write(answer(event.value.id, 3));
        break;
      case "result":
        show(event.value);
        steps.end();
    }
  }
}

async function add(): Promise<void> {
  const reply = await createClient(DemoTools, transport).add({ a: 2n ** 53n, b: 1n });
  console.log(`typed sum: ${reply.output?.sum}`);
}

await listTools();
await readListChanged();
await count();
await book();
await add();
