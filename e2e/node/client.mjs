// Makes tool calls with the official TypeScript SDK, unmodified.
//
// Usage: node client.mjs URL, or node client.mjs COMMAND ARG...
// Standard input is a JSON list of calls. Standard output gets the names of the
// tools and each call's result. The token is in PROVISO_TOKEN.
import { json } from "node:stream/consumers";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [target, ...args] = process.argv.slice(2);
const transport = target.startsWith("http://")
  ? new StreamableHTTPClientTransport(new URL(target), {
      requestInit: { headers: { Authorization: `Bearer ${process.env.PROVISO_TOKEN}` } },
    })
  : new StdioClientTransport({ command: target, args, env: process.env });

const client = new Client({ name: "e2e", version: "1" });
await client.connect(transport);
// Listing first makes the client check each result against its tool's output schema.
const { tools } = await client.listTools();
const results = [];
for (const call of await json(process.stdin)) {
  results.push({ result: await client.callTool(call) });
}
await client.close();
console.log(JSON.stringify({ tools: tools.map((tool) => tool.name), results }));
