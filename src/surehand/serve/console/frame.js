// What surrounds a page: the bar at the top, or the form to sign in.

import { stored, token } from "./api.js";
import { fill, h, svg } from "./dom.js";
import { isChinese, switchLanguage, t } from "./language.js";
import { button, closeDialogs, labelled, notice, whoIs } from "./parts.js";
import { link, session } from "./session.js";

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("surehand.theme") ?? "";

export function frame(pages) {
  const count = h("span.count", { hidden: true });
  const links = pages.map((page) => h("a", { href: link(page) }, t(page), page === "attention" && count));
  const main = h("main", { tabindex: -1 });
  const offline = h("div.offline", { role: "status" });
  const who = h("span.who", { title: session.me.roles.join(", ") }, whoIs(session.me));
  const signOut = () => {
    stored.clear();
    location.reload();
  };
  const tools = h("div.tools", who, preferences(), token.get() && button(t("signOut"), signOut, "quiet"));
  const skip = button(t("skip"), () => main.focus(), "skip");
  fill(document.body, skip, h("header.bar", brand(), h("nav", links), tools), offline, brokenFiles(), main);
  addEventListener("waiting", ({ detail }) => (fill(count, detail.count).hidden = !detail.count));
  return {
    show(page, content) {
      closeDialogs();
      links.forEach((each, at) => each.setAttribute("aria-current", pages[at] === page && "page"));
      const hadFocus = main.contains(document.activeElement);
      fill(main, h("h1.unseen", t(page)), content);
      if (hadFocus) main.focus({ preventScroll: true });
    },
    setOnline: (isOnline) => (offline.textContent = isOnline ? "" : t("offline")),
  };
}

/** The notice above every page while some file does not load. */
function brokenFiles() {
  const element = h("div.broken", { role: "status" });
  let shown;

  function show() {
    const { broken_files: count, problems } = session.me;
    const state = JSON.stringify([count, problems]);
    if (state === shown) return;
    shown = state;
    const causes = h("ul", problems.map((cause) => h("li", h("code", cause))));
    fill(element, count > 0 && notice("bad", h("div", h("strong", t("brokenFiles", count)), " ", t("brokenHint"), causes)));
  }

  addEventListener("refreshed", show);
  show();
  return element;
}

export function signIn(refusal, then) {
  const input = h("input", { type: "password", required: true, pattern: "\\s*[!-~]+\\s*", autocomplete: "off" });
  const onsubmit = (event) => {
    event.preventDefault();
    token.set(input.value.trim());
    then();
  };
  const form = h(
    "form.card",
    { onsubmit },
    h("h1", t("signInTitle")),
    refusal && h("div", { role: "alert" }, notice("bad", t(refusal))),
    labelled(t("token"), input),
    h("button.primary", t("signIn")),
    h("p.muted", t("tokenHint")),
    h("pre", "surehand tokens create NAME --role approver --role operator"),
  );
  fill(document.body, h("header.bar", brand(), h("div.tools", preferences())), h("main.door", form));
  input.focus();
}

const brand = () => h("span.brand", h("img", { src: "console/icon.svg", alt: "" }), "surehand");

function preferences() {
  const language = button(isChinese ? "English" : "中文", switchLanguage, "quiet");
  language.lang = isChinese ? "en" : "zh-CN";
  const halves = [svg("circle", { cx: 8, cy: 8, r: 6.25 }), svg("path", { d: "M8 2a6 6 0 0 1 0 12z" })];
  const icon = svg("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": "true" }, halves);
  return [language, h("button.quiet", { "aria-label": t("theme"), title: t("theme"), onclick: switchTheme }, icon)];
}

function switchTheme() {
  const now = root.dataset.theme || (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  root.dataset.theme = now === "dark" ? "light" : "dark";
  localStorage.setItem("surehand.theme", root.dataset.theme);
}
