// One image: its regions at any scale, its graph, and what is like it or like a part of it.

import { get, imagePath } from "../api.js";
import { h, keys, put } from "../dom.js";
import { boxFacts, details, frames, regionFacts } from "../facts.js";
import { Graph } from "../graph.js";
import { around, downToScale } from "../layout.js";
import { boxPath, fractions, pixels } from "../outline.js";
import { current, href, remember } from "../route.js";
import { similar } from "../similar.js";
import { stage } from "../stage.js";
import { Tree } from "../tree.js";
import { Walker } from "../walker.js";
import { counted, fileName, subject } from "../words.js";

const FIRST_REGIONS = 12;
const NUDGE = 0.02;
const HINT = "Click a region, or drag a box, to find it in other images.";

export default async function view({ id, params }, signal) {
  const [image, regions] = await Promise.all([get(imagePath(id)), get(`${imagePath(id)}/regions`)]);
  const viewer = new Viewer(image, new Tree(regions), signal);
  await viewer.stage.element.img.decode();
  viewer.restore(params);
  return { title: fileName(image), element: viewer.element, shortcuts: viewer.shortcuts };
}

class Viewer {
  scale = 0;
  /** The mark is a region, a box in fractions, or neither. */
  region = null;
  box = null;
  hovered = null;
  wholeTree = false;

  constructor(image, tree, signal) {
    Object.assign(this, { image, tree, signal, walker: new Walker(tree), similar: similar(signal) });
    const under = (point) => point && tree.at(...point, this.scale);
    this.stage = stage(image, {
      onHover: (point) => this.hover(under(point)),
      onClick: (point) => this.mark({ region: under(point) }),
      onBox: (box) => this.mark({ box }),
    });
    this.graph = new Graph(tree, this.stage.element.img, signal, {
      onHover: (region) => this.hover(region),
      onClick: (region) => this.mark({ region }),
    });
    this.shortcuts = {
      ...this.stage.lens.shortcuts,
      ",": () => this.setScale(this.scale - 1),
      ".": () => this.setScale(this.scale + 1),
      b: () => this.makeBox(),
      o: () => this.outlines.click(),
      Escape: () => this.mark({}),
    };
    this.element = h("div.viewer", {}, this.picturePanel(), this.graphPanel(), this.similar.element);
  }

  picturePanel() {
    const { image, stage } = this;
    this.slider = h("input", {
      type: "range",
      id: "scale",
      max: this.tree.scales.length - 1,
      oninput: () => this.setScale(this.slider.valueAsNumber),
    });
    this.count = h("output", { for: "scale" });
    this.outlines = h("input", {
      type: "checkbox",
      checked: true,
      onchange: () => stage.element.classList.toggle("bare", !this.outlines.checked),
    });
    const arrows = {
      ArrowUp: (event) => this.arrow(0, -1, event.shiftKey),
      ArrowDown: (event) => this.arrow(0, 1, event.shiftKey),
      ArrowLeft: (event) => this.arrow(-1, 0, event.shiftKey),
      ArrowRight: (event) => this.arrow(1, 0, event.shiftKey),
      Enter: this.similar.openAll,
    };
    const label = "The image. Arrow keys step through its regions, B makes a box, and Enter opens all results.";
    const attributes = { tabindex: 0, role: "application", "aria-label": label, "data-first": true };
    this.focusable = h("div.stage", { ...attributes, onkeydown: keys(arrows) }, stage.element);
    return h(
      "section.panel.image",
      {},
      h("header", {}, h("h1", {}, fileName(image)), h("span.hint", {}, subject(image)), frames(image), details(image)),
      this.focusable,
      h(
        "footer",
        {},
        h("label", { for: "scale" }, "Scale"),
        this.slider,
        this.count,
        h("label.choice", {}, this.outlines, "Outlines"),
        stage.lens.controls,
      ),
    );
  }

  graphPanel() {
    const mode = (text, wholeTree) => h("button", { onclick: () => this.setMode(wholeTree) }, text);
    const step = (kind, text, key) =>
      h(
        "button.button",
        { onclick: () => this.step(kind, 1), "data-step": kind },
        text,
        h("kbd", { "aria-hidden": "true" }, key),
      );
    this.modes = [mode("Family", false), mode("Tree", true)];
    this.steps = [
      step("father", "Father", "↑"),
      step("son", "Son", "↓"),
      step("neighbor", "Neighbour", "→"),
      step("brother", "Brother", "⇧→"),
    ];
    this.clear = h("button.button.quiet", { onclick: () => this.mark({}) }, "Clear");
    this.cypher = h(
      "a.button.quiet",
      { hidden: !this.image.path, title: "Ask the cookbook's questions about this" },
      "Cypher",
    );
    this.note = h("span.note");
    this.readout = h("div.readout", { "aria-live": "polite" });
    return h(
      "section.panel.regions",
      {},
      h("header", {}, h("h2", {}, "Region graph"), this.cypher, h("div.segments", {}, this.modes)),
      this.graph.element,
      h("div.legend", {}, h("span.son", {}, "SON"), h("span.neighbor", {}, "NEIGHBOR"), this.note),
      this.readout,
      h("footer", {}, this.steps, this.clear),
    );
  }

