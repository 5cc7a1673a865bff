// What waits for a person. The count goes to the bar, and the lists to the page if it is open.

import { get } from "../api.js";

export async function countWaiting() {
  const [approvals, unknown] = await Promise.all([get("approvals"), get("unknown")]);
  const detail = { approvals, unknown, count: approvals.length + unknown.length };
  dispatchEvent(new CustomEvent("waiting", { detail }));
  return detail;
}
