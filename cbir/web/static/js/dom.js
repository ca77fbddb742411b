// Elements, for Preact. Strings only ever become text, so no label or file name can turn into markup.

import { createElement } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { notify } from "./state/cell.js";

/** An element or a component: `h("a.button.quiet", {href}, "Open")`. */
export function h(type, attributes = {}, ...children) {
  if (typeof type !== "string") return createElement(type, attributes, ...children);
  const [tag, ...classes] = type.split(".");
  const names = [...classes, attributes.class].filter(Boolean).join(" ");
  return createElement(tag, { ...attributes, class: names || undefined }, ...children);
}

export const busy = (text) => h("div.state.busy", { role: "status" }, text);

export const empty = (title, ...advice) => h("div.state", { role: "status" }, h("strong", {}, title), advice);

export const failed = ({ error, retry }, ...remedies) =>
  h(
    "div.state.failed",
    { role: "alert" },
    h("strong", {}, "That did not work"),
    h("p", {}, error.message),
    h("div.actions", {}, retry && button("Try again", retry), remedies),
  );

/** What stands in for an answer that is not there. */
export const awaited = (answer, text, ...remedies) => (answer.error ? failed(answer, ...remedies) : busy(text));

export const hint = (...text) => h("span.hint", {}, text);

/** `shortcut` is shown on it, and `kind` is its classes. */
export const button = (text, onClick, { shortcut, kind, ...attributes } = {}) =>
  h(
    "button.button",
    { type: "button", class: kind, onClick, ...attributes },
    text,
    shortcut && h("kbd", { "aria-hidden": "true" }, shortcut),
  );

export const link = (text, href, { kind, ...attributes } = {}) =>
  h("a.button", { href: href || undefined, class: kind, "aria-disabled": !href, ...attributes }, text);

export const checkbox = (text, checked, set) =>
  h("label.choice", {}, h("input", { type: "checkbox", checked, onChange: ({ target }) => set(target.checked) }), text);

/** `choices` are pairs of a value and its text. */
export const select = (label, choices, value, set) =>
  h(
    "select",
    { "aria-label": label, value, onChange: ({ target }) => set(target.value) },
    choices.map(([each, text]) => h("option", { value: each }, text)),
  );

export const segments = (choices, value, set) =>
  h(
    "div.segments",
    {},
    choices.map(([each, text, more]) =>
      h("button", { type: "button", "aria-pressed": each === value, onClick: () => set(each), ...more }, text),
    ),
  );

/** A button for work that takes a while and stores nothing, such as a download. */
export function Action({ run, children, ...attributes }) {
  const [running, setRunning] = useState(false);
  function start() {
    setRunning(true);
    run()
      .catch((error) => notify(error.message))
      .finally(() => setRunning(false));
  }
  return button(children, start, { disabled: running, ...attributes });
}

/** A field for a whole number, which keeps what is being typed while the page is drawn again. */
export function Counter({ value, set, ...attributes }) {
  const field = useRef();
  useLayoutEffect(() => void (field.current.value = value), [value]);
  const onChange = ({ target }) => target.reportValidity() && set(target.valueAsNumber);
  return h("input", { type: "number", required: true, ref: field, onChange, ...attributes });
}

/** The keys that a control needs for itself. All others are shortcuts, wherever the focus is. */
const OWN_KEYS = [
  ["textarea, select, input:is([type=text], [type=search]), dialog *", /./],
  ["input[type=number]", /^([\d-]|Arrow.*|Enter|Home|End)$/],
  ["input[type=range]", /^(Arrow.*|Page.*|Home|End)$/],
  ["a, button, summary, input", /^(Enter| )$/],
];

/** A keydown listener that runs `actions[key]`. With Ctrl or Command, the key is written "^z". */
export function keys(actions) {
  return (event) => {
    const key = event.key?.length === 1 ? event.key.toLowerCase() : event.key;
    const action = actions[event.ctrlKey || event.metaKey ? `^${key}` : key];
    const own = OWN_KEYS.find(([controls]) => event.target.matches?.(controls))?.[1];
    if (!action || own?.test(key) || event.altKey || event.defaultPrevented) return;
    event.preventDefault();
    action(event);
  };
}

export function useKeys(actions) {
  const latest = useRef();
  latest.current = actions;
  useLayoutEffect(() => {
    const listener = (event) => keys(latest.current)(event);
    addEventListener("keydown", listener);
    return () => removeEventListener("keydown", listener);
  }, []);
}

export const useTitle = (title) => useLayoutEffect(() => void (document.title = `${title} · hrag-cbir`), [title]);

/** A ref for an element that takes the focus when it appears. */
export function useFocus(wanted = true) {
  const element = useRef();
  useLayoutEffect(() => void (wanted && element.current?.focus({ preventScroll: true })), []);
  return element;
}