  restore(params) {
    const number = (name) => Number.parseInt(params.get(name));
    const box = params.get("box")?.split(",").map(Number);
    if (box?.length === 4 && box.every(Number.isFinite)) this.box = fractions(box, this.image);
    else if (this.tree.has(number("region"))) this.region = number("region");
    this.wholeTree = params.has("tree");
    this.setScale(number("scale") >= 0 ? number("scale") : this.tree.scaleWith(FIRST_REGIONS));
    this.mark(this);
  }

  save() {
    if (this.signal.aborted || current().path !== `image/${this.image.id}`) return;
    const box = this.box && pixels(this.box, this.image).join();
    remember({ scale: this.scale, region: this.region, box, tree: this.wholeTree ? 1 : null });
  }

  setScale(scale) {
    this.scale = this.slider.value = Math.max(0, Math.min(scale, this.tree.scales.length - 1));
    this.count.textContent = this.slider.ariaValueText = counted(this.tree.partition(this.scale).size, "region");
    this.stage.draw("borders", this.scale ? this.tree.borders(this.scale) : null);
    this.hover(null);
    if (this.wholeTree || this.region === null) this.showGraph();
    // Browsers limit how often an address may change, so a moving slider is noted when it rests.
    clearTimeout(this.resting);
    this.resting = setTimeout(() => this.save(), 150);
  }

  setMode(wholeTree) {
    this.wholeTree = wholeTree;
    this.showGraph();
    this.save();
  }

  mark({ region = null, box = null }) {
    Object.assign(this, { region, box, hovered: null });
    this.stage.draw("marked", box ? boxPath(box) : region === null ? null : this.tree.outline(region));
    this.stage.draw("hovered", null);
    const from = region ?? 0;
    const choices = {
      father: from,
      son: this.tree.sons[from].length,
      neighbor: this.tree.neighbors[from].length,
      brother: from && this.tree.sons[this.tree.parent[from]].length - 1,
    };
    for (const button of this.steps) button.ariaDisabled = !choices[button.dataset.step];
    this.clear.ariaDisabled = region === null && !box;
    this.cypher.href = href("cypher", { recipe: "subtree", about: `${this.image.id}:${from}` });
    this.showGraph();
    this.describe();
    // The root is the whole image, and is searched as such.
    this.similar.search({ id: this.image.id, region: region || null, box: box && pixels(box, this.image) });
    this.save();
  }

  hover(region) {
    if (region === this.hovered) return;
    this.hovered = region;
    this.stage.draw("hovered", region === null || region === this.region ? null : this.tree.outline(region));
    this.graph.hover(region);
    this.describe();
  }

  step(kind, direction) {
    const region = this.walker[kind](this.region ?? 0, direction);
    if (region !== undefined) this.mark({ region });
  }

  arrow(across, down, shift) {
    if (this.box) this.mark({ box: nudged(this.box, across * NUDGE, down * NUDGE, shift) });
    else if (down) this.step(down < 0 ? "father" : "son");
    else this.step(shift ? "brother" : "neighbor", across);
  }

  makeBox() {
    this.mark({ box: this.box ?? (this.region ? this.tree.box(this.region) : [0.35, 0.35, 0.65, 0.65]) });
    this.focusable.focus();
  }

  showGraph() {
    const wholeTree = this.wholeTree || this.region === null;
    const layout = wholeTree ? downToScale(this.tree, this.scale) : around(this.tree, this.region);
    this.graph.show(layout, this.region);
    this.note.textContent = layout.note;
    this.modes.forEach((button, isTree) => (button.ariaPressed = wholeTree === Boolean(isTree)));
    this.modes[0].disabled = this.region === null;
  }

  describe() {
    const region = this.hovered ?? this.region;
    if (region !== null) put(this.readout, regionFacts(this.image, this.tree, region, region === this.region));
    else put(this.readout, this.box ? boxFacts(this.image, this.box) : h("span.hint", {}, HINT));
  }
}

/** A box moved, or with its far corner moved, unless that would take it off the picture or shut it. */
function nudged(box, across, down, resize) {
  const [left, top, right, bottom] = box.map((edge, n) => (resize && n < 2 ? edge : edge + (n % 2 ? down : across)));
  const fits = Math.min(left, top, 1 - right, 1 - bottom, right - left - NUDGE, bottom - top - NUDGE) >= 0;
  return fits ? [left, top, right, bottom] : box;
}
