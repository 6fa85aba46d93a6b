import { action } from "../lib/actions.js";
import { get, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { address, badge, card, heading, link, pager, state, table, time } from "../lib/parts.js";
import { pauseButton } from "./queue.js";
import { editor, review } from "./settings_editor.js";
import { changeDialog, changeTable } from "./settings_plan.js";

export default async function (_, { before }) {
  const [inForce, history] = await Promise.all([get("settings"), get("settings/history", { before })]);
  const queueColumns = [
    { name: "Queue", cell: (name) => [link(address.queue(name), name), " ", inForce.paused.includes(name) && badge("paused")] },
    { name: "Action", figure: (name) => pauseButton(name, inForce.paused.includes(name)) },
  ];
  const oldest = history.at(-1)?.version;
  return [
    heading({ name: "Settings", beside: [inForce.version > 0 && badge(`version ${inForce.version}`), inForce.from_files && badge("from the files")] }),
    h(
      "div.columns",
      editor(inForce),
      h(
        "div.stack",
        review(inForce),
        card("Queues", table("Queues", queueColumns, inForce.queues)),
        card(
          "History",
          history.length ? history.map((each) => version(each, inForce)) : state("Nothing has been applied. Each service goes by its own file."),
          oldest === 1 && h("div.version", h("div.heading", h("h3", "The services' own files"), rollbackButton(0))),
          pager(before && "#/settings", oldest > 1 && `#/settings?before=${oldest}`),
        ),
      ),
    ),
  ];
}

function version({ version: number, at, note, restores, changes, experiment }, inForce) {
  const during = experiment !== null && [" · ", link(`#/experiments/${experiment}`, `experiment ${experiment}`)];
  const remarks = [time(at), restores !== null && ` · back to version ${restores}`, during, note && [" · ", h("bdi", note)]];
  return h(
    "div.version",
    { "data-key": number },
    h(
      "div.heading",
      h("div", h("h3", `Version ${number}`), h("small", remarks)),
      number === inForce.version ? h("span.badge.green", "in force") : rollbackButton(number),
    ),
    h("details", h("summary", format.plural(changes.length, "change")), changeTable(changes)),
  );
}

function rollbackButton(version) {
  return action("Roll back", {}, () =>
    changeDialog(
      version ? `Roll back to version ${version}?` : "Roll back to the services' own files?",
      () => post("settings/rollback/check", { version }),
      (plan, note) => post("settings/rollback", { version, expect: plan.base, note }),
    ),
  );
}
