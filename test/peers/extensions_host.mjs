// A host on the official TypeScript SDK that uses every skill and event that it is offered, for the interop tests.
// Usage: node extensions_host.mjs API_KEY. It prints the origin of its webhook receiver, and then reads the
// URL to connect to.
import console from "node:console";
import { once } from "node:events";
import { createServer } from "node:http";
import process from "node:process";
import { createInterface } from "node:readline";
import { URL } from "node:url";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { EventsClientExtension } from "@modelcontextprotocol/client/ext/events";
import { SkillsClient } from "@modelcontextprotocol/client/ext/skills";
import { toNodeHandler } from "@modelcontextprotocol/node";

const receiver = createServer().listen(0, "127.0.0.1");
await once(receiver, "listening");
const origin = `http://127.0.0.1:${receiver.address().port}`;
console.log(origin);
const input = createInterface({ input: process.stdin }).on("close", () => process.exit(1));
const [url] = await once(input, "line");

async function connect(options) {
  const client = new Client({ name: "host", version: "1" }, options);
  const requestInit = { headers: { Authorization: `Bearer ${process.argv[2]}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
  return client;
}

// The SDK checks each entry, and each file's size and digest.
async function useSkills(client) {
  const skills = new SkillsClient(client);
  for (const { uri } of (await skills.list()).skills) {
    const { skill } = await skills.get(uri);
    await skills.read(skill);
    const policy = await skills.read(skill, "references/policy.md");
    const stamp = await skills.read(skill, "assets/stamp.bin");
    const { resources } = await skills.readDirectory(uri.replace("/SKILL.md", ""));
    console.log(client.getProtocolEra(), uri, policy.verified && stamp.verified, resources.length, policy.text.trim());
  }
}

async function take(subscription, count) {
  const taken = [];
  for await (const event of subscription) {
    if (taken.push(event) === count) {
      return taken;
    }
  }
  throw new Error(`the subscription ended after ${taken.length} events`);
}

async function useEvents(client, events) {
  for (const { name, delivery: modes } of (await events.list()).events) {
    const emit = (count) => client.callTool({ name: name.replace("incident.created", "emit"), arguments: { count } });
    for (const delivery of modes) {
      const subscribe = (cursor) => events.subscribe({ name, delivery, cursor, arguments: { region: "eu" } });
      const first = await subscribe(null);
      const { cursor } = first;
      await emit(2);
      const live = await take(first, 2);
      await first.cancel();
      await emit(1);
      const resumed = await subscribe(cursor);
      const replayed = await take(resumed, 3);
      await resumed.cancel();
      const numbers = replayed.map((event) => event.data.n).sort((a, b) => a - b);
      console.log(name, delivery, live[0].name, live[0].data.from, numbers.join());
    }
  }
}

const events = new EventsClientExtension({ webhook: { url: `${origin}/hook` }, pollIntervalFloorMs: 20 });
receiver.on("request", toNodeHandler({ fetch: events.createWebhookHandler() }));
const modern = await connect({ versionNegotiation: { mode: "auto" }, extensions: [events] });
await useSkills(modern);
await useEvents(modern, events);
await useSkills(await connect({}));
process.exit(0);
