// The reader's language, and numbers and times in it.

import { WORDS } from "./words.js";

export const isChinese = (localStorage.getItem("surehand.language") ?? navigator.language).startsWith("zh");
export const locale = isChinese ? "zh-CN" : "en";

export function switchLanguage() {
  localStorage.setItem("surehand.language", isChinese ? "en" : "zh");
  location.reload();
}

/** The words for a key, with `{0}` and so on filled in. A code that has no words stands for itself. */
export function t(key, ...values) {
  const text = Object.hasOwn(WORDS, key) ? WORDS[key][Number(isChinese)] : key;
  return text.replace(/\{(\d)\}/g, (_, place) => values[place]);
}

const CLOCK = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const dates = (options) => {
  const format = new Intl.DateTimeFormat(locale, { ...CLOCK, ...options });
  return (time) => format.format(new Date(time));
};
export const minute = dates({});
export const second = dates({ second: "2-digit" });
export const dated = dates({ year: "numeric" });
export const number = new Intl.NumberFormat(locale, { maximumFractionDigits: 1 }).format;

export function duration(ms) {
  if (ms == null) return "–";
  return ms >= 1000 ? `${number(ms / 1000)} s` : `${number(ms < 10 ? ms : Math.round(ms))} ms`;
}
