// Building elements. Strings only ever become text, so no label or file name can turn into markup.

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") for (const entry of Object.entries(value)) element.style.setProperty(...entry);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return put(element, children);
}

/** An element: `h("a.button.quiet", {href}, "Open")`. */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  return build(element, attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Replace an element's children, passing over any that a condition left false, null or empty. */
export function put(element, ...children) {
  element.replaceChildren(
    ...children.flat(Infinity).filter((child) => child != null && child !== false && child !== ""),
  );
  return element;
}

export const busy = (text) => h("div.state.busy", { role: "status" }, text);

export const empty = (title, ...advice) => h("div.state", { role: "status" }, h("strong", {}, title), advice);

export const failed = (error, ...remedies) =>
  h("div.state.failed", { role: "alert" }, h("strong", {}, "That did not work"), h("p", {}, error.message), remedies);

/** Fill `place` with what `work` resolves to, showing a busy state before and an error if it fails. */
export function loading(place, text, work) {
  work.then(
    (content) => put(place, content),
    (error) => put(place, failed(error)),
  );
  return put(place, busy(text));
}

let noticeTimer;

export function notify(text) {
  const notice = put(document.getElementById("notice"), text);
  notice.hidden = false;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (notice.hidden = true), 10000);
}

/** A keydown listener that runs `actions[key]`, unless the key belongs to a field or to the browser. */
export function keys(actions) {
  return (event) => {
    const action = actions[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    const typing = event.target.matches("input:not([type=checkbox]), textarea, select");
    if (!action || typing || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action(event);
  };
}
