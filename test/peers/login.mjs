// Two identity providers (oidc-provider): the company's, whose JWTs the bridge takes, and that of
// an MCP server, which is here too. It prints their addresses and two users' JWTs as JSON.
import { once } from "node:events";
import { createServer } from "node:http";
import { generateKeyPairSync } from "node:crypto";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import Provider, { errors } from "oidc-provider";

async function listen() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  return { server, url: `http://127.0.0.1:${server.address().port}` };
}

const [company, vendor, mcp] = [await listen(), await listen(), await listen()];
const exchange = "urn:ietf:params:oauth:grant-type:token-exchange";
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

function provider(at, name, more) {
  const made = new Provider(at.url, {
    jwks: { keys: [privateKey.export({ format: "jwk" })] },
    // Both are on one host, where ports do not keep cookies apart.
    cookies: { names: { session: `${name}_session`, interaction: `${name}_interaction`, resume: `${name}_resume` } },
    features: {
      registration: { enabled: true },
      revocation: { enabled: true },
      resourceIndicators: { getResourceServerInfo: () => ({ scope: "notes" }) },
    },
    rotateRefreshToken: true,
    ...more,
  });
  at.server.on("request", made.callback());
  return made;
}

const staff = provider(company, "company", {
  clients: [{ client_id: "editor", token_endpoint_auth_method: "none", redirect_uris: ["http://127.0.0.1/"] }],
});
const accounts = provider(vendor, "vendor", {
  clients: [{ client_id: "bridge", client_secret: "exchange-secret", grant_types: [exchange], response_types: [], redirect_uris: [] }],
});

const jwts = {};
for (const accountId of ["ann", "bob"]) {
  const resourceServer = { audience: "bridge", accessTokenFormat: "jwt" };
  jwts[accountId] = await new staff.AccessToken({ accountId, client: await staff.Client.find("editor"), resourceServer }).save();
}

accounts.registerGrantType(exchange, async (ctx) => {
  const accountId = Object.keys(jwts).find((name) => jwts[name] === ctx.oidc.params.subject_token);
  if (!accountId) throw new errors.InvalidGrant("unknown subject");
  const token = new accounts.AccessToken({ accountId, client: ctx.oidc.client, resourceServer: { audience: ctx.oidc.params.resource } });
  ctx.body = { access_token: await token.save(), token_type: "Bearer", expires_in: 600 };
}, ["subject_token", "subject_token_type", "resource"]);

const seen = new Set();
mcp.server.on("request", async (req, res) => {
  if (req.url === "/expire") {
    for (const token of seen) await token.destroy();
    return res.end();
  }
  if (req.url.startsWith("/.well-known/")) {
    return res.end(JSON.stringify({ resource: `${mcp.url}/mcp`, authorization_servers: [vendor.url], scopes_supported: ["notes"] }));
  }
  const token = await accounts.AccessToken.find(req.headers.authorization?.slice("Bearer ".length) ?? "none");
  if (token?.aud !== `${mcp.url}/mcp`) return res.writeHead(401, { "WWW-Authenticate": "Bearer" }).end();
  seen.add(token);
  const server = new McpServer({ name: "notes", version: "1" });
  server.registerTool("who", {}, () => ({ content: [{ type: "text", text: `you are ${token.accountId}` }] }));
  const transport = new StreamableHTTPServerTransport({});
  await server.connect(transport);
  await transport.handleRequest(req, res);
});

console.log(JSON.stringify({ company: company.url, vendor: vendor.url, server: mcp.url, jwts }));
