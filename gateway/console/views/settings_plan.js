// What a change of settings would do, and the dialog that shows it before it is made.

import { field } from "../lib/actions.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { asCode, notice, table } from "../lib/parts.js";

export function changeTable(changes) {
  const side = (each, json) => (each.key === null ? (json === null ? "absent" : "present") : readable(json));
  const columns = [
    { name: "Setting", cell: (each) => asCode([each.table, each.name, each.key].filter(Boolean).join(".")) },
    { name: "From", cell: (each) => h("del.lines", side(each, each.before)) },
    { name: "To", cell: (each) => h("ins.lines", side(each, each.after)) },
  ];
  return table("Difference", columns, changes, "No setting differs.");
}

function readable(json) {
  return json === "unset" ? json : lines(JSON.parse(json)).map(asCode);
}

/** A line for each step of a limit that loosens, and for each key of a table. */
function lines(value) {
  if (value === null || typeof value !== "object") return [String(value)];
  const entries = Object.entries(value).filter(([, each]) => each !== null);
  if (!entries.length) return ["none"];
  if (!Array.isArray(value)) return entries.map(([key, each]) => `${key} = ${lines(each).join("; ")}`);
  if (value.every((step) => step?.at_sec !== undefined)) return value.map((step) => `${step.value} from ${step.at_sec} s`);
  return [value.flatMap(lines).join(", ")];
}

export function planned({ changes, notes, effects }) {
  const rejections = effects.flatMap(({ queue, ended }) =>
    Object.entries(ended).map(([reason, count]) => `${format.plural(count, "waiting ticket")} in ${queue} would be rejected: ${reason}`),
  );
  const kept = effects.reduce((sum, each) => sum + each.kept, 0);
  return [
    changeTable(changes),
    [...rejections, ...notes].map((words) => notice("amber", words)),
    kept > 0 && h("p.faint", `${format.plural(kept, "waiting ticket")} would go on waiting.`),
  ];
}

/**
 * A dialog that checks a change as it opens, and makes it only on top of the version that was checked.
 * `publish` takes the plan and the note.
 */
export function changeDialog(title, check, publish) {
  let plan;
  return {
    title,
    words: "Every running service takes the change up within seconds.",
    fields: field("Note for the history", "note", { maxlength: 200 }),
    prepare: async () => planned((plan = await check())),
    async act({ note }) {
      const { version, is_new } = await publish(plan, note);
      return is_new ? `Version ${version} is in force.` : `Nothing changed: version ${version} already says this.`;
    },
  };
}
