// The audit: the map of the collection, beside what is wrong with it.

import { useMemo } from "preact/hooks";
import { get } from "../api.js";
import { finding, judge, Lassoed, LISTS } from "../audit/findings.js";
import { enclosed, lassoOf, MapPanel } from "../audit/map.js";
import { pageOf, pager } from "../cards.js";
import { awaited, button, empty, h, hint, segments, useTitle } from "../dom.js";
import { progress, start, useJob } from "../jobs.js";
import { useAnswer } from "../state/answers.js";
import { useWrites } from "../state/outbox.js";
import { change } from "../state/route.js";
import { number, plainly } from "../words.js";

const PAGE = 30;
const ABOUT =
  "It finds copies, leaks between splits, outliers and suspect labels, suggests labels, and draws a map. It changes nothing.";

export default function Audit({ params }) {
  const job = useJob("auditing");
  const load = (signal) => get("audit", {}, signal);
  const answer = useAnswer(job.state === "done" && ["audit", job.run], load, { follows: null, weight: 50 });
  useTitle("Audit");
  if (job.active) return empty("The audit is under way", progress(job));
  if (job.state !== "done") {
    const failure = job.state === "failed" && h("p.problem", { role: "alert" }, plainly(job.error));
    return empty(
      "What is wrong with this collection?",
      h("p", {}, ABOUT),
      failure,
      button("Run the audit", () => start("auditing"), { kind: "primary" }),
    );
  }
  return answer.value?.report ? h(Report, { report: answer.value.report, params }) : awaited(answer, "Loading…");
}

/** The writes since this audit was started, of which its report knows nothing. */
function useLaterWrites(path) {
  const writes = useWrites();
  return writes
    .slice(writes.findLastIndex((write) => write.path === "audit") + 1)
    .filter((write) => write.path === path);
}

function Report({ report, params }) {
  const { map } = report;
  const owners = useMemo(() => map.ids.map((id, n) => map.volumes[n] ?? id), [map]);
  const decided = useAnswer(["decisions"], (signal) => get("audit/decisions", {}, signal)).value;
  const verdicts = { ...decided?.verdicts };
  for (const { body } of useLaterWrites("audit/verdicts")) for (const key of body.keys) verdicts[key] = body.verdict;
  const values = useMemo(() => {
    const now = { ...map.values };
    for (const [key, given] of Object.entries(decided?.values ?? {}))
      now[key] = owners.map((id, n) => (id in given ? given[id] : now[key]?.[n]));
    return now;
  }, [map, decided]);
  const chosen = useMemo(() => enclosed(map, lassoOf(params)), [map, params.get("lasso")]);

  const kinds = Object.keys(LISTS).filter((kind) => kind !== "split_patients" || report.across);
  const tabs = [...kinds, ...(params.has("lasso") ? ["lasso"] : [])];
  const kind = [params.get("list"), ...kinds.filter((each) => report[each].length), "copies"].find((each) =>
    tabs.includes(each),
  );
  const itemsOf = (each) => (each === "lasso" ? chosen.map((n) => owners[n]) : report[each]);
  const [items, page] = [itemsOf(kind), pageOf(params)];
  const shown = items.slice((page - 1) * PAGE, page * PAGE);
  const open = shown.filter((each) => !["accept", "dismiss"].includes(verdicts[each.key]));

  let body;
  if (!items.length) body = empty(kind === "lasso" ? "The lasso holds no point" : "None was found");
  else if (kind === "lasso")
    body = h(Lassoed, { ids: items, page: shown, values: (key) => values[key] && chosen.map((n) => values[key][n]) });
  else {
    const all =
      kind === "suggestions" && open.length > 1 && button(`Accept these ${open.length}`, () => judge(open, "accept"));
    body = [
      h("p.advice", {}, hint(LISTS[kind].advice), all),
      h(
        "ol",
        {},
        shown.map((each) => finding(kind, each, verdicts[each.key])),
      ),
    ];
  }
  const tab = (each) => [each, [LISTS[each]?.title ?? "Lasso", " ", h("small", {}, number(itemsOf(each).length))]];
  return h(
    "div.audit",
    {},
    h(
      "header",
      {},
      h("h1", {}, "Audit"),
      hint(report.scope),
      button("Run it again", () => start("auditing")),
    ),
    h(MapPanel, { map, values, chosen, params }),
    h(
      "section.panel.findings",
      {},
      h(
        "header",
        {},
        segments(tabs.map(tab), kind, (list) => change({ list, page: null })),
      ),
      h("div.body", { key: `${kind} ${page}` }, body),
      items.length > PAGE && h("footer", {}, pager(page, Math.ceil(items.length / PAGE))),
    ),
  );
}
