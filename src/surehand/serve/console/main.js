// Signs in, shows the page that the address names, and keeps up with the server.

import { redeem, token } from "./api.js";
import { attention } from "./attention/page.js";
import { countWaiting } from "./attention/waiting.js";
import { catalogue } from "./catalogue/page.js";
import { fill, h } from "./dom.js";
import { frame, signIn } from "./frame.js";
import { locale, t } from "./language.js";
import { failure } from "./parts.js";
import { playground } from "./playground/page.js";
import { place, refresh, session } from "./session.js";
import { traces } from "./traces/page.js";

const PAGES = { catalogue, playground, traces, attention };
const POLL_MS = 3000;
const CREDENTIAL = /^#(token|code)=([\w.-]+)$/;

let shell = null;

async function start() {
  const [, kind, secret] = location.hash.match(CREDENTIAL) ?? [];
  let refusal;
  if (kind) {
    history.replaceState(null, "", location.pathname);
    if (kind === "token") token.set(secret);
    else await redeem(secret).catch(() => (refusal = "badCode"));
    if (session.me) return location.reload(); // Nothing that the last person saw may stay.
  }
  try {
    await refresh();
  } catch (error) {
    if (error.status !== 401) return fill(document.body, h("main.door", failure(error, start)));
    refusal ??= token.get() && "badToken";
    token.forget();
    return signIn(refusal, start);
  }
  shell = frame(Object.keys(PAGES));
  show();
  countWaiting().catch(() => {}); // The next poll tries again, and reports.
}

function show() {
  const { page, query } = place();
  const name = Object.hasOwn(PAGES, page) ? page : "catalogue";
  document.title = `${t(name)} · surehand`;
  session.hasChanged = false;
  shell.show(name, PAGES[name](query));
}

async function poll() {
  if (!shell || document.hidden) return;
  try {
    await refresh();
    if (session.hasChanged && !["traces", "attention"].includes(place().page)) show();
    await countWaiting();
    shell.setOnline(true);
  } catch {
    shell.setOnline(false);
    session.me.revision = null; // It may come back with other skills.
  }
}

async function keepPolling() {
  await poll();
  setTimeout(keepPolling, POLL_MS);
}

document.documentElement.lang = locale;
addEventListener("hashchange", () => (CREDENTIAL.test(location.hash) ? start() : shell && show()));
addEventListener("signedout", () => session.me && location.reload());
addEventListener("focus", poll); // Such as on the way back from an editor.
await start();
setTimeout(keepPolling, POLL_MS);
