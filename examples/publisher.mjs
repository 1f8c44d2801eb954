// A publisher that retries safely: the event's id is its idempotency key.
//
//   REDIAL_TOKEN=... node examples/publisher.mjs invoice.paid '{"invoice":"in_42"}' [id]
//
// REDIAL_URL (http://127.0.0.1:8787) and REDIAL_WORKSPACE say where the event goes.

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

const TRIES = 5;
const { REDIAL_URL = "http://127.0.0.1:8787", REDIAL_TOKEN, REDIAL_WORKSPACE } = process.env;

/**
 * Resolves once Redial has stored the event.
 * @param {{ id: string, type: string, data: unknown }} event
 * @returns {Promise<void>}
 */
async function publish(event) {
  const headers = new Headers({ authorization: `Bearer ${REDIAL_TOKEN}` });
  headers.set("content-type", "application/json");
  if (REDIAL_WORKSPACE) headers.set("redial-workspace", REDIAL_WORKSPACE);

  for (let tried = 1; ; tried++) {
    // A lost answer says nothing of whether the event was stored. The same id makes it safe to ask again.
    const response = await fetch(new URL("/v1/events", REDIAL_URL), {
      method: "POST",
      headers,
      body: JSON.stringify(event),
      signal: AbortSignal.timeout(10_000),
    }).catch(() => null);
    if (response?.status === 202) return;

    const problem = response ? `${response.status} ${await response.text()}` : "no answer";
    const mayPass = !response || response.status === 429 || response.status >= 500;
    if (!mayPass || tried === TRIES) throw new Error(`not published: ${problem}`);
    const seconds = Number(response?.headers.get("retry-after")) || 2 ** tried / 4;
    await sleep(seconds * 1000);
  }
}

// In a product, derive the id from the change that the event reports, so that it survives a crash.
const [type, data, id = randomUUID()] = process.argv.slice(2);
if (!REDIAL_TOKEN || !type || !data) {
  console.error("usage: REDIAL_TOKEN=... node publisher.mjs TYPE JSON [ID]");
  process.exit(2);
}
try {
  await publish({ id, type, data: JSON.parse(data) });
  console.log(`published ${id}`);
} catch (error) {
  console.error(String(error));
  process.exitCode = 1;
}
