// The images, sounds and files of a result. A type is only the tool's word, so what could hold a script is never opened.

import { h } from "./dom.js";
import { number, t } from "./language.js";
import { button } from "./parts.js";

const IMAGE = /^image\/(png|jpeg|gif|webp)$/;
const AUDIO = /^audio\/[\w.+-]+$/;

export function mediaView({ id, mime_type, name, data }) {
  const type = mime_type.split(";")[0].trim().toLowerCase();
  const [src, title] = [`data:${type};base64,${data}`, name ?? id];
  const bytes = () => Uint8Array.from(atob(data), (character) => character.charCodeAt(0));
  const download = () => {
    const href = URL.createObjectURL(new Blob([bytes()], { type: "application/octet-stream" }));
    h("a", { href, download: title }).click();
    URL.revokeObjectURL(href);
  };
  const about = h("span.muted", `${type} · ${number(Math.max(0.1, (data.length * 0.75) / 1024))} KiB`);
  return h(
    "figure.stack.media",
    IMAGE.test(type) && h("img", { src, alt: title }),
    AUDIO.test(type) && h("audio", { src, controls: true }),
    h("figcaption.line", h("span.name", title), about, button(t("download"), download, "quiet")),
  );
}
