// The audit's findings, each to be accepted or dismissed, and the points in the lasso, to be labelled.

import { useState } from "preact/hooks";
import { post } from "../api.js";
import { card, grid } from "../cards.js";
import { awaited, button, h, hint } from "../dom.js";
import { useKeysOfArchive } from "../filters.js";
import { Picture } from "../picture.js";
import { useAnswer } from "../state/answers.js";
import { send } from "../state/outbox.js";
import { href } from "../state/route.js";
import { counted, fileName, labelText, percent } from "../words.js";

const OF_A_GROUP = 6;

const one = ({ id, volume, path, frame }) => [
  { id, opens: volume ?? id, name: fileName({ id, path, frame: volume ? 0 : frame }) },
];
const several = ({ previews, paths, ids = previews }, captions) =>
  previews.map((id, n) => ({ id, opens: ids[n], name: fileName({ id, path: paths[n] }), caption: captions[n] }));

/** For each list of a report: what it is called, what to do about it, and how a finding reads. */
export const LISTS = {
  copies: {
    title: "Copies",
    advice: "Accepting marks all but the first as its copies, in the key “copy_of”. Nothing is removed.",
    accepts: true,
    pictures: (found) => several(found, found.values),
    text: ({ ids, exact, volumes, splits }) => [
      h("strong", {}, `${ids.length} ${exact ? "exact" : "near"} copies${volumes ? " of a volume" : ""}`),
      splits.length > 1 && h("span.problem", {}, `A leak between ${splits.join(" and ")}`),
    ],
  },
  split_patients: {
    title: "Split patients",
    advice: "Results on these patients flatter a model. Keep each patient in one split.",
    pictures: (found) => several(found, Object.keys(found.splits)),
    text: ({ patient, splits }) => [
      h("a.link", { href: href("", { where: JSON.stringify({ patient: [patient] }) }) }, `Patient ${patient}`),
      hint(
        Object.entries(splits)
          .map(([split, count]) => `${counted(count, "image")} in ${split}`)
          .join(", "),
      ),
    ],
  },
  outliers: {
    title: "Outliers",
    advice: "The worst come first. A rare view is listed too, so look before you remove one.",
    pictures: one,
    text: ({ reason }) => h("span", {}, reason),
  },
  suspects: {
    title: "Suspects",
    advice:
      "The most alike images have another label. Accepting takes that, as model-labelled, and keeps the old one as “former_label”.",
    accepts: true,
    pictures: one,
    text: ({ label, suggested, confidence }) => [
      h("span", {}, `${labelText(label)} → `, h("strong", {}, labelText(suggested))),
      hint(`Confidence ${percent(confidence)}`),
    ],
  },
  suggestions: {
    title: "Suggestions",
    advice: "Labels for images that have none. Each is stored only if you accept it, and is marked as model-labelled.",
    accepts: true,
    pictures: one,
    text: ({ label, confidence }) => [h("strong", {}, labelText(label)), hint(`Confidence ${percent(confidence)}`)],
  },
};

export const judge = (findings, verdict) =>
  send({
    path: "audit/verdicts",
    body: { keys: findings.map(({ key }) => key), verdict },
    what: "Storing your verdict",
  });

export function finding(kind, found, verdict) {
  const { pictures, text, accepts } = LISTS[kind];
  const all = pictures(found);
  const shown = all
    .slice(0, OF_A_GROUP)
    .map(({ id, opens, name, caption }) =>
      h(
        "a",
        { href: href(`image/${opens}`), title: name },
        h(Picture, { image: { id, name } }),
        h("small", {}, caption ? `${caption}: ${name}` : name),
      ),
    );
  const give = (each) => () => judge([found], each);
  const actions = {
    accept: h("span.verdict.like", {}, "Accepted"),
    dismiss: [hint("Dismissed"), button("Undo", give("restore"), { kind: "quiet" })],
  }[verdict] ?? [accepts && button("Accept", give("accept"), { kind: "like" }), button("Dismiss", give("dismiss"))];
  return h(
    "li.finding",
    { key: found.key, class: verdict },
    h("div.shown", {}, shown, all.length > OF_A_GROUP && hint(`and ${all.length - OF_A_GROUP} more`)),
    h("div.said", {}, text(found), h("div.actions", {}, actions)),
  );
}

/** `ids` are all that the lasso holds, `page` those to show, and `values(key)` what the map knows of theirs. */
export function Lassoed({ ids, page, values }) {
  const answer = useAnswer(["lookup", page], (signal) => post("images/lookup", { ids: page }, signal));
  const [key, setKey] = useState("label");
  const [value, setValue] = useState("");
  const keys = useKeysOfArchive();
  function onSubmit(event) {
    event.preventDefault();
    const body = { ids, key: key.trim(), value: value.trim() };
    const known = keys.includes(body.key) ? values(body.key) : [];
    const others = known?.filter((each) => each != null && each !== body.value).length;
    if (
      others !== 0 &&
      !confirm(`${others ?? "Some"} of these ${others ? "have" : "may have"} another ${body.key}. Replace it?`)
    )
      return;
    send({ path: "labels", body, what: `Labelling with “${body.value}”` });
    setValue("");
  }
  const field = (label, text, set, more) =>
    h("input", {
      type: "text",
      required: true,
      pattern: ".*\\S.*",
      "aria-label": label,
      value: text,
      onInput: ({ target }) => set(target.value),
      ...more,
    });
  const images = answer.value && page.map((id) => answer.value[id]).filter(Boolean);
  return [
    h(
      "form.labelling",
      { onSubmit },
      field("Key", key, setKey, { list: "keys-of-map" }),
      h(
        "datalist",
        { id: "keys-of-map" },
        keys.map((each) => h("option", { value: each })),
      ),
      field("Value", value, setValue, { placeholder: "Its value for all of these" }),
      h("button.button.primary", {}, `Label ${ids.length === 1 ? "it" : `all ${ids.length}`}`),
    ),
    images ? grid(images.map((image) => card(image, href(`image/${image.id}`)))) : awaited(answer, "Loading…"),
  ];
}
