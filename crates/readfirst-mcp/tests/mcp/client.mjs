// node client.mjs SERVER_OR_URL FOLDER REVISION
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [target, folder, revision] = process.argv.slice(2);
const legacy = revision === "legacy";
const headers = legacy ? {} : { "readfirst-conversation": randomUUID() };
const transport = target.startsWith("http://")
  ? new StreamableHTTPClientTransport(new URL(target), { requestInit: { headers } })
  : new StdioClientTransport({ command: target, args: [folder] });
const client = new Client(
  { name: "test", version: "1" },
  { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode: legacy ? "legacy" : { pin: revision } } },
);
const answers = [false, true];
client.setRequestHandler("elicitation/create", async ({ params }) => {
  assert.match(params.message, /delete_file.*draft/);
  return { action: "accept", content: { approve: answers.shift() } };
});
await client.connect(transport);

async function call(name, args, isError, text) {
  const result = await client.callTool({ name, arguments: args });
  assert.match(result.content[0].text, text);
  assert.equal(result.isError, isError);
}

const { tools } = await client.listTools();
assert.equal(tools.find((tool) => tool.name === "read_file").annotations.readOnlyHint, true);
await call("write_file", { path: "notes", content: "two" }, true, /has not been read/);
await call("read_file", { path: "notes" }, false, /one/);
await call("write_file", { path: "notes", content: "two" }, false, /Done/);
await call("read_file", { path: "draft" }, false, /one/);
await call("delete_file", { path: "draft" }, true, /did not approve/);
await call("delete_file", { path: "draft" }, false, /Done/);
await assert.rejects(client.callTool({ name: "format_disk" }), { code: -32602 });
await client.close();
