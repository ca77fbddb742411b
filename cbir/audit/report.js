// The report's map: points on a canvas, coloured by any key, with a picture of the one under the pointer.
const data = JSON.parse(document.querySelector("script[type='application/json']").textContent);
const [canvas, picture] = document.querySelectorAll("#map canvas");
const [select, legend, figure, caption] = ["select", "ul", "figure", "figcaption"].map((name) =>
  document.querySelector(`#map ${name}`),
);
const sheet = Object.assign(new Image(), { src: data.sheet.source });
const PALETTE = "#2f7ed8 #f28e2b #3aa655 #e0403f #9467bd #17becf #e377c2 #bcbd22 #8c564b #1b4f8f #f7c948 #0b7a6b".split(" ");
const [OTHER, NONE, MARGIN, REACH] = ["#778", "#9994", 16, 14];
const ramp = (share) => `hsl(${265 - 215 * share} 70% ${38 + 16 * share}%)`;

/** A colour for each of a key's values, and the legend's lines. Many different numbers are a ramp. */
function colours({ values, codes }) {
  const counts = values.map(() => 0);
  for (const code of codes) counts[code] += 1;
  const known = values.map((_, code) => code).filter((code) => values[code] !== null);
  const colour = values.map((value) => (value === null ? NONE : OTHER));
  let lines;
  if (known.length > PALETTE.length && known.every((code) => typeof values[code] === "number")) {
    known.sort((a, b) => values[a] - values[b]);
    known.forEach((code, rank) => (colour[code] = ramp(rank / (known.length - 1))));
    const marks = [0, 0.25, 0.5, 0.75, 1].map((share) => known[Math.round(share * (known.length - 1))]);
    lines = marks.map((code) => [colour[code], `${+values[code].toPrecision(4)}`]);
  } else {
    known.sort((a, b) => counts[b] - counts[a]);
    lines = known.slice(0, PALETTE.length).map((code, rank) => [(colour[code] = PALETTE[rank]), `${values[code]} (${counts[code]})`]);
    if (known.length > PALETTE.length) lines.push([OTHER, `${known.length - PALETTE.length} more`]);
  }
  if (values.includes(null)) lines.push([NONE, `none (${counts[values.indexOf(null)]})`]);
  return [colour, lines];
}

const across = (n) => MARGIN + data.x[n] * (canvas.clientWidth - 2 * MARGIN);
const down = (n) => MARGIN + data.y[n] * (canvas.clientHeight - 2 * MARGIN);

function draw() {
  const key = data.keys[select.value];
  const [colour, lines] = colours(key);
  legend.replaceChildren(
    ...lines.map(([shade, text]) => {
      const [line, dot] = ["li", "i"].map((name) => document.createElement(name));
      dot.style.background = shade;
      line.append(dot, text);
      return line;
    }),
  );
  [canvas.width, canvas.height] = [canvas.clientWidth * devicePixelRatio, canvas.clientHeight * devicePixelRatio];
  const pen = canvas.getContext("2d");
  const radius = Math.min(6, Math.max(1.2, 130 / Math.sqrt(data.x.length)));
  pen.scale(devicePixelRatio, devicePixelRatio);
  for (const faint of [true, false]) {
    key.codes.forEach((code, n) => {
      if ([NONE, OTHER].includes(colour[code]) !== faint) return;
      pen.fillStyle = colour[code];
      pen.beginPath();
      pen.arc(across(n), down(n), radius, 0, 2 * Math.PI);
      pen.fill();
    });
  }
}

function point({ offsetX, offsetY }) {
  const { side, step, across: columns } = data.sheet;
  let [nearest, least] = [null, REACH];
  for (let n = 0; n < data.x.length; n += step) {
    const distance = Math.hypot(across(n) - offsetX, down(n) - offsetY);
    if (distance < least) [nearest, least] = [n, distance];
  }
  if (nearest === null) return;
  const [key, place] = [data.keys[select.value], nearest / step];
  picture.width = picture.height = side;
  picture.getContext("2d").drawImage(sheet, -(place % columns) * side, -Math.floor(place / columns) * side);
  caption.textContent = `${data.ids[nearest]}\n${key.values[key.codes[nearest]] ?? ""}`;
  figure.hidden = false;
}

select.append(...Object.keys(data.keys).map((key) => new Option(key)));
select.value = "label" in data.keys ? "label" : "audit findings";
select.addEventListener("change", draw);
canvas.addEventListener("pointermove", point);
new ResizeObserver(draw).observe(canvas);
