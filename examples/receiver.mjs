// A receiver that verifies, deduplicates and answers at once.
//
//   WEBHOOK_SECRET=whsec_... node examples/receiver.mjs
//
// PORT (9000) and INBOX (./inbox) say where it listens and where it keeps events.

import { randomUUID } from "node:crypto";
import { link, mkdir, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { Webhook, WebhookVerificationError } from "standardwebhooks";

/** @typedef {import("node:http").IncomingMessage} Request */

const MAX_BODY_BYTES = 2 * 1024 * 1024;
const { WEBHOOK_SECRET, PORT = "9000", INBOX = "inbox" } = process.env;
if (!WEBHOOK_SECRET) {
  console.error("Set WEBHOOK_SECRET to the secret that Redial showed when the webhook was made.");
  process.exit(2);
}
const verifier = new Webhook(WEBHOOK_SECRET);

/**
 * @param {Request} request
 * @returns {Promise<number>} the status to answer with
 */
async function receive(request) {
  const body = await readBody(request);
  if (body === null) return 413;
  const headers = /** @type {Record<string, string>} */ (request.headers);
  try {
    // The signature covers the bytes as they arrived, so nothing may parse them first.
    verifier.verify(body, headers, { jsonParse: false });
  } catch (error) {
    if (error instanceof WebhookVerificationError) return 401;
    throw error;
  }
  const id = headers["webhook-id"];
  if (await storeOnce(id, body)) {
    setImmediate(work, id, body);
  } else {
    console.log(`skipped ${id}, which was received before`);
  }
  return 204;
}

/**
 * @param {Request} request
 * @returns {Promise<Buffer | null>} null if it is larger than any event
 */
async function readBody(request) {
  const chunks = [];
  let length = 0;
  for await (const chunk of request) {
    length += chunk.length;
    if (length <= MAX_BODY_BYTES) chunks.push(chunk);
  }
  return length <= MAX_BODY_BYTES ? Buffer.concat(chunks) : null;
}

/**
 * Stands in for an insert into a table whose primary key is the id. Linking a finished file
 * stores the event and claims its id in one step.
 * @param {string} id
 * @param {Buffer} body
 * @returns {Promise<boolean>} whether the id is new
 */
async function storeOnce(id, body) {
  const draft = join(INBOX, `.${randomUUID()}`);
  await writeFile(draft, body, { flush: true });
  try {
    await link(draft, join(INBOX, `${encodeURIComponent(id)}.event`));
    return true;
  } catch (error) {
    if (/** @type {NodeJS.ErrnoException} */ (error).code === "EEXIST") return false;
    throw error;
  } finally {
    await rm(draft);
  }
}

/**
 * The slow part goes here, after the answer. A real one reads from the store, so that it
 * carries on after a crash.
 * @param {string} id
 * @param {Buffer} body
 */
function work(id, body) {
  console.log(`handled ${id}: ${body}`);
}

await mkdir(INBOX, { recursive: true });
createServer(async (request, response) => {
  const status = await receive(request).catch((error) => {
    console.error(error);
    return 500;
  });
  response.writeHead(status).end();
}).listen(Number(PORT), "127.0.0.1", () => console.log(`listening on http://127.0.0.1:${PORT}`));
